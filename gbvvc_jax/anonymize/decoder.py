"""The decoder, which maps content features through a bottleneck to the vocoder's frames.

It is a ridge regression on the target's audio. From a few minutes of one voice, a linear map learns more
than a network does, and in seconds.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from gbvvc_jax.anonymize import vocoder
from gbvvc_jax.anonymize.selection import clustering
from gbvvc_jax.anonymize.voice_frames import interpolate, split_vector
from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.pretrained.wav2vec2 import HOP, SPAN, Recognizer
from gbvvc_jax.support.numbers import Floats

Arrays = dict[str, np.ndarray]

SHALLOW, DEEP = (2, 4), 8  # wav2vec2's layers: early ones encode how a sound was made, late ones which it is
WIDTHS = {"residual": 384, "none": 384, "vq": 256, "laplace": 64}  # principal axes of the deep layer
CONTEXT = (-1, 0, 1)  # the neighbouring frames that the regression also takes in
RIDGE = 0.05
# Frames are alike if their first cepstra are. The bandwidth is a squared distance.
LIKENESS_CEPSTRA, LIKENESS_BANDWIDTH = 10, 3.0


class Content(NamedTuple):
    """The wav2vec2 features of a piece, one row for every 20 ms.

    The piece's mean is subtracted, since it carries the voice and the channel.
    """

    shallow: Samples  # the layers `SHALLOW`, side by side
    deep: Samples  # the layer `DEEP`


class Example(NamedTuple):
    """One piece of the target's audio, analysed for training the decoder."""

    voice: int  # position in the pool of target voices
    f0: Floats  # [frames], in Hz
    frames: Floats  # the vocoder's, [frames, CEPSTRA + 1]
    contents: list[tuple[Content, float]]  # of the audio itself and of disturbed copies, with their speeds


def content_of(recognizer: Recognizer, samples: Samples) -> Content:
    """Return the content features that `recognizer` gives for `samples` at 16 kHz.

    Row n is centred between the vocoder's frames 2n and 2n + 1.
    """
    padded = np.pad(samples, ((SPAN - vocoder.HOP) // 2, vocoder.HOP // 2))
    *shallow, deep = (layer - layer.mean(0) for layer in recognizer(padded, *SHALLOW, DEEP))
    return Content(np.hstack(shallow), deep)


def fit(examples: Sequence[Example], vectors: Floats, recipe: Mapping[str, Any]) -> Arrays:
    """Fit one decoder for all target voices, each measured in deviations from its own mean.

    Args:
        examples: The analysed pieces of the target's audio.
        vectors: Each voice's `voice_vector`, [voices, width].
        recipe: The settings `bottleneck`, `codes` and `epsilon`.

    Returns:
        By name, the principal `axes`, the weights for the `deep` layer and, if the bottleneck needs them,
        its `codes` or the weights for the `shallow` layers.
    """

    def wanted(example: Example, content: Content, speed: float) -> Floats:
        voice = split_vector(vectors[example.voice])
        frames = np.column_stack([(example.frames - voice.mean) / voice.spread, example.f0 > 0])
        return interpolate(frames, np.arange(2 * len(content.deep)) * speed).reshape(len(content.deep), -1)

    pairs = [(content, wanted(each, content, speed)) for each in examples for content, speed in each.contents]
    deep = np.vstack([content.deep for content, _ in pairs])
    axes = np.linalg.eigh(deep.T @ deep)[1][:, ::-1][:, : WIDTHS[recipe["bottleneck"]]]
    arrays = {"axes": np.ascontiguousarray(axes)}
    if recipe["bottleneck"] == "vq":
        codes = clustering().KMeans(recipe["codes"], max_iter=20, random_state=0)
        with threadpool_limits(1, "openmp"):  # threads would add up in any order, and change the result
            codes.fit(deep @ axes)
        arrays["codes"] = codes.cluster_centers_
    random = np.random.default_rng(0)
    arrays["deep"] = _ridge([(_regression_inputs(arrays, x.deep, recipe, random), y) for x, y in pairs])
    if recipe["bottleneck"] == "residual":
        arrays["shallow"] = _ridge([(e.contents[0][0].shallow, wanted(e, *e.contents[0])) for e in examples])
    return arrays


def _ridge(pairs: Sequence[tuple[Samples, Floats]]) -> Samples:
    """Fit a ridge regression, and return its weights [inputs + 1, outputs]. The last row is the intercept."""
    x, y = (np.vstack(side, dtype=np.float32) for side in zip(*pairs, strict=True))
    x -= (mean := x.mean(0))
    gram = (x.T @ x).astype(float)
    weights = linalg.solve(
        gram + RIDGE * np.trace(gram) / len(gram) * np.eye(len(gram)), x.T @ y, assume_a="pos"
    )
    return np.vstack([weights, y.mean(0) - mean @ weights], dtype=np.float32)


def bottleneck(
    arrays: Arrays, deep: Samples, recipe: Mapping[str, Any], random: np.random.Generator
) -> Floats:
    """Project the deep features onto their principal axes, then quantize them or add noise if asked to.

    Args:
        arrays: The decoder, from `fit`.
        deep: The deep layer's features, [frames, width].
        recipe: The settings that the decoder was fitted with.
        random: The source of Laplace noise.

    Returns:
        The features that the regression takes in, [frames, axes].
    """
    x = deep @ arrays["axes"]
    if recipe["bottleneck"] == "vq":
        codes = arrays["codes"]
        return codes[((codes**2).sum(1) - 2 * x @ codes.T).argmin(1)]
    if recipe["bottleneck"] == "laplace":  # two rows of unit L1 norm are at most 2 apart
        return _unit_l1(_unit_l1(x) + random.laplace(0, 2 / recipe["epsilon"], x.shape))
    return x


def _unit_l1(x: Floats) -> Floats:
    return x / np.maximum(abs(x).sum(1, keepdims=True), 1e-12)


def _regression_inputs(
    arrays: Arrays, deep: Samples, recipe: Mapping[str, Any], random: np.random.Generator
) -> Any:
    x = bottleneck(arrays, deep, recipe, random)
    return np.hstack([x.take(np.arange(len(x)) + offset, axis=0, mode="clip") for offset in CONTEXT])


def decode(
    arrays: Arrays, content: Content, recipe: Mapping[str, Any], random: np.random.Generator
) -> Floats:
    """Predict the vocoder's frames from content features.

    Args:
        arrays: The decoder from `fit`, and the voices' `vectors`.
        content: The features of one piece.
        recipe: The settings that the decoder was fitted with.
        random: The source of Laplace noise.

    Returns:
        A frame for every 10 ms, in deviations from a voice's mean, with a last column for voicing.
    """

    def mapped(name: str, x: Samples) -> Floats:
        return (
            (x @ arrays[name][:-1] + arrays[name][-1]).reshape(len(x) * HOP // vocoder.HOP, -1).astype(float)
        )

    sounds = mapped("deep", _regression_inputs(arrays, content.deep, recipe, random))
    if "shallow" not in arrays:
        return sounds
    # The shallow layers make speech far more intelligible, but reveal how the speaker shifts each sound.
    # So what they add is kept only as far as it differs among frames of a similar sound.
    residual = mapped("shallow", content.shallow) - sounds
    where = sounds[:, :LIKENESS_CEPSTRA] * np.sqrt(
        split_vector(arrays["vectors"][0]).spread[:LIKENESS_CEPSTRA]
    )
    likeness = np.exp(-cdist(where, where, "sqeuclidean") / LIKENESS_BANDWIDTH)
    residual[:, :-1] -= likeness @ residual[:, :-1] / likeness.sum(1, keepdims=True)
    return sounds + residual
