"""Standardization and linear discriminant analysis (LDA) with shrinkage, for rows that include padding."""

import jax
import jax.numpy as jnp
from jax import Array

from gbvvc_jax.model.losses import ABSENT_LOGIT

RIDGE = 1e-5


def moments(x: Array, real: Array) -> tuple[Array, Array]:
    """Return the mean and scale, each [1, width], of the rows of `x` that the mask `real` marks.

    The scale's floor is relative to the largest variance, so shrinking an embedding hides nothing.
    """
    mean = x.mean(0, where=real[:, None], keepdims=True)
    variance = jnp.square(x - mean).mean(0, where=real[:, None], keepdims=True)
    return mean, jnp.sqrt(variance + 1e-5 * variance.max() + 1e-30)


def shrunk_covariance(residuals: Array, count: Array) -> Array:
    """Return the sample covariance, shrunk towards a multiple of the identity (Ledoit and Wolf, 2004).

    Args:
        residuals: Centred rows [rows, width], with zeros as padding.
        count: The number of rows that are not padding.
    """
    identity = jnp.eye(residuals.shape[1])
    sample = residuals.T @ residuals / count
    target = jnp.trace(sample) / len(identity) * identity
    distance = jnp.square(sample - target).sum()
    noise = (jnp.square(jnp.square(residuals).sum(1)).sum() / count - jnp.square(sample).sum()) / count
    shrinkage = jnp.clip(noise / jnp.maximum(distance, 1e-30), 0, 1)
    return (1 - shrinkage) * sample + shrinkage * target


def fit_lda(x: Array, targets: Array, real: Array, classes: int) -> tuple[Array, Array]:
    """Fit an LDA classifier.

    Args:
        x: Standardized rows, [rows, width].
        targets: Each row's class number.
        real: For each row, False if it is padding.
        classes: The number of classes. One that has no rows is never predicted.

    Returns:
        Weights [width, classes] and offsets [1, classes]. `x @ weights + offsets` are log posteriors, up
        to a constant for each row.
    """
    x = jnp.where(real[:, None], x, 0)
    counts = jax.ops.segment_sum(real.astype(x.dtype), targets, classes)
    means = jax.ops.segment_sum(x, targets, classes) / jnp.maximum(counts, 1)[:, None]
    covariance = shrunk_covariance(jnp.where(real[:, None], x - means[targets], 0), counts.sum())
    weights = jnp.linalg.solve(covariance + RIDGE * jnp.eye(x.shape[1]), means.T)
    offsets = jnp.log(counts / counts.sum()) - (means.T * weights).sum(0) / 2
    return weights, jnp.where(counts > 0, offsets, ABSENT_LOGIT)[None]
