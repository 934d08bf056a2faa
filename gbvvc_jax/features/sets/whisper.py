"""The mean and the deviation over time of the hidden states of Whisper's encoder."""

from typing import Any

import numpy as np

from gbvvc_jax.features.encoders import encoder_set
from gbvvc_jax.features.feature_set import FeatureSet
from gbvvc_jax.fields.data import FeatureSettings
from gbvvc_jax.pretrained.whisper_encoder import WhisperEncoder

LEVEL = 0.05  # Whisper does not normalize its input. This is usual for speech: 26 dB below full scale


def _feature_set(settings: FeatureSettings) -> FeatureSet:
    statistics: dict[str, Any] = {"mean": np.mean, "deviation": np.std}
    return encoder_set(
        "whisper", WhisperEncoder, settings.whisper, settings.whisper_layers, statistics, LEVEL
    )


FEATURE_SET = _feature_set
