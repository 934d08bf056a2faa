"""The mean over time of wav2vec2's hidden states. Their deviation would add more noise than signal."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.features.encoders import encoder_set
from gbvvc_jax.features.feature_set import FeatureSet
from gbvvc_jax.fields.data import WAV2VEC2, FeatureSettings
from gbvvc_jax.pretrained.wav2vec2 import HOP, SPAN, Recognizer

LAYER = 6


def _feature_set(settings: FeatureSettings) -> FeatureSet:
    model, layers = settings.wav2vec2, settings.wav2vec2_layers
    if (settings.rows, model, layers) != ("seconds", WAV2VEC2, str(LAYER)):
        return encoder_set("wav2vec2", Recognizer, model, layers, {"mean": np.mean})
    # Stores and models of the first release hold these rows, under these names.
    recognizer = Recognizer(model, LAYER)
    names = tuple(f"wav2vec2 {unit}" for unit in range(recognizer.width))
    return FeatureSet(names, partial(_seconds_in_context, recognizer))


def _seconds_in_context(recognizer: Recognizer, blocks: Iterable[Samples]) -> Samples:
    """Return [whole seconds, width] for one recording. Each of its `blocks`, up to 16 s, is encoded whole."""
    found = [np.empty((0, recognizer.width), np.float32)]
    for block in blocks:
        if seconds := len(block) // RATE:
            (frames,) = recognizer(np.pad(block, (SPAN - HOP) // 2), LAYER)
            found.append(frames[: seconds * RATE // HOP].reshape(seconds, -1, recognizer.width).mean(1))
    return np.concatenate(found)


FEATURE_SET = _feature_set
