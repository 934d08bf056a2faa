"""Whisper's encoder in JAX: speech in any language to a vector for every 20 ms."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from gbvvc_jax.audio.spectra import mel_power
from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.errors import InputError
from gbvvc_jax.pretrained.batches import each_clip, in_batches
from gbvvc_jax.pretrained.layers import HEAD, Weights, convolve, dense, gelu, layers, norm, self_attention
from gbvvc_jax.pretrained.weights import digest_of, is_within, read_json, read_weights


class WhisperEncoder:
    """The encoder of a Whisper model of any size. It takes clips as they are, not padded to 30 s.

    Args:
        model: A folder, or a name on the hub.
        depth: How many of its transformer layers to load.

    Attributes:
        width: The width of its hidden states.
        depth: How many transformer layers the whole encoder has.
        digest: That of the weights that were loaded.
    """

    def __init__(self, model: str, depth: int) -> None:
        config = read_json(model, "config.json")
        if config.get("model_type") != "whisper":
            raise InputError(f"the model {model} is not Whisper")
        self.width: int = config["d_model"]
        self.depth: int = config["encoder_layers"]
        self._head = self.width // config["encoder_attention_heads"]
        weights = read_weights(
            model, lambda name: name.removeprefix("model.").startswith("encoder.") and is_within(name, depth)
        )
        self._encoder = weights.get("model", weights)["encoder"]
        self.digest = digest_of(self._encoder)
        self._layers = layers(self._encoder.pop("layers", {}))

    def states(self, clips: Sequence[Samples], depths: Sequence[int]) -> list[list[Samples]]:
        """Encode speech, no deeper than is asked.

        Args:
            clips: Mono audio at 16 kHz, each of at most 28 s.
            depths: The numbers of transformer layers after which to take the hidden states.

        Returns:
            For each clip and depth, [frames, width].
        """

        def encode(batch: Samples, steps: NDArray[np.int32]) -> list[Array]:
            states = [_embedded(self._encoder, batch, steps)]
            for layer in self._layers[: max(depths)]:
                states.append(_layer(self._head, layer, states[-1], (steps + 1) // 2))
            if max(depths) == self.depth:
                states[-1] = jax.vmap(partial(norm, self._encoder["layer_norm"]))(states[-1])
            return [states[depth] for depth in depths]

        return in_batches(encode, [log_mel(self._encoder, clip) for clip in clips], stride=2)


def log_mel(encoder: Weights, samples: Samples) -> Samples:
    """Return the input [steps, bands] that this `encoder` takes for `samples` at 16 kHz."""
    bands = np.log10(np.maximum(mel_power(samples, encoder["conv1"]["weight"].shape[1])[:-1], 1e-10))
    return (np.maximum(bands, bands.max() - 8) + 4) / 4


def embedded(encoder: Weights, x: Array, steps: Array | int) -> Array:
    """Turn `x` [steps, bands], of which the first `steps` are real, into the first layer's input."""
    for stride in (1, 2):
        layer, real = encoder[f"conv{stride}"], jnp.where(jnp.arange(len(x))[:, None] < steps, x, 0)
        x = gelu(convolve(layer["weight"], jnp.pad(real, ((1, 1), (0, 0))), stride) + layer["bias"][None])
    return x + encoder["embed_positions"]["weight"][:, : len(x)].T


def feed_forward(layer: Weights, x: Array) -> Array:
    """Apply the second half of an encoder's or a decoder's `layer` to `x` [time, width]."""
    return x + dense(layer["fc2"], gelu(dense(layer["fc1"], norm(layer["final_layer_norm"], x))))


def encoder_layer(layer: Weights, x: Array, frames: Array | None = None, head: int = HEAD) -> Array:
    """Apply one of the encoder's layers to `x` [time, width], of which the first `frames` are real."""
    normed = norm(layer["self_attn_layer_norm"], x)
    return feed_forward(layer, x + self_attention(layer["self_attn"], normed, frames, head))


@jax.jit
def _embedded(encoder: Weights, batch: Array, steps: Array) -> Array:
    return each_clip(partial(embedded, encoder), batch, steps)


@jax.jit(static_argnums=0)
def _layer(head: int, layer: Weights, batch: Array, frames: Array) -> Array:
    return each_clip(partial(encoder_layer, layer, head=head), batch, frames)
