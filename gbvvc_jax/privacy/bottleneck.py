"""Figures of an encoder's bottleneck: how its codes are used, or its differential privacy budget."""

import math
from collections.abc import Iterable

import numpy as np

from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.fields.recipe import BottleneckSettings
from gbvvc_jax.model.trained import Model
from gbvvc_jax.privacy.types import BottleneckFigures, Budget, CodeUse

DELTA = 1e-5  # the chance that the bound of advanced composition fails
COUNTED_ROWS = 4096  # the most rows on which the use of codes is counted


def bottleneck_figures(
    settings: BottleneckSettings, corpus: Corpus, models: Iterable[Model]
) -> BottleneckFigures | None:
    """Describe a run's bottleneck, if it has one.

    Args:
        settings: The `bottleneck.*` settings.
        corpus: The run's rows.
        models: Each fold's headline detector. They are read only for vector quantization.

    Returns:
        The figures, or None if there is no bottleneck.
    """
    if settings.kind == "none":
        return None
    details: CodeUse | Budget | None = None
    if settings.kind == "laplace":
        details = budget(settings.epsilon, int(np.bincount(corpus.subject).max()))
    elif settings.kind == "vq":
        rows = corpus.features[:: -(-len(corpus.features) // COUNTED_ROWS)]
        shares = [
            np.unique(each.embeddings(rows), axis=0, return_counts=True)[1] / len(rows) for each in models
        ]
        details = CodeUse(
            settings.codes,
            float(np.mean([len(p) for p in shares])) if shares else None,
            float(np.mean([np.exp(-p @ np.log(p)) for p in shares])) if shares else None,
        )
    return BottleneckFigures(settings.kind, settings.width, details)


def budget(epsilon: float, rows: int) -> Budget:
    """Add up the `epsilon` of one row over a subject's `rows`: plainly, and by advanced composition."""
    advanced = epsilon * (math.sqrt(2 * rows * math.log(1 / DELTA)) + rows * math.expm1(min(epsilon, 1)))
    return Budget(epsilon, rows, rows * epsilon, min(advanced, rows * epsilon), DELTA)
