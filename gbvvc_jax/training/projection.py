"""A fold's input to its networks: the scores of a shrunk linear model, and then principal components.

With thousands of features, a network learns its training subjects by heart. Here ridge regression's
scores go straight into the embedding. The encoder's layers get the components, under so much noise that they
add only what is plain, and the adversary can take all of that away again without harming the scores.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.sparse.linalg import LinearOperator, lsqr

from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.support.threads import one_blas_thread

FURTHER_NOISE = 5  # on the components, as a multiple of that on the linear scores
POWER_ITERATIONS = 2
LEAST_VARIANCE = 1e-3  # so that a direction in which the training rows do not vary is not blown up


class Projection(NamedTuple):
    """A linear map of standardized rows. With its noise, each output has a variance of 1 in training."""

    matrix: Floats  # [features, outputs]
    noise: Floats  # [1, outputs], the deviation of what is added to them in training


def fit_projection(
    rows: Floats,
    targets: Floats,
    weight: Floats,
    components: int,
    noise: float,
    nuisance: Floats | None = None,
) -> Projection:
    """Fit the projection to a fold's training rows.

    Args:
        rows: Standardized training rows, [rows, features].
        targets: What the linear scores are fitted to, [rows, scores].
        weight: Their weights in training, [rows], which sum to 1.
        components: How many principal components follow the linear scores, if there are as many features.
        noise: The deviation of the noise on each standardized feature. Its square is the ridge penalty,
            since that is what training on noisy rows amounts to (Bishop, 1995).
        nuisance: What the components must not follow, [rows, columns], if anything.

    Returns:
        The projection. It has a score for each target, and then the components.
    """
    root = np.sqrt(weight).astype(np.float32)
    with one_blas_thread():
        weighted = (rows - (weight.astype(np.float32) @ rows)[None]) * root[:, None]
        linear = np.column_stack([_ridge(weighted, root * each, noise) for each in targets.T])
        linear /= np.maximum(np.linalg.norm(linear, axis=0, keepdims=True), 1e-30)
        further = _principal_axes(weighted, components)
        # Less what the scores foretell of them, the components hold nothing that a linear model could add.
        further -= linear @ np.linalg.lstsq(weighted @ linear, weighted @ further)[0]
        if nuisance is not None:  # or the network would bring back what the scores have unlearned
            following = orth((weighted @ further).T @ (nuisance * root[:, None])).astype(np.float32)
            further -= further @ following @ following.T
        matrix = np.hstack([linear, further])
        deviation = noise * np.repeat([1, FURTHER_NOISE], [linear.shape[1], further.shape[1]])
        variance = np.square(weighted @ matrix).sum(0, np.float64) + deviation**2
    scale = 1 / np.sqrt(np.maximum(variance, LEAST_VARIANCE))[None]
    return Projection((matrix * scale).astype(np.float32), (deviation[None] * scale).astype(np.float32))


def _ridge(rows: Floats, target: Floats, noise: float) -> Floats:  # [features]
    """Solve by iteration, whose time grows only in proportion to the rows and to the features."""
    products = LinearOperator(
        rows.shape, lambda x: rows @ x.astype(np.float32), lambda y: y.astype(np.float32) @ rows, dtype=float
    )
    return lsqr(products, target.astype(float), noise, 1e-5, 1e-5, iter_lim=300)[0].astype(np.float32)


def _principal_axes(rows: Floats, count: int) -> Floats:  # [features, at most count]
    basis: Floats = np.random.default_rng(0).standard_normal(
        (rows.shape[1], min(count, rows.shape[1])), np.float32
    )
    for _ in range(POWER_ITERATIONS):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    within = rows @ basis
    return basis @ np.linalg.eigh(within.T @ within)[1]
