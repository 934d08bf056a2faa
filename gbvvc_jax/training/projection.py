"""Reducing thousands of features to the components that a shrunk linear model would use.

Training on noisy rows is ridge regression in expectation (Bishop, 1995). The noise therefore sets the
shrinkage, and components far below it can be dropped, but for the direction in which the classes differ.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.support.threads import one_blas_thread

Floats = NDArray[np.float32]

POWER_ITERATIONS = 2


class Projection(NamedTuple):
    """A fold's input to its networks. With the noise, each component has a variance of 1."""

    matrix: Floats  # [features, components], for standardized rows
    noise: Floats  # [1, components], the deviation of what is added to them in training


def fit_projection(
    rows: Floats, label: NDArray[np.integer], weight: NDArray[np.floating], components: int, noise: float
) -> Projection:
    """Find the principal components of a fold's training rows, and whiten them together with the noise.

    Args:
        rows: Standardized training rows, [rows, features].
        label: Their class numbers, [rows].
        weight: Their weights in training, [rows], which sum to 1.
        components: How many to keep, if there are more features than that.
        noise: The deviation of the noise on each standardized feature.

    Returns:
        The projection, with `min(components, features)` components.
    """
    weighted = rows * np.sqrt(weight, dtype=np.float32)[:, None]
    with one_blas_thread():
        basis = np.eye(rows.shape[1], dtype=np.float32)
        if rows.shape[1] > components:
            basis = np.random.default_rng(0).standard_normal((rows.shape[1], components), np.float32)
            for _ in range(POWER_ITERATIONS):
                basis = np.linalg.qr(weighted.T @ (weighted @ basis))[0]
            class_means = ((label[None] == np.unique(label)[:, None]) * weight[None]).astype(
                np.float32
            ) @ rows
            basis = np.linalg.qr(np.hstack([class_means.T, basis])[:, :components])[0]
        within = (weighted @ basis).astype(np.float64)
        variances, directions = np.linalg.eigh(within.T @ within)
        # The floor keeps components that the training rows lack from being blown up.
        scale = 1 / np.sqrt(np.maximum(variances + noise**2, 1e-3))[None]
        return Projection((basis @ directions * scale).astype(np.float32), (noise * scale).astype(np.float32))
