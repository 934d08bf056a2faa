"""The McAdams baseline, which moves formants by raising the angles of linear prediction poles to a power."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.support.numbers import Floats

FRAME, HOP, ORDER = 320, 160, 20
ALPHAS = 0.5, 0.9  # the range from which that power is drawn
_WINDOW = np.sqrt(signal.get_window("hann", FRAME))  # its square adds up to 1


def mcadams(samples: Samples, alpha: float) -> Samples:
    """Return 16 kHz `samples` with their poles' angles raised to the power `alpha`, at a peak of 0.99."""
    padded = np.pad(samples.astype(float), (HOP, FRAME))
    frames = sliding_window_view(padded, FRAME)[::HOP] * _WINDOW
    predictors = burg(frames)
    companion = np.tile(np.eye(ORDER, k=-1), (len(frames), 1, 1))
    companion[:, 0] = -predictors[:, 1:]
    poles = np.linalg.eigvals(companion)
    angles = np.angle(poles)
    moved = np.where(poles.imag == 0, poles, abs(poles) * np.exp(1j * np.sign(angles) * abs(angles) ** alpha))
    output = np.zeros(len(padded))
    for start, frame, old, new in zip(range(0, len(padded), HOP), frames, predictors, moved, strict=False):
        output[start : start + FRAME] += signal.lfilter(old, np.poly(new).real, frame) * _WINDOW
    output = output[HOP : HOP + len(samples)]
    return (0.99 * output / max(abs(output).max(), 1e-20)).astype(np.float32)


def burg(frames: Floats) -> Floats:
    """Return the linear prediction coefficients of `frames` by Burg's method, [frames, ORDER + 1].

    It does what `librosa.lpc` does, which takes seconds to compile.
    """
    predictors = np.zeros((len(frames), ORDER + 1))
    predictors[:, 0] = 1
    forward, backward = frames[:, 1:], frames[:, :-1]
    for order in range(1, ORDER + 1):
        power = (forward**2 + backward**2).sum(1, keepdims=True)
        reflection = -2 * (forward * backward).sum(1, keepdims=True) / (power + 1e-300)
        predictors[:, : order + 1] += reflection * predictors[:, order::-1]
        forward, backward = (
            (forward + reflection * backward)[:, 1:],
            (backward + reflection * forward)[:, :-1],
        )
    return predictors
