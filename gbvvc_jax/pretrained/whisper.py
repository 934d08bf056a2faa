"""Whisper in JAX: greedy transcripts, to judge whether the words survive."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.errors import InputError
from gbvvc_jax.pretrained.layers import HEAD, Weights, attend, dense, heads, layers, norm
from gbvvc_jax.pretrained.weights import read_json, read_weights
from gbvvc_jax.pretrained.whisper_encoder import embedded, encoder_layer, feed_forward, log_mel

WINDOW = 30 * RATE
BATCH = 8  # clips decoded together, since a step's time goes into reading the weights
MOST_TOKENS = 224
TOKENS_PER_SECOND = 8  # twice a fast speaker's: it ends the loops into which Whisper can fall
OTHER_LANGUAGES = 4  # other languages take up to this many times the tokens of English
# The vocabulary spells each byte as a letter: itself if it is printable, or else the next from 256 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {byte: byte for byte in _PRINTABLE} | dict(enumerate(sorted({*range(256)} - {*_PRINTABLE}), 256))


class Whisper:
    """A Whisper speech recognizer, loaded from a folder or by its name on the hub."""

    def __init__(self, model: str) -> None:
        if read_json(model, "config.json").get("model_type") != "whisper":
            raise InputError(f"the model {model} is not Whisper")
        rules = read_json(model, "generation_config.json")
        known: dict[str, int] = rules["lang_to_id"] if rules.get("is_multilingual") else {"en": 0}
        self.languages = {name.strip("<|>"): token for name, token in known.items()}
        self._end, self._rules = rules["eos_token_id"], rules
        self._pieces = {
            token: text for text, token in read_json(model, "tokenizer.json")["model"]["vocab"].items()
        }
        weights = read_weights(model)["model"]
        self._encoder, self._decoder = weights["encoder"], weights["decoder"]

    def language_of(self, clips: Sequence[Samples]) -> str:
        """Return the code of the likeliest language for up to `BATCH` `clips` taken together."""
        if len(self.languages) == 1:
            return next(iter(self.languages))
        start = np.full(BATCH, self._rules["decoder_start_token_id"], np.int32)
        logits = np.array(_step(self._decoder, *self._begin(clips), start, 0)[0])[: len(clips)]
        shares = special.softmax(logits[:, [*self.languages.values()]], axis=1)
        return [*self.languages][shares.sum(0).argmax()]

    def _begin(self, clips: Sequence[Samples]) -> tuple[list, list]:
        """Return each clip's encoding for the decoder, and empty arrays for the decoder's keys and values."""
        encoded = [self._encode(clip) for clip in clips]
        shape = (BATCH, self._decoder["layer_norm"]["bias"].size // HEAD, MOST_TOKENS, HEAD)
        past = [(jnp.zeros(shape), jnp.zeros(shape)) for _ in self._decoder["layers"]]
        return encoded + encoded[-1:] * (BATCH - len(clips)), past

    def __call__(self, clips: Sequence[Samples], language: str) -> list[str]:
        """Transcribe up to `BATCH` `clips` in one of `languages`. Each is at most 30 s long, at 16 kHz."""
        rules, (encoded, past) = self._rules, self._begin(clips)
        task = [token, rules["task_to_id"]["transcribe"]] if (token := self.languages[language]) else []
        prompt = [rules["decoder_start_token_id"], *task, rules["no_timestamps_token_id"]]
        rate = TOKENS_PER_SECOND * (1 if language == "en" else OTHER_LANGUAGES)
        limits = np.array([len(prompt) + 8 + rate * len(clip) // RATE for clip in clips])
        tokens = np.full((BATCH, MOST_TOKENS), self._end, np.int32)
        tokens[:, : len(prompt)] = prompt
        for at in range(1, MOST_TOKENS):
            logits, past = _step(self._decoder, encoded, past, tokens[:, at - 1], at - 1)
            if at < len(prompt):
                continue
            scores = np.array(logits)[: len(clips)]
            scores[:, self._rules["suppress_tokens"]] = scores[:, self._end + 1 :] = -np.inf
            if at == len(prompt):
                scores[:, self._rules["begin_suppress_tokens"]] = -np.inf
            going = (tokens[: len(clips), at - 1] != self._end) & (at < limits)
            tokens[: len(clips), at] = np.where(going, scores.argmax(1), self._end)
            if (tokens[:, at] == self._end).all():
                break
        return [self._text(row[row < self._end].tolist()) for row in tokens[: len(clips)]]

    def _text(self, tokens: list[int]) -> str:
        letters = "".join(self._pieces[token] for token in tokens)
        return bytes(_BYTES[ord(letter)] for letter in letters).decode(errors="replace").strip()

    def _encode(self, clip: Samples) -> list[tuple[Array, Array]]:
        """Encode a clip into the keys and values that each layer of the decoder attends to."""
        bands = log_mel(self._encoder, np.pad(clip, (0, WINDOW - len(clip))))
        x = _embedded(self._encoder, bands, len(bands))
        for layer in layers(self._encoder["layers"]):
            x = _encoder_layer(layer, x)
        return _cross_attention_inputs(self._encoder["layer_norm"], self._decoder["layers"], x)


_embedded, _encoder_layer = jax.jit(embedded), jax.jit(encoder_layer)


@jax.jit
def _cross_attention_inputs(affine: Weights, decoder_layers: Weights, x: Array) -> list[tuple[Array, Array]]:
    x = norm(affine, x)
    across = [layer["encoder_attn"] for layer in layers(decoder_layers)]
    return [(heads(each["k_proj"], x), heads(each["v_proj"], x)) for each in across]


@jax.jit(donate_argnums=2)
def _step(decoder: Weights, encoded: list, past: list, tokens: Array, at: Array) -> tuple[Array, list]:
    """Return the next token's logits for each clip, and the keys and values so far."""
    vocabulary = decoder["embed_tokens"]["weight"]
    x = vocabulary[:, tokens].T + decoder["embed_positions"]["weight"][None, :, at]
    present = []
    for depth, (layer, (keys, values)) in enumerate(zip(layers(decoder["layers"]), past, strict=True)):
        own, across = layer["self_attn"], layer["encoder_attn"]
        normed = norm(layer["self_attn_layer_norm"], x)
        query, key, value = (heads(own[f"{part}_proj"], normed).swapaxes(0, 1) for part in "qkv")
        present.append((keys.at[:, :, at].set(key), values.at[:, :, at].set(value)))
        mixed = jax.vmap(attend, (0, 0, 0, None))(query[:, :, None], *present[-1], at + 1)
        x += dense(own["out_proj"], mixed[:, 0])
        query = heads(across["q_proj"], norm(layer["encoder_attn_layer_norm"], x))
        mixed = jnp.concatenate([attend(query[:, n, None], *clip[depth]) for n, clip in enumerate(encoded)])
        x = feed_forward(layer, x + dense(across["out_proj"], mixed))
    return norm(decoder["layer_norm"], x) @ vocabulary, present
