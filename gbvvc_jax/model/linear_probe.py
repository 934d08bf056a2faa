"""Standardization and shrinkage LDA over padded rows."""

import jax
import jax.numpy as jnp
from jax import Array

from gbvvc_jax.model.losses import ABSENT_LOGIT

RIDGE = 1e-5


def moments(x: Array, real: Array) -> tuple[Array, Array]:  # [rows, width], bool [rows] -> [1, width] twice
    """Mean and scale of the real rows. The floor is relative, so shrinking an embedding hides nothing."""
    mean = x.mean(0, where=real[:, None], keepdims=True)
    variance = jnp.square(x - mean).mean(0, where=real[:, None], keepdims=True)
    return mean, jnp.sqrt(variance + 1e-5 * variance.max() + 1e-30)


def shrunk_covariance(residuals: Array, count: Array) -> Array:  # [rows, width] with zeros as padding
    """Ledoit and Wolf (2004): the sample covariance, drawn towards a multiple of the identity."""
    identity = jnp.eye(residuals.shape[1])
    sample = residuals.T @ residuals / count
    target = jnp.trace(sample) / len(identity) * identity
    distance = jnp.square(sample - target).sum()
    noise = (jnp.square(jnp.square(residuals).sum(1)).sum() / count - jnp.square(sample).sum()) / count
    shrinkage = jnp.clip(noise / jnp.maximum(distance, 1e-30), 0, 1)
    return (1 - shrinkage) * sample + shrinkage * target


def fit_lda(x: Array, targets: Array, real: Array, classes: int) -> tuple[Array, Array]:
    """Weights [width, classes] and offsets [1, classes] that turn standardized rows into log posteriors."""
    x = jnp.where(real[:, None], x, 0)
    counts = jax.ops.segment_sum(real.astype(x.dtype), targets, classes)
    means = jax.ops.segment_sum(x, targets, classes) / jnp.maximum(counts, 1)[:, None]
    covariance = shrunk_covariance(jnp.where(real[:, None], x - means[targets], 0), counts.sum())
    weights = jnp.linalg.solve(covariance + RIDGE * jnp.eye(x.shape[1]), means.T)
    offsets = jnp.log(counts / counts.sum()) - (means.T * weights).sum(0) / 2
    return weights, jnp.where(counts > 0, offsets, ABSENT_LOGIT)[None]
