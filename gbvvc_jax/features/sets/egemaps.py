"""The 88 functionals of eGeMAPS v02, through the optional openSMILE."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.feature_set import FeatureSet

# openSMILE takes 16-bit samples, so z-scored audio goes in at 26 dB below full scale.
LEVEL = 0.05

try:
    import opensmile
except ImportError as error:
    raise InputError(
        "features.set=egemaps needs openSMILE, whose licence allows no commercial use: "
        "install gbvvc-jax[opensmile], with pip install '.[opensmile]' in a clone"
    ) from error


def _extractor() -> Any:
    return opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)


NAMES = tuple(_extractor().feature_names)


def describe(clips: Iterable[Samples]) -> Samples:
    """Return the functionals [clips, 88] of z-scored `clips`."""
    smile = _extractor()
    return np.array(
        [smile(np.clip(LEVEL * clip, -1, 1 - 2**-15), RATE).ravel() for clip in clips], np.float32
    )


def rows(blocks: Iterable[Samples]) -> Samples:
    """Return the functionals [whole seconds, 88] of one recording's `blocks`, as `FeatureSet` describes."""
    return describe(block[at : at + RATE] for block in blocks for at in range(0, len(block) - RATE + 1, RATE))


FEATURE_SET = FeatureSet(NAMES, rows, describe=describe)
