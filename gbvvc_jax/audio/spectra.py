"""Mel spectrograms, which are the input of Whisper and of the attacker's speaker verifier."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from gbvvc_jax.audio.waveform import RATE, Samples

FRAME, HOP = 400, 160


@cache
def _filters(bands: int) -> Samples:
    """Return Slaney's mel filters [bins, bands], as librosa has them. Importing its own takes seconds."""
    per_mel = np.log(6.4) / 27  # the scale is linear up to 15 mel, which is 1 kHz, and logarithmic above
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / per_mel, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(per_mel * (mels - 15)))
    triangles = [
        np.interp(fft.rfftfreq(FRAME, 1 / RATE), edges[n : n + 3], [0, 2 / (edges[n + 2] - edges[n]), 0])
        for n in range(bands)
    ]
    return np.array(triangles, np.float32).T


def mel_power(samples: Samples, bands: int) -> Samples:
    """Return the mel power [frames, `bands`] of 16 kHz `samples`, in centred 25 ms frames every 10 ms."""
    frames = sliding_window_view(np.pad(samples, FRAME // 2, "reflect"), FRAME)[::HOP]
    spectrum = fft.rfft(frames * np.hanning(FRAME + 1)[:-1].astype(np.float32))
    return (spectrum.real**2 + spectrum.imag**2) @ _filters(bands)
