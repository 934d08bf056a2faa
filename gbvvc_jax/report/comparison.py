"""The tables and the page of `gbvvc compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gbvvc_jax.evaluation.comparison import Compared, Obstacle, Paired, Unpaired
from gbvvc_jax.evaluation.types import Estimate, Evaluation, Gain, Overview
from gbvvc_jax.report.blocks import (
    COLOURS,
    GUIDE,
    Axes,
    Cell,
    Number,
    Panel,
    Plot,
    Section,
    Table,
    Text,
    label,
    p_value,
)
from gbvvc_jax.report.names import STRONG_PROBE, difference, figure, named
from gbvvc_jax.report.page import write_page
from gbvvc_jax.report.settings import shown_settings

CAUTION = (
    "Figures are the first seed's. Intervals are not corrected for the number of runs. "
    "The best of several runs on the same subjects overstates what it would do on others."
)
OBSTACLES = {
    Obstacle.OTHER_SUBJECTS: "it has other subjects ({} are in only one of the two)",
    Obstacle.OTHER_LABELS: "{} of its subjects have other labels",
    Obstacle.OTHER_POSITIVE_CLASS: "it has another positive class",
    Obstacle.NOBODY_IN_BOTH: "no subject is scored in both",
}


@dataclass(frozen=True)
class ComparedRun:
    """One of the runs that stand side by side."""

    name: str
    evaluation: Evaluation
    config: Mapping[str, Any]  # by dotted name
    compared: Compared

    @property
    def gain(self) -> Gain | None:
        """Its headline detector minus the first run's, if they are paired."""
        return self.compared.pairing.gain if isinstance(self.compared.pairing, Paired) else None

    @property
    def notes(self) -> list[str]:
        """What must be read beside its figures."""
        return pairing_notes(self.compared.pairing, self.evaluation.overview)


def pairing_notes(pairing: Paired | Unpaired | None, overview: Overview, of_rows: bool = True) -> list[str]:
    """Say how a run differs from the one that it is set against, and what limits its own figures.

    Args:
        pairing: How it stands beside that run.
        overview: Its own counts.
        of_rows: Whether to mention that its features or rows differ.
    """
    notes = []
    if isinstance(pairing, Unpaired):
        notes.append(f"not paired, since {OBSTACLES[pairing.obstacle].format(pairing.subjects)}")
    elif pairing:
        notes += [f"paired on the {pairing.subjects} subjects that both scored"] * (
            pairing.subjects < overview.subjects
        )
        notes += ["it has other features or rows"] * (pairing.has_other_rows and of_rows)
        notes += ["it has other folds"] * pairing.has_other_folds
    notes += ["its data is SYNTHETIC"] * overview.synthetic
    return notes + [f"PARTIAL: {overview.scored_subjects} subjects are scored"] * overview.partial


def comparison_text(runs: Sequence[ComparedRun]) -> str:
    """Give each run's figures and its gain over the first, for a terminal."""
    return "\n\n".join([str(_figures(runs)), str(_gains(runs)), "\n".join([*_notes(runs), CAUTION])])


def one_table(runs: Sequence[ComparedRun]) -> Table:
    """Put figures, differences and notes into one table, with a line for each run."""
    own, paired = _figures(runs), _gains(runs)
    changes = [[None] * len(paired.header), *paired.rows]
    rows = [[*a, *b[1:], "; ".join(run.notes)] for a, b, run in zip(own.rows, changes, runs, strict=True)]
    return own._replace(header=(*own.header, *paired.header[1:], "Notes"), rows=rows)


def write_comparison_page(path: Path, runs: Sequence[ComparedRun], public: bool) -> None:
    """Write the page to `path`. A `public` one withholds paths."""
    first, *others = (shown_settings(run.config, public) for run in runs)
    changes = [
        [run.name, ", ".join(f"{name}={value}" for name, value in own.items() if value != first.get(name))]
        for run, own in zip(runs[1:], others, strict=True)
    ]
    sections = [
        Section(
            "Runs", [Text(CAUTION), *(Text(note, warning=True) for note in _notes(runs)), _figures(runs)]
        ),
        Section("Differences", [_gains(runs), _plot(runs)]),
        Section("Config", [Table("config", "Changes from the first run", ("Run", "Changes"), changes)]),
    ]
    write_page(path, "Runs compared", sections)


def _notes(runs: Sequence[ComparedRun]) -> list[str]:
    return [f"{run.name}: {'; '.join(run.notes)}." for run in runs if run.notes]


def _figures(runs: Sequence[ComparedRun]) -> Table:
    protocol = runs[0].evaluation.protocol
    reference, headline = protocol.reference, protocol.headline
    probed = [each.owner for each in protocol.encoders if each.speaker_head]

    def line(run: ComparedRun) -> list[Cell]:
        means = run.evaluation.means
        return [
            *(run.name, run.evaluation.overview.scored_subjects, Number(means.detectors[reference.key].auc)),
            *(figure(run.compared.performance, name) for name in ("auc", "subject_accuracy")),
            *(Number(means.encoders[role.key].strong_accuracy, ".1%") for role in probed),
        ]

    header = (
        *("Run", "Subjects", f"{reference.abbreviation} AUC", f"{headline.abbreviation} AUC"),
        *(f"{headline.abbreviation} subject accuracy", *(f"Probe on {role.abbreviation}" for role in probed)),
    )
    models = ", ".join(map(named, dict.fromkeys([reference, *probed, headline])))
    caption = f"Each run's {models}, with 95% intervals.\nThe probe is {STRONG_PROBE}."
    return Table("runs", caption, header, [*map(line, runs)])


def _gains(runs: Sequence[ComparedRun]) -> Table:
    def line(run: ComparedRun) -> list[Cell]:
        if not isinstance(paired := run.compared.pairing, Paired):
            return [run.name, *[None] * 6]
        gain = paired.gain
        changes = (difference(gain, name) for name in ("auc", "subject_accuracy"))
        return [run.name, paired.subjects, *changes, gain.won, gain.lost, p_value(gain.mcnemar_p)]

    detector = runs[0].evaluation.protocol.headline.title
    caption = f"Each run's {detector} minus that of “{runs[0].name}”, paired by subject, with 95% intervals."
    header = ("Run", "Pairs", "AUC change", "Accuracy change", "Won", "Lost", "McNemar p")
    return Table("differences", caption, header, [*map(line, runs[1:])])


def _plot(runs: Sequence[ComparedRun]) -> Plot:
    def draw(title: str, aucs: Sequence[Estimate | None], chance: float, axes: Axes) -> None:
        for height, auc in enumerate(aucs):
            if auc:
                axes.plot([auc.low, auc.high], [height] * 2, color=COLOURS[0])
                axes.plot(auc.value, height, "o", color=COLOURS[0])
        axes.set_yticks(range(len(runs)), [label(run.name) for run in runs])
        axes.set(xlabel=title, ylim=(len(runs) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=4)
        axes.axvline(chance, **GUIDE)

    own = [run.compared.performance.auc if run.compared.performance else None for run in runs]
    changes, height = [run.gain.auc if run.gain else None for run in runs], 0.8 + 0.4 * len(runs)
    panels = [
        Panel("own", partial(draw, "AUC", own, 0.5), height),
        Panel("change", partial(draw, "Minus the first run's", changes, 0), height),
    ]
    return Plot(
        "auc", f"The AUC of the {named(runs[0].evaluation.protocol.headline)}, with 95% intervals.", panels
    )
