"""How well the detectors class held-out subjects."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from gbvvc_jax.evaluation.intervals import wilson
from gbvvc_jax.evaluation.retraining import spread
from gbvvc_jax.evaluation.statistics import calibration_bins
from gbvvc_jax.evaluation.types import ENOUGH, Evaluation, PermutationTest, Seeds, Statistics
from gbvvc_jax.report.blocks import (
    COLOURS,
    GUIDE,
    Axes,
    Block,
    Cell,
    Number,
    Panel,
    Plot,
    Section,
    Table,
    label,
    legend_below,
)
from gbvvc_jax.report.names import BASELINES, FIGURES, difference, figure, heading, named, quoted
from gbvvc_jax.report.paper import condition_table, speaker_table
from gbvvc_jax.report.study import Study
from gbvvc_jax.training.protocol import Protocol

MOST_WRITTEN_CLASSES = 5


def section(study: Study) -> Section:
    """Give the figures with their intervals, and the plots behind them."""
    return Section("Detection", list(_blocks(study)))


def _blocks(study: Study) -> Iterator[Block]:
    evaluation = study.evaluation
    if not (statistics := evaluation.statistics):
        return
    protocol, retraining = evaluation.protocol, evaluation.retraining
    yield _figures(protocol, statistics, study.predictions.has_references)
    if evaluation.roc:
        caption = (
            "ROC curves of the detectors and the baselines, and calibration in five bins with 95% intervals. "
            "A score does not reflect how common the condition is, and is no personal risk."
        )
        panels = (
            Panel("roc", partial(_roc, evaluation), 4),
            Panel("calibration", partial(_calibration, study), 4),
        )
        yield Plot("scores", caption, panels)
    yield from _confusion(protocol, statistics, evaluation.overview.classes)
    if retraining.permutation.p_value is not None:
        yield _permutation(protocol, retraining.permutation)
    if retraining.seeds:
        yield _seeds(protocol, retraining.seeds)
    for table in (condition_table(protocol, evaluation.means), speaker_table(protocol, evaluation.means)):
        yield table._replace(caption=f"{table.caption}, as in the paper's Table 2. A change is no test.")


def _figures(protocol: Protocol, statistics: Statistics, has_offsets: bool) -> Table:
    paired = f"{protocol.headline.abbreviation} minus {protocol.reference.abbreviation}, paired"
    rows: list[list[Cell]] = [
        [
            title,
            *(figure(own, name) for own in statistics.detectors.values()),
            difference(statistics.gain, name),
        ]
        for name, (title, _) in FIGURES.items()
    ]
    caption = (
        "Held-out subjects, with 95% intervals. Frame accuracy counts rows, and all else counts subjects. "
        "Brier score and calibration error are best at 0."
    )
    if has_offsets:
        caption += " For the AUC, scores are first corrected for the classes that their fold held out."
    return Table("detectors", caption, ("", *map(heading, protocol.detectors), paired), rows)


def _roc(evaluation: Evaluation, axes: Axes) -> None:
    titles = {role.key: heading(role) for role in evaluation.protocol.detectors}
    titles |= {kind.value: title for kind, title in BASELINES.items()}
    for (key, curve), colour in zip(evaluation.roc.items(), COLOURS, strict=False):
        style = ":" if key in BASELINES else "-"
        axes.plot(curve.false_positive_rate, curve.sensitivity, style, color=colour, label=titles[key])
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(title="ROC", xlabel="1 - specificity", ylabel="Sensitivity")
    legend_below(axes)


def _calibration(study: Study, axes: Axes) -> None:
    held_out = study.held_out
    for role, colour in zip(study.evaluation.protocol.detectors, COLOURS, strict=False):
        score = held_out.detectors[role.key].score
        bins, points = calibration_bins(score), []
        for members in (bins == number for number in np.unique(bins)):
            if share := wilson(held_out.truth[members] == held_out.positive):
                points.append((score[members].mean(), share.value))
                axes.plot([points[-1][0]] * 2, [share.low, share.high], color=colour, alpha=0.5)
        axes.plot(*zip(*points, strict=True), "o", color=colour, label=heading(role))
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(title="Calibration", xlabel="Mean score", ylabel="Share of positive subjects")
    legend_below(axes)


def _confusion(protocol: Protocol, statistics: Statistics, classes: Sequence[str]) -> tuple[Plot, Table]:
    def draw(title: str, matrix: Sequence[Sequence[int]], axes: Axes) -> None:
        counts = np.array(matrix)
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        axes.set(title=title, xlabel="Classed as", ylabel="True class")
        if len(classes) <= MOST_WRITTEN_CLASSES:
            names = [label(name, 24 // len(classes)) for name in classes]
            axes.set_xticks(range(len(names)), names)
            axes.set_yticks(range(len(names)), names)
            for (y, x), count in np.ndenumerate(counts):
                colour = "white" if shares[y, x] > 0.6 else "black"
                axes.text(x, y, f"{count:,}", ha="center", va="center", color=colour)

    own, height = statistics.confusion[protocol.headline.key], 2.2 if len(classes) < 4 else 3.2
    panels = [
        Panel(level, partial(draw, level.capitalize(), counts), height) for level, counts in vars(own).items()
    ]
    caption = (
        f"Confusion matrices of the {named(protocol.headline)}. A subject is classed by the majority of "
        "their rows. Shade is the share of the true class."
    )
    rows: list[list[Cell]] = [
        [heading(role), level, classes[truth], classes[given], int(count)]
        for role in protocol.detectors
        for level, counts in vars(statistics.confusion[role.key]).items()
        for (truth, given), count in np.ndenumerate(np.array(counts))
    ]
    header = ("Detector", "Counted", "True class", "Classed as", "Count")
    table = Table("confusion", "Every detector's confusion matrices, as a table", header, rows, folded=True)
    return Plot("confusion", caption, panels), table


def _permutation(protocol: Protocol, test: PermutationTest) -> Plot:
    def draw(axes: Axes) -> None:
        null = [auc for auc in test.null if auc is not None]
        axes.hist(null, np.linspace(0, 1, 41).tolist(), color="0.7", label="Shuffled labels")
        axes.axvline(test.observed or 0, color=COLOURS[1], label="True labels")
        axes.set(xlabel="AUC", ylabel="Permutations")
        axes.locator_params(axis="y", integer=True)
        legend_below(axes, 2)

    trained = "the detector's linear model" if test.is_linear else f"the {named(protocol.headline)}"
    among = f"subjects who are alike in {quoted(test.within)}" if test.within else "the subjects"
    caption = (
        f"The permutation test. The labels were shuffled {len(test.null):,} times among {among}, and "
        f"{trained} was trained anew each time."
    )
    if test.is_linear:
        caption += " It held out one subject at a time, so its AUC is not the network's."
        caption += f" The test stopped once {ENOUGH} shuffles had done as well." * test.stopped_early
    failed = f" {test.failed} of them failed, and count as doing as well." if test.failed else ""
    return Plot("permutation", caption + failed, [Panel("", draw, 2.6)])


def _seeds(protocol: Protocol, seeds: Seeds) -> Table:
    def line(model: str, title: str, style: str, values: Sequence[float | None]) -> list[Cell]:
        known = [value for value in values if value is not None]
        mean, deviation = spread(values)
        ends = min(known, default=None), max(known, default=None)
        return [model, title, *(Number(number, style) for number in (mean, deviation, *ends))]

    rows = [
        line(
            heading(role), *FIGURES[name], [getattr(means.detectors[role.key], name) for means in seeds.means]
        )
        for role in protocol.detectors
        for name in ("frame_accuracy", "subject_accuracy", "auc")
    ]
    for each in protocol.encoders:
        own = [means.encoders[each.owner.key] for means in seeds.means]
        if each.speaker_head:
            rows.append(
                line(heading(each.speaker_head), "Speaker accuracy", ".1%", [x.accuracy for x in own])
            )
        rows.append(line(heading(each.owner), "Strong probe", ".1%", [x.strong_accuracy for x in own]))
    caption = f"Spread over {len(seeds.values)} seeds. All other figures are the first seed's."
    return Table("seeds", caption, ("Model", "Figure", "Mean", "SD", "Lowest", "Highest"), rows)
