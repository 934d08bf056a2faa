"""wav2vec2 in JAX: speech to a vector for every 20 ms."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.errors import InputError
from gbvvc_jax.pretrained.batches import each_clip, in_batches
from gbvvc_jax.pretrained.layers import Weights, convolve, dense, gelu, layers, norm, self_attention
from gbvvc_jax.pretrained.weights import digest_of, is_within, read_json, read_weights

HOP, SPAN = 320, 400  # samples between frames, and samples that one frame covers
CHUNK = 32  # frames that are convolved at once, which stay in the cache. A clip's end may take half as many
FAMILY: dict[str, Any] = {  # what all sizes share
    "conv_kernel": [10, 3, 3, 3, 3, 2, 2],
    "conv_stride": [5, 2, 2, 2, 2, 2, 2],
    "hidden_act": "gelu",
    "feat_extract_activation": "gelu",
    "layer_norm_eps": 1e-5,
}
_PARTS = ("feature_extractor", "feature_projection", "encoder")
_WEIGHT_NORM = ("weight_g", "original0"), ("weight_v", "original1")


class Recognizer:
    """The encoder of a wav2vec2 model of any size, such as base, large, XLS-R or MMS.

    Args:
        model: A folder, or a name on the hub.
        depth: How many of its transformer layers to load. By default, all.

    Attributes:
        width: The width of its hidden states.
        depth: How many transformer layers the whole model has.
        digest: That of the weights that were loaded.
    """

    def __init__(self, model: str, depth: int | None = None) -> None:
        config = read_json(model, "config.json")
        if config.get("model_type") != "wav2vec2" or any(config.get(k, v) != v for k, v in FAMILY.items()):
            raise InputError(f"the model {model} is not of the wav2vec2 family")
        self.width: int = config["hidden_size"]
        self.depth: int = config["num_hidden_layers"]
        self._head = self.width // config["num_attention_heads"]
        self._norms_first = bool(config.get("do_stable_layer_norm"))
        self._norms_over_time = config.get("feat_extract_norm", "group") == "group"
        weights = read_weights(
            model,
            lambda name: (
                name.removeprefix("wav2vec2.").startswith(_PARTS)
                and is_within(name, self.depth if depth is None else depth)
            ),
        )
        weights = weights.get("wav2vec2", weights)
        self.digest = digest_of(weights)
        first, *rest = layers(weights["feature_extractor"]["conv_layers"])
        self._first = jax.tree.map(np.asarray, first)
        for conv in (layer["conv"] for layer in rest if len(layer["conv"]["weight"]) == 3):
            conv["paired"] = _paired_kernels(np.asarray(conv.pop("weight")))
        self._front = rest, weights["feature_projection"]
        encoder = weights["encoder"]
        position = jax.tree.map(np.asarray, encoder["pos_conv_embed"]["conv"])
        saved = position.get("parametrizations", {}).get("weight", {})  # where newer releases keep them
        gain, kernel = (position.get(old, saved.get(new)) for old, new in _WEIGHT_NORM)
        kernel = kernel * gain / np.sqrt(np.square(kernel).sum((1, 2), keepdims=True))
        groups = np.stack(np.split(kernel, kernel.shape[2] // kernel.shape[1], axis=2))
        self._position, self._norm = jax.device_put((groups, position["bias"])), encoder["layer_norm"]
        self._layers = layers(encoder.get("layers", {}))

    def __call__(self, samples: Samples, *depths: int) -> list[Samples]:
        """Do what `states` does, for one clip."""
        return self.states([samples], depths)[0]

    def states(self, clips: Sequence[Samples], depths: Sequence[int]) -> list[list[Samples]]:
        """Encode speech, no deeper than is asked. Memory grows with the square of a clip's length.

        Args:
            clips: Mono audio at 16 kHz.
            depths: The numbers of transformer layers after which to take the hidden states.

        Returns:
            For each clip and depth, [frames, width].
        """

        def encode(batch: Samples, frames: NDArray[np.int32]) -> list[Array]:
            states = [_positioned(*self._position, None if self._norms_first else self._norm, batch)]
            for layer in self._layers[: max(depths)]:
                states.append(_layer(self._head, self._norms_first, layer, states[-1], frames))
            if self._norms_first and max(depths) == self.depth:
                states[-1] = jax.vmap(partial(norm, self._norm))(states[-1])
            return [states[depth] for depth in depths]

        return in_batches(encode, [self._convolved(clip) for clip in clips])

    def _convolved(self, samples: Samples) -> Samples:  # [frames, width]
        frames = (len(samples) - SPAN) // HOP + 1
        level = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        first = self._normalized_first(level) if self._norms_over_time else self._first
        level = np.pad(level, (0, CHUNK * HOP))
        chunks = []
        for start in range(0, frames, CHUNK):
            size = CHUNK if frames - start > CHUNK // 2 else CHUNK // 2
            chunks.append(_front(first, *self._front, level[start * HOP : (start + size - 1) * HOP + SPAN]))
        return np.concatenate(chunks)[:frames]

    def _normalized_first(self, samples: Samples) -> Weights:
        """Fold the normalization over time into the first convolution, so that chunks can be run apart."""
        kernel, affine = self._first["conv"]["weight"][:, 0], self._first["layer_norm"]
        windows = sliding_window_view(samples, len(kernel))[::5].astype(np.float64)
        variance = (kernel * (np.cov(windows.T, bias=True) @ kernel)).sum(0)
        kernel = kernel * affine["weight"] / np.sqrt(variance + 1e-5)
        bias = affine["bias"] - windows.mean(0) @ kernel
        return {"conv": {"weight": kernel[:, None].astype(np.float32), "bias": bias.astype(np.float32)}}


load_recognizer = lru_cache(maxsize=1)(Recognizer)


def _paired_kernels(kernel: Samples) -> tuple[Array, Array, Array]:
    """Arrange a `kernel` [3, inputs, outputs] for `_in_pairs`."""
    first, second, third = kernel
    return jax.device_put((np.vstack([first, second]), first + third, np.vstack([second, third])))


def _in_pairs(kernels: tuple[Array, Array, Array], x: Array) -> Array:
    """Convolve `x` [time, inputs] with three taps at a stride of 2, where most of the encoder's work lies.

    Two outputs share one product, and so take five in place of six (Winograd's minimal filtering).
    """
    (left, middle, right), frames = kernels, (len(x) - 1) // 2
    x = jnp.pad(x, ((0, 2 * (frames % 2)), (0, 0)))
    a, b, c, d, e = (x[start::4][: (frames + 1) // 2] for start in range(5))
    shared = c @ middle
    pairs = [shared + jnp.hstack([a - c, b]) @ left, shared + jnp.hstack([d, e - c]) @ right]
    return jnp.stack(pairs, 1).reshape(-1, middle.shape[1])[:frames]


@jax.jit
def _front(first: Weights, rest: list[Weights], projection: Weights, samples: Array) -> Array:
    def finished(layer: Weights, x: Array) -> Array:
        x = x + layer["conv"]["bias"][None] if "bias" in layer["conv"] else x
        return gelu(norm(layer["layer_norm"], x) if "layer_norm" in layer else x)

    fives = samples.reshape(-1, 5)
    x = finished(first, jnp.concatenate([fives[:-1], fives[1:]], axis=1) @ first["conv"]["weight"][:, 0])
    for layer in rest:
        conv = layer["conv"]
        x = finished(
            layer, _in_pairs(conv["paired"], x) if "paired" in conv else convolve(conv["weight"], x, 2)
        )
    return dense(projection["projection"], norm(projection["layer_norm"], x))


@jax.jit
def _positioned(kernels: Array, bias: Array, affine: Weights | None, x: Array) -> Array:
    """Add a grouped convolution, [groups, taps, inputs, outputs], which tells frames their order."""
    groups, taps = kernels.shape[:2]
    padded = jnp.pad(x, ((0, 0), (taps // 2, (taps - 1) // 2), (0, 0)))

    def one(group: tuple[Array, Array]) -> Array:
        kernel, part = group
        return jax.lax.conv_general_dilated(part, kernel, (1,), "VALID", None, None, ("NWC", "WIO", "NWC"))

    parts = jnp.moveaxis(padded.reshape(*padded.shape[:2], groups, -1), 2, 0)
    x += gelu(jnp.moveaxis(jax.lax.map(one, (kernels, parts)), 0, 2).reshape(x.shape) + bias[None, None])
    return jax.vmap(partial(norm, affine))(x) if affine else x


@jax.jit(static_argnums=(0, 1))
def _layer(head: int, norms_first: bool, weights: Weights, batch: Array, frames: Array) -> Array:
    def feed(x: Array) -> Array:
        own = weights["feed_forward"]
        return dense(own["output_dense"], gelu(dense(own["intermediate_dense"], x)))

    def one(x: Array, frames: Array) -> Array:
        attention = partial(self_attention, weights["attention"], visible=frames, head=head)
        for part, affine in ((attention, weights["layer_norm"]), (feed, weights["final_layer_norm"])):
            x = x + part(norm(affine, x)) if norms_first else norm(affine, x + part(x))
        if adapter := weights.get("adapter_layer"):
            x += dense(adapter["linear_2"], jax.nn.relu(dense(adapter["linear_1"], norm(adapter["norm"], x))))
        return x

    return each_clip(one, batch, frames)
