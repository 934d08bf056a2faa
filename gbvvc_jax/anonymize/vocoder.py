"""The WORLD vocoder: from 16 kHz speech to pitch, cepstra and aperiodicity every 10 ms, and back."""

import numpy as np

from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.pretrained.hub import import_optional
from gbvvc_jax.support.numbers import Floats

HOP = 160
CEPSTRA = 40  # a frame is these, then one band of aperiodicity
LOWEST_PITCH, HIGHEST_PITCH = 60.0, 600.0
_PERIOD, _FFT = 1000 * HOP / RATE, 1024


def pitch(samples: Samples) -> Floats:
    """Return the pitch of `samples` in Hz, at samples 0, HOP, 2 HOP and so on. It is 0 where unvoiced."""
    world, x = import_optional("pyworld"), samples.astype(np.float64)
    rough, times = world.dio(
        x, RATE, LOWEST_PITCH, HIGHEST_PITCH, frame_period=_PERIOD, speed=4, allowed_range=0.2
    )
    return world.stonemask(x, rough, times, RATE)


def analyse(samples: Samples, f0: Floats) -> Floats:
    """Return the cepstra and aperiodicity of `samples`, given their pitch `f0`, as [frames, CEPSTRA + 1]."""
    world, x, times = import_optional("pyworld"), samples.astype(np.float64), np.arange(len(f0)) * HOP / RATE
    floor = 1e-6 * x.var() + 1e-14  # digital silence would otherwise outweigh all speech
    envelope = world.cheaptrick(x, f0, times, RATE, fft_size=_FFT) + floor
    noise = world.d4c(x, f0, times, RATE, threshold=0.0, fft_size=_FFT)
    return np.hstack(
        [world.code_spectral_envelope(envelope, RATE, CEPSTRA), world.code_aperiodicity(noise, RATE)]
    )


def synthesize(f0: Floats, frames: Floats) -> Samples:
    """Return speech with the pitch `f0` and the `frames` that `analyse` gives: HOP samples for each frame."""
    world = import_optional("pyworld")
    cepstra = np.ascontiguousarray(frames[:, :CEPSTRA], np.float64)
    noise = np.minimum(frames[:, CEPSTRA:], -1.0, dtype=np.float64)  # WORLD takes 0 dB for unvoiced
    envelope = world.decode_spectral_envelope(cepstra, RATE, _FFT // 2)
    aperiodicity = world.decode_aperiodicity(noise, RATE, _FFT // 2)
    return world.synthesize(f0, envelope, aperiodicity, RATE, _PERIOD).astype(np.float32)
