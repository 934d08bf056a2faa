"""Pretrained transformers: their weights, and the layers that they share."""

import json
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gbvvc_jax.errors import InputError
from gbvvc_jax.pretrained.hub import import_optional, model_file

Weights = dict[str, Any]  # nested by the parts of their dotted names
HEAD = 64  # width of an attention head, in every size of wav2vec2 and Whisper


def read_json(model: str, name: str) -> dict[str, Any]:
    """Read the JSON file `name` of a `model`, which is a folder or a name on the hub."""
    path = model_file(model, name)
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def read_weights(model: str) -> Weights:
    """Read a `model`'s weights, with matrices as [inputs, outputs] and kernels as [taps, inputs, outputs]."""
    safetensors, path = import_optional("safetensors"), model_file(model, "model.safetensors")
    tree: Weights = {}
    try:
        with safetensors.safe_open(path, "np") as file:
            for name in file.keys():  # noqa: SIM118
                *parents, leaf = name.split(".")
                node = tree
                for parent in parents:
                    node = node.setdefault(parent, {})
                node[leaf] = jax.device_put(np.ascontiguousarray(file.get_tensor(name).T, np.float32))
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}") from error
    return tree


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


def heads(weights: Weights, x: Array) -> Array:
    """Project `x` [time, width] with `weights`, and split it into attention heads [heads, time, HEAD]."""
    return dense(weights, x).reshape(len(x), -1, HEAD).swapaxes(0, 1)


def attend(queries: Array, keys: Array, values: Array, visible: Array | None = None) -> Array:
    """Compute scaled dot-product attention, and join the heads.

    Args:
        queries: [heads, time, HEAD].
        keys: [heads, positions, HEAD].
        values: [heads, positions, HEAD].
        visible: If given, only this many positions count, from the first on.

    Returns:
        [time, width].
    """

    def head(parts: tuple[Array, Array, Array]) -> Array:
        query, key, value = parts
        scores = query * HEAD**-0.5 @ key.T
        if visible is not None:
            scores = jnp.where(jnp.arange(len(key))[None] < visible, scores, -1e30)
        shares = jnp.exp(scores - scores.max(1, keepdims=True))
        return shares @ value / shares.sum(1, keepdims=True)

    parts = queries, keys, values
    # One head's scores stay in the cache, which is four times faster on long sequences.
    mixed = jax.vmap(head)(parts) if queries.shape[1] == 1 else jax.lax.map(head, parts)
    return mixed.swapaxes(0, 1).reshape(queries.shape[1], -1)


def self_attention(weights: Weights, x: Array, visible: Array | None = None) -> Array:
    """Apply the attention layer `weights` to `x` [time, width], attending to the first `visible` frames."""
    queries, keys, values = (heads(weights[f"{part}_proj"], x) for part in "qkv")
    return dense(weights["out_proj"], attend(queries, keys, values, visible))
