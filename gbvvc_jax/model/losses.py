"""Losses per row, from logits."""

import math

import jax
import jax.numpy as jnp
from jax import Array

# Its softmax is exactly 0, and unlike -inf it gives no NaN when multiplied by that.
ABSENT_LOGIT = -1e30


def among(logits: Array, present: Array) -> Array:  # [rows, classes], bool [classes] or [rows, classes]
    """Logits of the classes that are present: the others get no probability and no gradient."""
    return jnp.where(jnp.atleast_2d(present), logits, ABSENT_LOGIT)


def cross_entropy(logits: Array, targets: Array) -> Array:  # [rows, classes], int [rows] -> [rows]
    """In nats. Selecting by comparison fuses with its neighbours, where a gather's gradient would not."""
    chosen = targets[:, None] == jnp.arange(logits.shape[1])[None]
    return -jnp.where(chosen, jax.nn.log_softmax(logits), 0).sum(1)


def entropy_bits(logits: Array) -> Array:  # [rows, classes] -> [rows]
    log_p = jax.nn.log_softmax(logits)
    return -(jnp.exp(log_p) * log_p).sum(1) / math.log(2)
