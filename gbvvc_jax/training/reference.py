"""Made-up rows that every fold's detectors score, so that the folds' scores can be put on one scale."""

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.imputation import fill_missing

REFERENCE_ROWS = 256
MOST_MIXED = 2048  # rows of the corpus that they are made of


def reference_rows(features: NDArray[np.floating]) -> NDArray[np.float32]:  # [REFERENCE_ROWS, features]
    """Return normal draws with the corpus's mean and covariance, in opposite pairs. They have no class."""
    rows = fill_missing(features[:: -(-len(features) // MOST_MIXED)].astype(np.float64))[0]
    # One wild cell must not make every row wild.
    middle = np.median(rows, 0, keepdims=True)
    reach = 10 * np.quantile(np.abs(rows - middle), 0.75, axis=0, keepdims=True)
    reach[reach == 0] = np.inf
    rows = rows.clip(middle - reach, middle + reach)
    mean = rows.mean(0, keepdims=True)
    mixed = np.random.default_rng(0).standard_normal((REFERENCE_ROWS // 2, len(rows))) @ (rows - mean)
    return (mean + np.concatenate([mixed, -mixed]) / np.sqrt(len(rows))).astype(np.float32)
