"""Losses per row, from logits."""

import math

import jax
import jax.numpy as jnp
from jax import Array

# Its softmax is exactly 0, and unlike -inf it gives no NaN when multiplied by that.
ABSENT_LOGIT = -1e30


def mask_absent(logits: Array, present: Array) -> Array:
    """Mask `logits` [rows, classes], so that absent classes get no probability and no gradient.

    `present` marks the classes to keep, for all rows [classes] or for each [rows, classes].
    """
    return jnp.where(jnp.atleast_2d(present), logits, ABSENT_LOGIT)


def cross_entropy(logits: Array, targets: Array) -> Array:
    """Return each row's cross-entropy in nats, from `logits` [rows, classes] and class numbers `targets`."""
    # A comparison fuses with the operations around it, where the gradient of a gather would not.
    chosen = targets[:, None] == jnp.arange(logits.shape[1])[None]
    return -jnp.where(chosen, jax.nn.log_softmax(logits), 0).sum(1)


def entropy_bits(logits: Array) -> Array:
    """Return the entropy in bits of each row's softmax, from `logits` [rows, classes]."""
    log_p = jax.nn.log_softmax(logits)
    return -(jnp.exp(log_p) * log_p).sum(1) / math.log(2)
