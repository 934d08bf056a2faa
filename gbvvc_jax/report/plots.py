"""The report's plots. Subjects are drawn in the order given, which must not be that of their IDs."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from gbvvc_jax.evaluation.intervals import Floats, wilson
from gbvvc_jax.evaluation.statistics import Scores, calibration_bins
from gbvvc_jax.report.blocks import COLOURS, Plot, label
from gbvvc_jax.report.findings import Results

GUIDE = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 0}
MOST_WRITTEN_CLASSES = 8


def roc_and_calibration(scores: Mapping[str, Scores], is_positive: NDArray[np.bool_]) -> Plot:
    def draw(figure: Figure) -> None:
        roc, calibration = figure.subplots(1, 2)
        for (model, own), colour in zip(scores.items(), COLOURS, strict=False):
            roc.plot(*roc_curve(is_positive, own.ranking)[:2], label=model.upper(), color=colour)
            bins = calibration_bins(own.score)
            for members in (bins == number for number in np.unique(bins)):
                if share := wilson(is_positive[members]):
                    score = own.score[members].mean()
                    calibration.plot([score] * 2, [share["low"], share["high"]], color=colour, alpha=0.5)
                    calibration.plot(score, share["value"], "o", color=colour)
        roc.set(title="ROC", xlabel="1 - specificity", ylabel="Sensitivity")
        roc.legend(loc="lower right")
        calibration.set(title="Calibration", xlabel="Mean score", ylabel="Share of positive subjects")
        for axes in (roc, calibration):
            axes.plot([0, 1], [0, 1], **GUIDE)

    caption = (
        "Subjects' scores. Calibration is in five bins, with Wilson intervals. "
        "A score does not reflect how common the condition is, and is no personal risk."
    )
    return Plot("roc_and_calibration", caption, draw, (9, 3.8))


def confusion(results: Results) -> Plot:
    names = [label(name, 10) for name in results["classes"]]

    def draw(figure: Figure) -> None:
        panels = [(model, level) for level in ("subjects", "rows") for model in ("icm", "dam")]
        grid = figure.subplots(*((1, 4) if len(names) < 4 else (2, 2)), sharey=True)
        for axes, (model, level) in zip(grid.flat, panels, strict=True):
            counts = np.array(results["statistics"]["confusion"][model][level])
            shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
            axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
            axes.set(title=f"{model.upper()}, {level}", xlabel="Classed as")
            if len(names) <= MOST_WRITTEN_CLASSES:
                axes.set_xticks(range(len(names)), names)
                axes.set_yticks(range(len(names)), names)
                for (y, x), count in np.ndenumerate(counts):
                    colour = "white" if shares[y, x] > 0.6 else "black"
                    axes.text(x, y, f"{count:,}", ha="center", va="center", color=colour)
        figure.supylabel("True class", fontsize="medium")

    caption = "Confusion of subjects, by majority vote, and of rows. Shade is the share of the true class."
    return Plot("confusion", caption, draw, (9, 2.5 if len(names) < 4 else 7))


def subject_scores(scores: Mapping[str, Scores], truth: NDArray[np.intp], classes: Sequence[str]) -> Plot:
    def draw(figure: Figure) -> None:
        for axes, (model, own) in zip(figure.subplots(1, 2, sharey=True), scores.items(), strict=True):
            _strips(axes, own.score, truth, own.vote == truth, [label(name) for name in classes])
            axes.set_title(model.upper())

    caption = "A mark per subject: her mean probability of the positive class. A cross is a wrong vote."
    return Plot("subject_scores", caption, draw, (9, min(1.5 + 0.6 * len(classes), 12)))


def severity(scores: Mapping[str, Scores], positive: int, groups: Mapping[str, NDArray], name: str) -> Plot:
    """By band, so that nobody's exact severity is shown."""
    band = np.select(list(groups.values()), range(len(groups)), -1)

    def draw(figure: Figure) -> None:
        for axes, (model, every) in zip(figure.subplots(1, 2, sharey=True), scores.items(), strict=True):
            own = every.among(band >= 0)
            _strips(axes, own.score, band[band >= 0], own.vote == positive, list(groups))
            axes.set_title(model.upper())
        figure.supylabel(label(name, 30), fontsize="medium")

    caption = "Scores of positive subjects by band of severity, with medians. A cross is a wrong vote."
    return Plot("severity", caption, draw, (9, 1.5 + 0.5 * len(groups)))


def _strips(axes: Axes, score: Floats, group: NDArray, right: NDArray[np.bool_], names: list[str]) -> None:
    height = group + np.random.default_rng(0).uniform(-0.28, 0.28, len(group))
    axes.plot(score[right], height[right], "o", markersize=4, alpha=0.7, color=COLOURS[0])
    axes.plot(score[~right], height[~right], "x", markersize=5, color=COLOURS[1])
    for number in np.unique(group):
        axes.plot([np.median(score[group == number])] * 2, [number - 0.38, number + 0.38], color="0.15")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(-0.03, 1.03), ylim=(len(names) - 0.5, -0.5), xlabel="Score")


def permutation(test: Results) -> Plot:
    def draw(figure: Figure) -> None:
        axes, null = figure.subplots(), [auc for auc in test["null"] if auc is not None]
        axes.hist(null, np.linspace(0, 1, 41).tolist(), color="0.7", label="Labels dealt at random")
        axes.axvline(test["observed"], color=COLOURS[1], label="True labels")
        axes.set(xlabel="DAM's AUC", ylabel="Deals")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(loc="upper left")

    caption = f"The permutation test: {test['count']} deals of the labels to the subjects, each trained anew."
    failed = f" {test['failed']} of them failed, and count as doing as well." if test.get("failed") else ""
    return Plot("permutation", caption + failed, draw, (9, 2.4))


def curves(by_phase: Mapping[str, Mapping[str, Floats]]) -> Plot:
    """Each curve is [folds, epochs], NaN where a fold has no value."""
    names = sorted({name for phase in by_phase.values() for name in phase})

    def draw(figure: Figure) -> None:
        grid, lines = figure.subplots(2, len(by_phase), sharex="col", squeeze=False, height_ratios=(3, 2)), {}
        for (losses, accuracies), (phase, own) in zip(grid.T, by_phase.items(), strict=True):
            for name, values in own.items():
                epochs = np.flatnonzero(np.isfinite(values).any(0))
                low, middle, high = np.nanquantile(values[:, epochs], [0.1, 0.5, 0.9], 0)
                axes, colour = accuracies if "accuracy" in name else losses, f"C{names.index(name)}"
                (lines[name],) = axes.plot(epochs + 1, middle, "-" if len(epochs) > 1 else "o", color=colour)
                axes.fill_between(epochs + 1, low, high, color=colour, alpha=0.2, linewidth=0)
            losses.set_title(phase.upper())
            accuracies.set(xlabel="Epoch", ylim=(0, 1.02))
            if not accuracies.lines:
                accuracies.text(0.5, 0.5, "no validation rows", ha="center", transform=accuracies.transAxes)
            accuracies.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        grid[0, 0].set_ylabel("Loss")
        grid[1, 0].set_ylabel("Accuracy")
        titles = [name.replace("_", " ") for name in lines]
        figure.legend(lines.values(), titles, loc="outside lower center", ncols=6, columnspacing=1)

    caption = (
        "Training: the median fold, and the middle 80% of folds. "
        "Validation rows are the training subjects' own, so they say nothing about new people."
    )
    return Plot("curves", caption, draw, (9, 4.2))
