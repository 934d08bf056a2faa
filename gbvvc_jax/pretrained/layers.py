"""The layers that pretrained transformers share."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

Weights = dict[str, Any]  # nested by the parts of their dotted names
HEAD = 64  # width of an attention head in every size of Whisper, and in most of wav2vec2


def layers(weights: Weights) -> list[Weights]:
    """Return the numbered layers in `weights` as a list, in order."""
    return [weights[str(number)] for number in range(len(weights))]


def dense(weights: Weights, x: Array) -> Array:
    """Apply the linear layer `weights` to `x` [time, inputs], and return [time, outputs]."""
    y = x @ weights["weight"]
    return y + weights["bias"][None] if "bias" in weights else y


def norm(weights: Weights, x: Array) -> Array:
    """Apply layer normalization to `x` [time, width], with the scale and bias in `weights`."""
    scaled = jax.nn.standardize(x, variance=x.var(-1, keepdims=True), epsilon=1e-5)
    return scaled * weights["weight"][None] + weights["bias"][None]


def gelu(x: Array) -> Array:
    """Apply the exact GELU activation to `x`."""
    return x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2  # jax.nn.gelu's erfc is several times slower


def convolve(kernel: Array, x: Array, stride: int = 1) -> Array:
    """Convolve over time, without padding, as one matrix product.

    Args:
        kernel: [taps, inputs, outputs].
        x: [time, inputs].
        stride: The step between output frames.

    Returns:
        [frames, outputs].
    """
    taps = len(kernel)
    stacked = jnp.concatenate([x[tap : len(x) - taps + tap + 1 : stride] for tap in range(taps)], axis=1)
    return stacked @ kernel.reshape(-1, kernel.shape[2])


def heads(weights: Weights, x: Array, head: int = HEAD) -> Array:
    """Project `x` [time, width] with `weights`, and split it into attention heads [heads, time, `head`]."""
    return dense(weights, x).reshape(len(x), -1, head).swapaxes(0, 1)


def attend(queries: Array, keys: Array, values: Array, visible: Array | None = None) -> Array:
    """Compute scaled dot-product attention, and join the heads.

    Args:
        queries: [heads, time, head].
        keys: [heads, positions, head].
        values: [heads, positions, head].
        visible: If given, only this many positions count, from the first on.

    Returns:
        [time, width].
    """

    def head(parts: tuple[Array, Array, Array]) -> Array:
        query, key, value = parts
        scores = query * query.shape[1] ** -0.5 @ key.T
        if visible is not None:
            scores = jnp.where(jnp.arange(len(key))[None] < visible, scores, -1e30)
        shares = jnp.exp(scores - scores.max(1, keepdims=True))
        return shares @ value / shares.sum(1, keepdims=True)

    parts = queries, keys, values
    # One head's scores stay in the cache, which is four times faster on long sequences.
    mixed = jax.vmap(head)(parts) if queries.shape[1] == 1 else jax.lax.map(head, parts)
    return mixed.swapaxes(0, 1).reshape(queries.shape[1], -1)


def self_attention(weights: Weights, x: Array, visible: Array | None = None, head: int = HEAD) -> Array:
    """Apply the attention layer `weights` to `x` [time, width], attending to the first `visible` frames."""
    queries, keys, values = (heads(weights[f"{part}_proj"], x, head) for part in "qkv")
    return dense(weights["out_proj"], attend(queries, keys, values, visible))
