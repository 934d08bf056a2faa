"""Pretrained transformers: their files, from the hub or a folder, and the layers that they share."""

import importlib
import json
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gbvvc_jax.errors import InputError

Weights = dict[str, Any]  # nested by the parts of their dotted names
HEAD = 64  # width of an attention head, in every size of wav2vec2 and Whisper


def optional(module: str) -> ModuleType:
    """A library of the `anonymize` extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{module} is missing: install gbvvc-jax[anonymize], with pip install '.[anonymize]' in a clone"
        ) from error


def model_file(model: str, name: str) -> Path:
    """A file of the model in that folder, or of that name on the hub. Once it is cached, nothing is asked."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        if not (folder / name).is_file():
            raise InputError(f"the model folder {folder} has no {name}")
        return folder / name
    hub = optional("huggingface_hub")
    try:
        cached = hub.try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(model, name))
    except Exception as error:  # each HTTP client has errors of its own
        raise InputError(
            f"the model {model} is no folder, and its {name} cannot be downloaded ({type(error).__name__}). "
            f"With a connection, run: hf download {model} {name}"
        ) from error


def read_json(model: str, name: str) -> dict[str, Any]:
    path = model_file(model, name)
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def read_weights(model: str) -> Weights:
    """Matrices are turned to [inputs, outputs], and convolutions to [taps, inputs, outputs]."""
    safetensors, path = optional("safetensors"), model_file(model, "model.safetensors")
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
    return [weights[str(number)] for number in range(len(weights))]


def dense(weights: Weights, x: Array) -> Array:
    y = x @ weights["weight"]
    return y + weights["bias"][None] if "bias" in weights else y


def norm(weights: Weights, x: Array) -> Array:
    scaled = jax.nn.standardize(x, variance=x.var(-1, keepdims=True), epsilon=1e-5)
    return scaled * weights["weight"][None] + weights["bias"][None]


def gelu(x: Array) -> Array:
    return x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2  # jax.nn.gelu's erfc is several times slower


def convolve(kernel: Array, x: Array, stride: int = 1) -> Array:
    """[time, inputs] by [taps, inputs, outputs], unpadded, as one matrix product."""
    taps = len(kernel)
    stacked = jnp.concatenate([x[tap : len(x) - taps + tap + 1 : stride] for tap in range(taps)], axis=1)
    return stacked @ kernel.reshape(-1, kernel.shape[2])


def heads(weights: Weights, x: Array) -> Array:  # [heads, time, HEAD]
    return dense(weights, x).reshape(len(x), -1, HEAD).swapaxes(0, 1)


def attend(queries: Array, keys: Array, values: Array, visible: Array | None = None) -> Array:
    """[time, width] from `heads`. Only the first `visible` keys count."""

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
    queries, keys, values = (heads(weights[f"{part}_proj"], x) for part in "qkv")
    return dense(weights["out_proj"], attend(queries, keys, values, visible))
