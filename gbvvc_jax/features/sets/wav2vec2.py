"""The mean of a pretrained recognizer's 768 features over each second."""

from collections.abc import Iterable
from threading import Lock

import numpy as np

from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.features.feature_set import FeatureSet
from gbvvc_jax.fields.anonymization import WAV2VEC2
from gbvvc_jax.pretrained.wav2vec2 import HOP, SPAN, WIDTH, load_recognizer

LAYER = 6  # the middle: later layers keep little but the words
NAMES = tuple(f"wav2vec2 {number}" for number in range(WIDTH))
_loading = Lock()


def rows(blocks: Iterable[Samples]) -> Samples:
    """Return [whole seconds, 768] for one recording. Each of its `blocks`, up to 16 s, is encoded alone."""
    with _loading:
        recognizer = load_recognizer(WAV2VEC2)
    found = [np.empty((0, WIDTH), np.float32)]
    for block in blocks:
        if seconds := len(block) // RATE:
            (frames,) = recognizer(np.pad(block, (SPAN - HOP) // 2), LAYER)
            found.append(frames[: seconds * RATE // HOP].reshape(seconds, -1, WIDTH).mean(1))
    return np.concatenate(found)


FEATURE_SET = FeatureSet(NAMES, rows)
