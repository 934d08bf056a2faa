"""Making the scores of different folds comparable, before they are pooled into one AUC.

A fold that holds out a case trains on one case fewer, and so scores everybody a little lower. Pooled as they
are, the scores rank cases below controls even where speech tells nothing. Each fold's model therefore also
scores the same made-up rows, and what it adds to those is taken off its held-out subjects.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gbvvc_jax.corpus.filling import fill_missing

REFERENCE_ROWS = 256
MOST_MIXED = 2048  # rows of the corpus that they are made of


def reference_rows(features: NDArray[np.floating]) -> NDArray[np.float32]:  # [REFERENCE_ROWS, features]
    """Normal draws with the corpus's mean and covariance, in opposite pairs. They have no class."""
    rows = fill_missing(features[:: -(-len(features) // MOST_MIXED)].astype(np.float64))[0]
    # One wild cell must not make every row wild.
    middle = np.median(rows, 0, keepdims=True)
    reach = 10 * np.quantile(np.abs(rows - middle), 0.75, axis=0, keepdims=True)
    reach[reach == 0] = np.inf
    rows = rows.clip(middle - reach, middle + reach)
    mean = rows.mean(0, keepdims=True)
    mixed = np.random.default_rng(0).standard_normal((REFERENCE_ROWS // 2, len(rows))) @ (rows - mean)
    return (mean + np.concatenate([mixed, -mixed]) / np.sqrt(len(rows))).astype(np.float32)


def fold_offsets(
    levels: ArrayLike, held_out: Sequence[NDArray[np.integer]]
) -> NDArray[np.float64]:  # [folds]
    """From each fold's mean score of the reference rows, and the classes of the subjects that it holds out.

    Folds that hold out as many of each class share an offset, so the rest of their differences adds no noise.
    If all folds do, every offset is 0.
    """
    classes = 1 + max(own.max() for own in held_out)
    kind = np.unique([np.bincount(own, minlength=classes) for own in held_out], axis=0, return_inverse=True)[
        1
    ]
    means = np.bincount(kind.ravel(), np.asarray(levels, float)) / np.bincount(kind.ravel())
    return (means - means.mean())[kind.ravel()]
