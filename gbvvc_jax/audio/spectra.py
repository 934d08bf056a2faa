"""Mel spectrograms, which are the input of Whisper and of the attacker's speaker verifier."""

from functools import cache

import librosa
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from gbvvc_jax.audio.waveform import RATE, Samples

FRAME, HOP = 400, 160


@cache
def _filters(bands: int) -> Samples:
    return librosa.filters.mel(sr=RATE, n_fft=FRAME, n_mels=bands).T


def mel_power(samples: Samples, bands: int) -> Samples:
    """Return the mel power [frames, `bands`] of 16 kHz `samples`, in centred 25 ms frames every 10 ms."""
    frames = sliding_window_view(np.pad(samples, FRAME // 2, "reflect"), FRAME)[::HOP]
    spectrum = fft.rfft(frames * np.hanning(FRAME + 1)[:-1].astype(np.float32))
    return (spectrum.real**2 + spectrum.imag**2) @ _filters(bands)
