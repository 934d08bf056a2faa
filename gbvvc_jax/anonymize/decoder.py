"""Content features, through a bottleneck, to the vocoder's frames: ridge regression on the target's audio.

A few minutes of one voice teach a linear map more than they teach a network, and in seconds.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from gbvvc_jax.anonymize import vocoder
from gbvvc_jax.anonymize.selection import clustering
from gbvvc_jax.anonymize.voice_frames import at, split_vector
from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.pretrained.wav2vec2 import HOP, SPAN, Recognizer
from gbvvc_jax.privacy.metrics import Floats

Arrays = dict[str, np.ndarray]

SHALLOW, DEEP = (2, 4), 8  # layers: early ones know how a sound was made, late ones which sound it is
WIDTHS = {"residual": 384, "none": 384, "vq": 256, "laplace": 64}  # principal axes of the deep layer
CONTEXT = (-1, 0, 1)
RIDGE = 0.05
# Frames are alike if their first cepstra are. The reach is a squared distance.
LIKENESS_CEPSTRA, REACH = 10, 3.0


class Content(NamedTuple):
    """Every 20 ms, without the piece's mean, which is voice and channel."""

    shallow: Samples
    deep: Samples


class Example(NamedTuple):
    voice: int
    f0: Floats
    frames: Floats
    contents: list[tuple[Content, float]]  # of the audio itself and of disturbed copies, with their speeds


def content_of(recognizer: Recognizer, samples: Samples) -> Content:
    """Frame n is centred between the vocoder's frames 2n and 2n + 1."""
    padded = np.pad(samples, ((SPAN - vocoder.HOP) // 2, vocoder.HOP // 2))
    *shallow, deep = (layer - layer.mean(0) for layer in recognizer(padded, *SHALLOW, DEEP))
    return Content(np.hstack(shallow), deep)


def fit(examples: Sequence[Example], vectors: Floats, recipe: Mapping[str, Any]) -> Arrays:
    """One decoder for all voices, each in deviations from its own mean."""

    def wanted(example: Example, content: Content, speed: float) -> Floats:
        voice = split_vector(vectors[example.voice])
        frames = np.column_stack([(example.frames - voice.mean) / voice.spread, example.f0 > 0])
        return at(frames, np.arange(2 * len(content.deep)) * speed).reshape(len(content.deep), -1)

    pairs = [(content, wanted(each, content, speed)) for each in examples for content, speed in each.contents]
    deep = np.vstack([content.deep for content, _ in pairs])
    axes = np.linalg.eigh(deep.T @ deep)[1][:, ::-1][:, : WIDTHS[recipe["bottleneck"]]]
    arrays = {"axes": np.ascontiguousarray(axes)}
    if recipe["bottleneck"] == "vq":
        codes = clustering().KMeans(recipe["codes"], max_iter=20, random_state=0)
        with threadpool_limits(1, "openmp"):  # or its sums come in any order
            codes.fit(deep @ axes)
        arrays["codes"] = codes.cluster_centers_
    random = np.random.default_rng(0)
    arrays["deep"] = _ridge([(_passed(arrays, x.deep, recipe, random), y) for x, y in pairs])
    if recipe["bottleneck"] == "residual":
        arrays["shallow"] = _ridge([(e.contents[0][0].shallow, wanted(e, *e.contents[0])) for e in examples])
    return arrays


def _ridge(pairs: Sequence[tuple[Samples, Floats]]) -> Samples:
    """[inputs + 1, outputs]; the last row is the intercept."""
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
    x = deep @ arrays["axes"]
    if recipe["bottleneck"] == "vq":
        codes = arrays["codes"]
        return codes[((codes**2).sum(1) - 2 * x @ codes.T).argmin(1)]
    if recipe["bottleneck"] == "laplace":  # two rows of unit L1 norm are at most 2 apart
        return _unit_l1(_unit_l1(x) + random.laplace(0, 2 / recipe["epsilon"], x.shape))
    return x


def _unit_l1(x: Floats) -> Floats:
    return x / np.maximum(abs(x).sum(1, keepdims=True), 1e-12)


def _passed(arrays: Arrays, deep: Samples, recipe: Mapping[str, Any], random: np.random.Generator) -> Any:
    x = bottleneck(arrays, deep, recipe, random)
    return np.hstack([x.take(np.arange(len(x)) + offset, axis=0, mode="clip") for offset in CONTEXT])


def decode(
    arrays: Arrays, content: Content, recipe: Mapping[str, Any], random: np.random.Generator
) -> Floats:
    """The vocoder's frames in deviations from a voice's mean, with a last column for voicing."""

    def mapped(name: str, x: Samples) -> Floats:
        return (
            (x @ arrays[name][:-1] + arrays[name][-1]).reshape(len(x) * HOP // vocoder.HOP, -1).astype(float)
        )

    sounds = mapped("deep", _passed(arrays, content.deep, recipe, random))
    if "shallow" not in arrays:
        return sounds
    # The shallow layers are far easier to understand, and give the speaker away by how she shifts each
    # sound. So what they add is kept only as far as it differs among frames of like sound.
    residual = mapped("shallow", content.shallow) - sounds
    where = sounds[:, :LIKENESS_CEPSTRA] * np.sqrt(
        split_vector(arrays["vectors"][0]).spread[:LIKENESS_CEPSTRA]
    )
    likeness = np.exp(-cdist(where, where, "sqeuclidean") / REACH)
    residual[:, :-1] -= likeness @ residual[:, :-1] / likeness.sum(1, keepdims=True)
    return sounds + residual
