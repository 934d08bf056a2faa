"""Pictures of one fold's embeddings, without and with unlearning."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.report.blocks import COLOURS, Axes, Panel, Plot, Text, label, legend_below
from gbvvc_jax.report.names import heading
from gbvvc_jax.report.study import Study
from gbvvc_jax.training.protocol import Role

ROWS = 400
# None of them is the colour of a class.
SPEAKER_COLOURS = ("#332288", "#44AA99", "#999933", "#882255", "#AA4499", "#888888")


def embedding_plots(study: Study) -> list[Plot | Text]:
    """Plot rows that one fold did not train on: those of a few speakers, and then those of everybody."""
    corpus, held_out, order = study.corpus, study.held_out, np.argsort(study.aliases)
    fold, truth, models = int(held_out.fold[0]), corpus.subjects.class_numbers, {}
    for encoder in study.evaluation.protocol.encoders:
        with suppress(FileNotFoundError):
            models[encoder.owner] = study.model_of(fold, encoder.owner.key)
    unseen = study.predictions.validation | np.isin(corpus.subject, study.predictions.held_out(fold))
    present = order[np.isin(order, corpus.subject[unseen])]
    if not models or len(present) < 2:
        return [Text("No embeddings are shown: that takes a fold's models, and unseen rows of two subjects.")]
    turn = [np.sum(truth[present[:n]] == truth[subject]) for n, subject in enumerate(present)]
    few = present[np.argsort(turn, kind="stable")][: len(SPEAKER_COLOURS)]  # the classes take turns

    def panels(rows: NDArray, group: NDArray, names: Sequence[str], colours: Sequence[str]) -> list[Panel]:
        def draw(role: Role, axes: Axes) -> None:
            noise = np.random.default_rng(order)  # the same every time, and no better known than the aliases
            points = _principal(models[role].embeddings(corpus.features[rows], noise))
            shades = [colours[number % len(colours)] for number in group]
            axes.scatter(points[:, 0], points[:, 1], s=16, c=shades, alpha=0.7, linewidths=0, rasterized=True)
            for name, colour in zip(names, colours, strict=False):
                axes.plot([], [], "o", color=colour, label=name)
            axes.set(title=heading(role), xticks=[], yticks=[])
            if len(names) <= len(colours):
                legend_below(axes, 3 if max(map(len, names)) < 11 else 2)

        return [Panel(role.key, partial(draw, role)) for role in models]

    of_few, of_all = _rows(corpus, unseen, few), _rows(corpus, unseen, present[:ROWS])
    speakers = [f"Speaker {number}" for number in range(1, len(few) + 1)]
    classes = [f"Class “{label(name, 10)}”" for name in corpus.subjects.classes]
    return [
        Plot(
            "embeddings_by_speaker",
            f"One fold's embeddings of {len(few)} speakers, along their first two principal components. A "
            "mark is a row from a recording that the fold did not train on. A speaker whom the eye loses, "
            "a probe may still find.",
            panels(of_few, (corpus.subject[of_few, None] == few).argmax(1), speakers, SPEAKER_COLOURS),
        ),
        Plot(
            "embeddings_by_class",
            "The same for all subjects, by class. The classes part better for the training subjects among "
            "them than they would for new people.",
            panels(of_all, truth[corpus.subject[of_all]], classes, COLOURS),
        ),
    ]


def _rows(corpus: Corpus, unseen: NDArray[np.bool_], subjects: NDArray[np.intp]) -> NDArray[np.intp]:
    """Pick up to `ROWS`, shared equally, and shuffled so that nobody lies on top."""
    random, rows_of = np.random.default_rng(0), corpus.rows_by_subject()
    own = (rows_of[subject].start + np.flatnonzero(unseen[rows_of[subject]]) for subject in subjects)
    return random.permutation(np.concatenate([random.permutation(r)[: ROWS // len(subjects)] for r in own]))


def _principal(points: NDArray[np.float32]) -> NDArray[np.float64]:  # [rows, width] -> [rows, 2]
    """An embedding of one number is spread out at random along the second axis."""
    left, sizes, _ = np.linalg.svd(points - points.mean(0, np.float64), full_matrices=False)
    return np.column_stack([left * sizes, np.random.default_rng(0).random(len(points))])[:, :2].astype(float)
