"""How training went, and what the encoders make of speakers and classes."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.evaluation.types import Selection
from gbvvc_jax.report.answers import choices
from gbvvc_jax.report.blocks import Axes, Block, Cell, Number, Panel, Plot, Section, Table, Text, legend_below
from gbvvc_jax.report.embeddings import embedding_plots
from gbvvc_jax.report.names import heading
from gbvvc_jax.report.study import Study
from gbvvc_jax.training.protocol import Role

ACCURACY = "validation_accuracy"  # every other curve is a loss


def section(study: Study) -> Section:
    """Show the training curves, the folds' choices and one fold's embeddings."""
    return Section("Training", list(_blocks(study)) if study.evaluation.statistics else [])


def _blocks(study: Study) -> Iterator[Block]:
    yield from _curves(study)
    if selection := study.evaluation.retraining.selection:
        yield Text(choices(selection))
        if len(selection.weights) > 1:
            yield _selection(selection)
    yield from embedding_plots(study)


def _curves(study: Study) -> Iterator[Plot]:
    records = [study.predictions.folds[number] for number in study.predictions.scored_folds]
    # Each curve is [folds, epochs].
    curves = {
        role: {
            name: _padded([r.curves[role.key][name] for r in records]) for name in records[0].curves[role.key]
        }
        for role in study.evaluation.protocol.roles
        if role.key in records[0].curves
    }
    losses = sorted({name for own in curves.values() for name in own} - {ACCURACY})

    def draw_losses(role: Role, axes: Axes) -> None:
        for number, name in enumerate(losses):
            if name in curves[role]:
                _band(axes, curves[role][name], f"C{number}", name.removesuffix("_loss").replace("_", " "))
        axes.set(title=heading(role), ylabel="Loss")
        legend_below(axes, 3)

    def draw_accuracies(axes: Axes) -> None:
        for number, (role, own) in enumerate(curves.items()):
            _band(axes, own[ACCURACY], f"C{number}", role.abbreviation)
        axes.set(title="Each model at its own task", ylabel="Validation accuracy", ylim=(0, 1.02))
        legend_below(axes, 4)

    panels = [Panel(role.key, partial(draw_losses, role), 2.7) for role in curves]
    if any(np.isfinite(own[ACCURACY]).any() for own in curves.values()):
        panels.append(Panel("accuracy", draw_accuracies, 2.7))
    caption = (
        "The median fold, and the middle 80% of folds. Validation rows are other recordings of the training "
        "subjects, so they say nothing about new people."
    )
    yield from [Plot("curves", caption, panels)] if panels else []


def _padded(curves: Sequence[NDArray]) -> NDArray[np.float64]:
    """A fold that stopped early gets NaN for its last epochs."""
    grid = np.full((len(curves), max(map(len, curves))), np.nan)
    for line, curve in zip(grid, curves, strict=True):
        line[: len(curve)] = curve
    return np.where(np.isfinite(grid), grid, np.nan)


def _band(axes: Axes, values: NDArray[np.float64], colour: str, title: str) -> None:
    if len(epochs := np.flatnonzero(np.isfinite(values).any(0))):
        low, middle, high = np.nanquantile(values[:, epochs], [0.1, 0.5, 0.9], 0)
        axes.plot(epochs + 1, middle, "-" if len(epochs) > 1 else "o", color=colour, label=title)
        axes.fill_between(epochs + 1, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.set_xlabel("Epoch")
    axes.locator_params(axis="x", nbins=5, integer=True, min_n_ticks=1)


def _selection(selection: Selection) -> Table:
    rows: list[list[Cell]] = [
        [Number(each.weight, "g"), each.chosen, Number(each.auc), Number(each.strong_accuracy, ".1%")]
        for each in selection.weights
    ]
    caption = (
        "Each value of λ, the condition's share of the loss, on the held-out subjects. This only describes: "
        "picking the best line would overstate it."
    )
    return Table("selection", caption, ("λ", "Folds that chose it", "AUC", "Strong probe"), rows)
