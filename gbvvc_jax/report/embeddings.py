"""A picture of one fold's embeddings before and after unlearning."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.model_files import load_model
from gbvvc_jax.report.blocks import COLOURS, Plot, Text, label

SPEAKERS, ROWS = 6, 400
ENCODERS = {"icm": "ICM: condition only", "ism": "ISM: before unlearning", "": "DAM: after unlearning"}


def embeddings(corpus: Corpus, fold: Path, unseen: NDArray[np.bool_], order: NDArray[np.intp]) -> Plot | Text:
    """`unseen` [rows] are those that the fold did not train on. Subjects are taken in `order`."""
    folders = {title: fold / name for name, title in ENCODERS.items() if (fold / name).is_dir()}
    counts = np.bincount(corpus.subject[unseen], minlength=len(corpus.subjects.ids))
    present, truth = order[counts[order] > 0], corpus.subjects.class_numbers
    if not folders or len(present) < 2:
        return Text("No embeddings are shown: that takes a fold's models, and unseen rows of two subjects.")
    turn = [np.sum(truth[present[:n]] == truth[subject]) for n, subject in enumerate(present)]
    few = present[np.argsort(turn, kind="stable")][:SPEAKERS]  # the classes take turns
    by_speaker, by_class = _rows(corpus, unseen, few), _rows(corpus, unseen, present[:ROWS])
    colourings = (
        ("By speaker", by_speaker, (corpus.subject[by_speaker, None] == few).argmax(1)),
        ("By class", by_class, truth[corpus.subject[by_class]]),
    )
    models = {title: load_model(folder) for title, folder in folders.items()}

    def draw(figure: Figure) -> None:
        noise = np.random.default_rng(order)  # the same every time, and no better known than the aliases
        grid = figure.subplots(2, len(models), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
        for panels, (name, rows, colour) in zip(grid, colourings, strict=True):
            for axes, model in zip(panels, models.values(), strict=True):
                points = _principal(model.embeddings(corpus.features[rows], noise))
                axes.scatter(
                    *points.T, 12, [f"C{n}" for n in colour], alpha=0.7, linewidths=0, rasterized=True
                )
            panels[0].set_ylabel(name)
        for axes, title in zip(grid[0], models, strict=True):
            axes.set_title(title)
        # A legend passes over a label that starts with an underscore.
        names = [f" {label(name)}" for name in corpus.subjects.classes]
        if len(names) <= len(COLOURS):
            marks = [
                Line2D([], [], marker="o", linestyle="", color=colour) for colour in COLOURS[: len(names)]
            ]
            figure.legend(marks, names, loc="outside lower center", ncols=len(names))

    caption = (
        f"One fold's encoders on recordings that they did not train on: {len(few)} speakers above, all "
        "below, each along its first two principal components. The classes part better for any training "
        "speakers among them than for new people. A speaker whom the eye loses, a probe "
        "may still find."
    )
    return Plot("embeddings", caption, draw, (9, 5.2))


def _rows(corpus: Corpus, unseen: NDArray[np.bool_], subjects: NDArray[np.intp]) -> NDArray[np.intp]:
    """Up to `ROWS`, shared equally, and shuffled so that nobody lies on top."""
    random, rows_of = np.random.default_rng(0), corpus.rows_by_subject()
    own = (rows_of[subject].start + np.flatnonzero(unseen[rows_of[subject]]) for subject in subjects)
    return random.permutation(np.concatenate([random.permutation(r)[: ROWS // len(subjects)] for r in own]))


def _principal(points: NDArray[np.float32]) -> NDArray[np.float64]:  # [rows, width] -> [rows, 2]
    """An embedding of one number is spread out at random along the second axis."""
    left, sizes, _ = np.linalg.svd(points - points.mean(0, np.float64), full_matrices=False)
    return np.column_stack([left * sizes, np.random.default_rng(0).random(len(points))])[:, :2].astype(float)
