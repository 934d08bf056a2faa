"""Whisper in JAX: greedy transcripts, and where in the audio each token was heard."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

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

HOP, FRAMES = RATE // 50, 1500  # samples in a frame, and frames in the 30 s that it was trained on
TRIMMED, AFTER = 128, 50  # frames: a trimmed clip has a multiple of the first, and ends in so much silence
SILENCE = -0.7  # in the encoder's input, at a usual level. The loudest band lies 2 above it
BATCH = 8  # clips decoded together, since a step's time goes into reading the weights
MOST_TOKENS, LONGEST_TOKEN = 224, 24  # in a clip, and bytes in one
TOKENS_PER_SECOND = 8  # twice a fast speaker's: it ends the loops into which Whisper can fall
OTHER_LANGUAGES = 4  # other languages take up to this many times the tokens of English
# The vocabulary spells each byte as a letter: itself if it is printable, or else the next from 256 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {byte: byte for byte in _PRINTABLE} | dict(enumerate(sorted({*range(256)} - {*_PRINTABLE}), 256))

Encoded = list[tuple[Array, Array]]  # the keys and values that each layer of the decoder attends to


class Transcript(NamedTuple):
    """What Whisper heard in one clip."""

    tokens: list[bytes]  # together they are the text, in UTF-8
    attention: Samples  # [tokens, frames of 20 ms], high where a token was heard
    no_speech: float  # its probability that nobody speaks
    confidence: float  # the mean log probability of the tokens

    @property
    def text(self) -> str:
        """The words, with their punctuation."""
        return b"".join(self.tokens).decode(errors="replace").strip()


class Whisper:
    """A Whisper speech recognizer.

    Args:
        model: A folder, or a name on the hub.
        trims: Whether to encode only a clip's own length, with encoded silence for the rest of the 30 s.
            That is several times as fast on sentences, and no longer exactly the published model.
    """

    def __init__(self, model: str, trims: bool = False) -> None:
        if read_json(model, "config.json").get("model_type") != "whisper":
            raise InputError(f"the model {model} is not Whisper")
        rules = read_json(model, "generation_config.json")
        known: dict[str, int] = rules["lang_to_id"] if rules.get("is_multilingual") else {"en": 0}
        self.languages = {name.strip("<|>"): token for name, token in known.items()}
        self.can_align = bool(rules.get("alignment_heads"))
        self._end, self._rules = rules["eos_token_id"], rules
        self._pieces = {
            token: text for text, token in read_json(model, "tokenizer.json")["model"]["vocab"].items()
        }
        weights = read_weights(model)["model"]
        self._encoder, self._decoder = weights["encoder"], weights["decoder"]
        bands = self._encoder["conv1"]["weight"].shape[1]
        self._silence = self._encoded(np.full((2 * FRAMES, bands), SILENCE, np.float32)) if trims else None

    def language_of(self, clips: Sequence[Samples]) -> str:
        """Return the code of the likeliest language for up to `BATCH` `clips` taken together."""
        return [*self.languages][self.language_shares(clips).sum(0).argmax()]

    def language_shares(self, clips: Sequence[Samples]) -> Samples:
        """Return the probability of each of `languages` for up to `BATCH` `clips`, [clips, languages]."""
        if len(self.languages) == 1:
            return np.ones((len(clips), 1), np.float32)
        start = np.full(BATCH, self._rules["decoder_start_token_id"], np.int32)
        logits = np.array(_step(self._decoder, *self._begin(clips), start, 0)[0])[: len(clips)]
        return special.softmax(logits[:, [*self.languages.values()]], axis=1)

    def _begin(self, clips: Sequence[Samples]) -> tuple[list, list]:
        """Return each clip's encoding for the decoder, and empty arrays for the decoder's keys and values."""
        encoded = [self._encode(clip) for clip in clips]
        shape = (BATCH, self._decoder["layer_norm"]["bias"].size // HEAD, MOST_TOKENS, HEAD)
        past = [(jnp.zeros(shape), jnp.zeros(shape)) for _ in self._decoder["layers"]]
        return encoded + encoded[-1:] * (BATCH - len(clips)), past

    def __call__(self, clips: Sequence[Samples], language: str) -> list[str]:
        """Transcribe up to `BATCH` `clips` in one of `languages`. Each is at most 30 s long, at 16 kHz."""
        return [each.text for each in self.transcripts(clips, language)]

    def transcripts(
        self, clips: Sequence[Samples], language: str, texts: Sequence[str | None] = ()
    ) -> list[Transcript]:
        """Do what calling it does, and say more. A clip that has one of `texts` is only aligned with that."""
        rules, (encoded, past), count = self._rules, self._begin(clips), len(clips)
        task = [token, rules["task_to_id"]["transcribe"]] if (token := self.languages[language]) else []
        prompt = [rules["decoder_start_token_id"], *task, rules["no_timestamps_token_id"]]
        rate = TOKENS_PER_SECOND * (1 if language == "en" else OTHER_LANGUAGES)
        limits = np.array([len(prompt) + 8 + rate * len(clip) // RATE for clip in clips])
        tokens, is_given = np.full((BATCH, MOST_TOKENS), self._end, np.int32), np.zeros(count, bool)
        tokens[:, : len(prompt)] = prompt
        for number, text in enumerate(texts):
            if text is not None:
                own, is_given[number] = self._tokens_of(text, MOST_TOKENS - len(prompt)), True
                tokens[number, len(prompt) : len(prompt) + len(own)] = own
        queries, chances = [], []
        for at in range(1, MOST_TOKENS):
            logits, past, asked = _step(self._decoder, encoded, past, tokens[:, at - 1], at - 1)
            scores = np.array(logits)[:count]
            if at == 1:  # the token for no speech comes just before that for no timestamps
                no_speech = special.softmax(scores, axis=1)[:, rules["no_timestamps_token_id"] - 1]
            if at < len(prompt):
                continue
            scores[:, rules["suppress_tokens"]] = scores[:, self._end + 1 :] = -np.inf
            if at == len(prompt):
                scores[:, rules["begin_suppress_tokens"]] = -np.inf
            going = (tokens[:count, at - 1] != self._end) & (at < limits)
            likeliest = np.where(going, scores.argmax(1), self._end)
            tokens[:count, at] = np.where(is_given, tokens[:count, at], likeliest)
            queries.append(np.asarray(asked))
            chances.append(-np.log(np.exp(scores - scores.max(1, keepdims=True)).sum(1)))
            if (tokens[:, at] == self._end).all():
                break
        found, steps = [], np.stack(queries)  # [steps, layers, heads, clips, HEAD]
        for number, clip in enumerate(clips):
            said = [each for each in tokens[number, len(prompt) :].tolist() if each != self._end]
            attention = self._attention(steps[: len(said), :, :, number], encoded[number], len(clip) // HOP)
            confidence = float(np.mean([each[number] for each in chances[: len(said) + 1]]))
            found.append(
                Transcript([*map(self._bytes_of, said)], attention, float(no_speech[number]), confidence)
            )
        return found

    def _attention(self, queries: Samples, encoded: Encoded, frames: int) -> Samples:
        """Sum the heads that Whisper's authors found to follow the audio, [tokens, frames]."""
        chosen, total = self._rules.get("alignment_heads", ()), np.zeros((len(queries), frames), np.float32)
        for layer, head in chosen if total.size else ():
            keys = np.asarray(encoded[layer][0])[head, :frames]
            shares = special.softmax(queries[:, layer, head] @ keys.T * HEAD**-0.5, axis=1)
            total += (shares - shares.mean(0, keepdims=True)) / (shares.std(0, keepdims=True) + 1e-9)
        return total

    def _bytes_of(self, token: int) -> bytes:
        return bytes(_BYTES[ord(letter)] for letter in self._pieces[token])

    @cached_property
    def _vocabulary(self) -> dict[bytes, int]:
        return {self._bytes_of(token): token for token in range(self._end)}

    def _tokens_of(self, text: str, most: int) -> list[int]:
        """Spell a `text` with the longest tokens that fit, which is near enough to align it."""
        left, tokens = f" {text}".encode() * bool(text), []
        while left:
            size = next(
                n for n in range(min(len(left), LONGEST_TOKEN), 0, -1) if left[:n] in self._vocabulary
            )
            tokens.append(self._vocabulary[left[:size]])
            left = left[size:]
        if len(tokens) > most:
            raise InputError(f"this text is too long for its audio: {text[:40]!r}...")
        return tokens

    def _encode(self, clip: Samples) -> Encoded:
        if self._silence is None:
            return self._encoded(log_mel(self._encoder, np.pad(clip, (0, FRAMES * HOP - len(clip)))))
        frames = min(-(-(len(clip) // HOP + AFTER) // TRIMMED) * TRIMMED, FRAMES)
        bands = log_mel(self._encoder, np.pad(clip, (0, frames * HOP - len(clip))))
        return _completed(self._encoded(bands + np.float32(SILENCE + 2) - bands.max()), self._silence)

    def _encoded(self, bands: Samples) -> Encoded:
        x = _embedded(self._encoder, bands, len(bands))
        for layer in layers(self._encoder["layers"]):
            x = _encoder_layer(layer, x)
        return _cross_attention_inputs(self._encoder["layer_norm"], self._decoder["layers"], x)


_embedded, _encoder_layer = jax.jit(embedded), jax.jit(encoder_layer)


@jax.jit
def _cross_attention_inputs(affine: Weights, decoder_layers: Weights, x: Array) -> Encoded:
    x = norm(affine, x)
    across = [layer["encoder_attn"] for layer in layers(decoder_layers)]
    return [(heads(each["k_proj"], x), heads(each["v_proj"], x)) for each in across]


@jax.jit
def _completed(clip: Encoded, silence: Encoded) -> Encoded:
    return jax.tree.map(lambda own, rest: rest.at[:, : own.shape[1]].set(own), clip, silence)


@jax.jit(donate_argnums=2)
def _step(decoder: Weights, encoded: list, past: list, tokens: Array, at: Array) -> tuple[Array, list, Array]:
    """Return each clip's next logits, the keys and values so far, and the queries to the audio."""
    vocabulary = decoder["embed_tokens"]["weight"]
    x = vocabulary[:, tokens].T + decoder["embed_positions"]["weight"][None, :, at]
    present, queries = [], []
    for depth, (layer, (keys, values)) in enumerate(zip(layers(decoder["layers"]), past, strict=True)):
        own, across = layer["self_attn"], layer["encoder_attn"]
        normed = norm(layer["self_attn_layer_norm"], x)
        query, key, value = (heads(own[f"{part}_proj"], normed).swapaxes(0, 1) for part in "qkv")
        present.append((keys.at[:, :, at].set(key), values.at[:, :, at].set(value)))
        mixed = jax.vmap(attend, (0, 0, 0, None))(query[:, :, None], *present[-1], at + 1)
        x += dense(own["out_proj"], mixed[:, 0])
        query = heads(across["q_proj"], norm(layer["encoder_attn_layer_norm"], x))
        queries.append(query)
        mixed = jnp.concatenate([attend(query[:, n, None], *clip[depth]) for n, clip in enumerate(encoded)])
        x = feed_forward(layer, x + dense(across["out_proj"], mixed))
    return norm(decoder["layer_norm"], x) @ vocabulary, present, jnp.stack(queries)
