"""A sweep's table and page: what each run keeps of the condition, against what it reveals of the speaker."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from gbvvc_jax.privacy.types import AGAINST_SPEAKERS, Budget, CodeUse, NotMeasured, Verification
from gbvvc_jax.report.blocks import (
    COLOURS,
    GUIDE,
    MARKERS,
    Axes,
    Block,
    Cell,
    Number,
    Panel,
    Plot,
    Section,
    Table,
    Text,
    legend_below,
)
from gbvvc_jax.report.names import figure
from gbvvc_jax.report.page import write_page
from gbvvc_jax.report.privacy import NO_GUARANTEE, not_measured
from gbvvc_jax.storage.results import RunResults

Points = Mapping[str, RunResults]  # by the name of the run
RISKS = {
    "probe": "Strong probe",
    "row": "EER, a row",
    "recording": "EER, a recording",
    "pooled": "EER, pooled",
}
CHOOSING = (
    "All figures are on held-out subjects, with 95% intervals that take the trained models as given. If you "
    "pick a setting by them, its figures are too good: report the whole sweep, or confirm on new subjects."
)


def trade_off_text(points: Points) -> str:
    """Give the table and its notes, for a terminal."""
    return "\n".join([str(_table(points)), *_notes(points)])


def write_trade_off_page(path: Path, points: Points) -> None:
    """Write the sweep's page to `path`."""
    panels = [Panel(name, partial(_draw, points, number), 3.8) for number, name in enumerate(RISKS)]
    blocks: list[Block] = [Text(note, warning=True) for note in _notes(points)]
    blocks += [_table(points), Plot("trade_off", "The best place is at the top right.", panels)]
    blocks += [Text(CHOOSING), Text(NO_GUARANTEE, warning=True)]
    write_page(path, "Utility against privacy", [Section("Trade-off", blocks)])


def _table(points: Points) -> Table:
    rows: list[list[Cell]] = [[_name(name, own), *_figures(own)] for name, own in points.items()]
    caption = (
        "The adversarial detector under each setting. The strong probe names training speakers from its "
        "embedding.\nEqual error rates (EER) are of verifying unseen speakers, and 50% is guessing."
    )
    return Table("trade_off", caption, ("Run", "AUC", *RISKS.values()), rows)


def _notes(points: Points) -> list[str]:
    overviews = {name: own.evaluation.overview for name, own in points.items()}
    notes = ["The voices are SYNTHETIC."] * any(own.synthetic for own in overviews.values())
    notes += [
        f"PARTIAL: not every subject is scored in {name}." for name, own in overviews.items() if own.partial
    ]
    return notes + not_measured({name: _verification(own) for name, own in points.items()}, {})


def _verification(results: RunResults) -> Verification | NotMeasured:
    if not results.privacy:
        return NotMeasured("no fold holds out two speakers")
    return results.privacy.sets[results.evaluation.protocol.headline.key]


def _name(name: str, results: RunResults) -> str:
    if not (bottleneck := results.bottleneck):
        return name
    if isinstance(bottleneck.details, CodeUse):
        name += f", {bottleneck.details.codes} codes"
    elif isinstance(bottleneck.details, Budget):
        name += f", epsilon {bottleneck.details.epsilon_per_row:g}"
    return f"{name}, width {bottleneck.width}"


def _figures(results: RunResults) -> list[Number]:
    """The AUC, then each of `RISKS`."""
    evaluation, audit = results.evaluation, _verification(results)
    trials = audit.trials if isinstance(audit, Verification) else {}
    return [
        figure(evaluation.headline, "auc"),
        Number(evaluation.means.encoders[evaluation.protocol.headline.key].strong_accuracy, ".1%"),
        *(Number.of(own.eer if own else None, ".1%") for own in map(trials.get, AGAINST_SPEAKERS)),
    ]


def _draw(points: Points, number: int, axes: Axes) -> None:
    for (name, results), colour, marker in zip(points.items(), COLOURS, MARKERS, strict=False):
        auc, *risks = _figures(results)
        if auc.value is not None and (risk := risks[number]).value is not None:
            axes.plot(risk.value, auc.value, marker, color=colour, label=name)
            for x, y in (([risk.value] * 2, [auc.low, auc.high]), ([risk.low, risk.high], [auc.value] * 2)):
                axes.plot(np.array(x, float), np.array(y, float), color=colour, alpha=0.3)
    axes.set(xlabel=list(RISKS.values())[number], ylabel="Subject AUC")
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    if number:
        axes.axvline(0.5, **GUIDE)  # guessing
    else:
        axes.invert_xaxis()
    legend_below(axes, 2)
