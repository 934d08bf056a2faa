"""wav2vec2 in JAX: speech to a vector for every 20 ms."""

import math
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.lib.stride_tricks import sliding_window_view

from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.errors import InputError
from gbvvc_jax.pretrained.layers import (
    Weights,
    convolve,
    dense,
    gelu,
    layers,
    norm,
    read_json,
    read_weights,
    self_attention,
)

WIDTH = 768
HOP, SPAN = 320, 400  # samples between frames, and samples that one frame covers
CHUNK = 32  # frames that are convolved at once: one compiled shape, which stays in the cache
ARCHITECTURE: dict[str, Any] = {
    "model_type": "wav2vec2",
    "feat_extract_norm": "group",
    "do_stable_layer_norm": False,
    "conv_bias": False,
    "conv_kernel": [10, 3, 3, 3, 3, 2, 2],
    "conv_stride": [5, 2, 2, 2, 2, 2, 2],
    "hidden_size": WIDTH,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
}
_WEIGHT_NORM = ("weight_g", "original0"), ("weight_v", "original1")


def padded_length(frames: int) -> int:
    """Round a number of `frames` up to one of a few lengths, so that few programs are compiled."""
    step = CHUNK if frames <= 8 * CHUNK else 4 * CHUNK
    return math.ceil(frames / step) * step


class Recognizer:
    """The encoder of a wav2vec2-base model, loaded from a folder or by its name on the hub."""

    def __init__(self, model: str) -> None:
        config = read_json(model, "config.json")
        if any(config.get(name) != value for name, value in ARCHITECTURE.items()):
            raise InputError(f"the model {model} is not of the wav2vec2-base architecture")
        weights = read_weights(model)
        weights = weights.get("wav2vec2", weights)
        first, *rest = layers(weights["feature_extractor"]["conv_layers"])
        self._first = jax.tree.map(np.asarray, first)
        self._front = [layer["conv"]["weight"] for layer in rest], weights["feature_projection"]
        encoder = weights["encoder"]
        position = jax.tree.map(np.asarray, encoder["pos_conv_embed"]["conv"])
        saved = position.get("parametrizations", {}).get("weight", {})  # where newer releases keep them
        gain, kernel = (position.get(old, saved.get(new)) for old, new in _WEIGHT_NORM)
        kernel = kernel * gain / np.sqrt(np.square(kernel).sum((1, 2), keepdims=True))
        groups = np.stack(np.split(kernel, kernel.shape[2] // kernel.shape[1], axis=2))
        self._position = jax.device_put((groups, position["bias"], encoder["layer_norm"]))
        self._layers = layers(encoder["layers"])

    def __call__(self, samples: Samples, *depths: int) -> list[Samples]:
        """Encode speech. Memory grows with the square of its length.

        Args:
            samples: Mono audio at 16 kHz.
            *depths: The numbers of transformer layers after which to take the hidden states.

        Returns:
            [frames, 768] for each depth.
        """
        frames = (len(samples) - SPAN) // HOP + 1
        level = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        first, total = self._normalized_first(level), padded_length(frames)
        level = np.pad(level, (0, (total + 1) * HOP + SPAN - len(level)))
        hidden = np.zeros((total, WIDTH), np.float32)
        for start in range(0, frames, CHUNK):
            chunk = level[start * HOP : (start + CHUNK - 1) * HOP + SPAN]
            hidden[start : start + CHUNK] = _front(first, *self._front, chunk)
        hidden[frames:] = 0
        states = [_positioned(*self._position, hidden)]
        for layer in self._layers[: max(depths)]:
            states.append(_layer(layer, states[-1], frames))
        return [np.asarray(states[depth])[:frames] for depth in depths]

    def _normalized_first(self, samples: Samples) -> Weights:
        """Fold the normalization over time into the first convolution, so that chunks can be run apart."""
        kernel, affine = self._first["conv"]["weight"][:, 0], self._first["layer_norm"]
        windows = sliding_window_view(samples, len(kernel))[::5].astype(np.float64)
        variance = (kernel * (np.cov(windows.T, bias=True) @ kernel)).sum(0)
        kernel = kernel * affine["weight"] / np.sqrt(variance + 1e-5)
        bias = affine["bias"] - windows.mean(0) @ kernel
        return {"weight": kernel.astype(np.float32), "bias": bias.astype(np.float32)}


load_recognizer = lru_cache(maxsize=1)(Recognizer)


@jax.jit
def _front(first: Weights, kernels: list[Array], projection: Weights, samples: Array) -> Array:
    fives = samples.reshape(-1, 5)
    x = gelu(dense(first, jnp.concatenate([fives[:-1], fives[1:]], axis=1)))
    for kernel in kernels:
        x = gelu(convolve(kernel, x, stride=2))
    return dense(projection["projection"], norm(projection["layer_norm"], x))


@jax.jit
def _positioned(kernels: Array, bias: Array, affine: Weights, x: Array) -> Array:
    """Add a grouped convolution, [groups, taps, inputs, outputs], which tells frames their order."""
    groups, taps = kernels.shape[:2]
    padded = jnp.pad(x, ((taps // 2, taps // 2 - 1), (0, 0))).reshape(-1, groups, x.shape[1] // groups)

    def one(group: tuple[Array, Array]) -> Array:
        kernel, part = group
        return jax.lax.conv_general_dilated(
            part[None], kernel, (1,), "VALID", None, None, ("NWC", "WIO", "NWC")
        )[0]

    position = jax.lax.map(one, (kernels, padded.swapaxes(0, 1))).swapaxes(0, 1).reshape(x.shape)
    return norm(affine, x + gelu(position + bias[None]))


@jax.jit
def _layer(weights: Weights, x: Array, frames: Array) -> Array:
    x = norm(weights["layer_norm"], x + self_attention(weights["attention"], x, frames))
    feed = weights["feed_forward"]
    x += dense(feed["output_dense"], gelu(dense(feed["intermediate_dense"], x)))
    return norm(weights["final_layer_norm"], x)
