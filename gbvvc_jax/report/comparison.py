"""The tables and the plot of `gbvvc compare`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gbvvc_jax.report.blocks import COLOURS, Cell, Number, Plot, Section, Table, Text, label, p_value
from gbvvc_jax.report.figure_tables import cell
from gbvvc_jax.report.provenance import settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Runs = Sequence[Mapping[str, Any]]  # what `comparing.compare` returns
CAUTION = (
    "Figures are the first seed's. Intervals are not corrected for the number of runs. "
    "The best of several runs on the same subjects overstates what it would do on others."
)


def figures(runs: Runs) -> Table:
    def row(run: Mapping[str, Any]) -> list[Cell]:
        speaker = run["results"]["speaker"]
        return [
            *(run["name"], run["results"]["scored_subjects"]),
            Number(run["results"]["condition"]["icm"]["auc"]),
            *(cell(run["dam"], key) for key in ("auc", "subject_accuracy")),
            *(Number(speaker[model]["strong_accuracy"], ".1%") for model in ("ism", "usm")),
        ]

    header = ("Run", "Subjects", "ICM AUC", "DAM AUC", "DAM subject accuracy", "Probe on ISM", "Probe on DAM")
    return Table(
        "runs", "Each run, with 95% intervals. The probe is the strong one.", header, [*map(row, runs)]
    )


def gains(runs: Runs) -> Table:
    def row(name: str, gain: Mapping[str, Any]) -> list[Cell]:
        changes = (cell(gain, key, "+") for key in ("auc", "subject_accuracy"))
        return [
            name,
            gain.get("subjects"),
            *changes,
            gain.get("won"),
            gain.get("lost"),
            p_value(gain.get("mcnemar_p")),
        ]

    return Table(
        "differences",
        f"Each run's DAM minus that of “{runs[0]['name']}”, paired by subject, with 95% intervals.",
        ("Run", "Pairs", "AUC change", "Accuracy change", "Won", "Lost", "McNemar p"),
        [row(run["name"], run["gain"] or {}) for run in runs[1:]],
    )


def notes(runs: Runs) -> list[str]:
    return [f"{run['name']}: {'; '.join(run['notes'])}." for run in runs if run["notes"]]


def one_table(runs: Runs) -> Table:
    """Figures, differences and notes, with a line per run."""
    own, paired = figures(runs), gains(runs)
    changes = [[None] * len(paired.header), *paired.rows]
    rows = [[*a, *b[1:], "; ".join(run["notes"])] for a, b, run in zip(own.rows, changes, runs, strict=True)]
    return own._replace(header=(*own.header, *paired.header[1:], "Notes"), rows=rows)


def sections(runs: Runs, public: bool) -> list[Section]:
    first, *others = (settings(run["config"], public) for run in runs)
    changes = [
        [run["name"], ", ".join(f"{name}={value}" for name, value in own.items() if value != first.get(name))]
        for run, own in zip(runs[1:], others, strict=True)
    ]
    warnings = [Text(note, warning=True) for note in notes(runs)]
    return [
        Section("Runs", [Text(CAUTION), *warnings, figures(runs)]),
        Section("Differences", [gains(runs), _plot(runs)]),
        Section("Config", [Table("config", "Changes from the first run", ("Run", "Changes"), changes)]),
    ]


def _plot(runs: Runs) -> Plot:
    def draw(figure: "Figure") -> None:
        own, change = figure.subplots(1, 2, sharey=True)
        for height, run in enumerate(runs):
            for axes, auc in ((own, run["dam"].get("auc")), (change, (run["gain"] or {}).get("auc"))):
                if auc:
                    axes.plot([auc["low"], auc["high"]], [height] * 2, color=COLOURS[0])
                    axes.plot(auc["value"], height, "o", color=COLOURS[0])
        own.set_yticks(range(len(runs)), [label(run["name"], 28) for run in runs])
        own.set(xlabel="DAM's AUC", ylim=(len(runs) - 0.5, -0.5))
        change.set(xlabel="Minus the first run's, paired")
        change.locator_params(axis="x", nbins=6)
        change.axvline(0, color="0.6", linewidth=0.8, linestyle="--")

    return Plot("auc", "AUC, with 95% intervals.", draw, (9, 1 + 0.35 * len(runs)))
