"""The paper's 38 features: 19 descriptors as librosa defines them, from one spectrum, pooled by the second.

Arrays are [samples or bins, frames], so that every step runs along contiguous frames.
"""

from collections.abc import Iterable
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from gbvvc_jax.features.audio import RATE, Samples

HOP, FRAME, BINS = 160, 320, 161
FRAMES_PER_SECOND = RATE // HOP
BIN_HZ = RATE / FRAME
PITCH_BINS = 80  # below 4000 Hz
DESCRIPTORS = (*(f"MFCC{n}" for n in range(13)), "Energy", "ZCR", "Centroid", "Rolloff", "Flatness", "Pitch")
NAMES = tuple(f"{statistic} {name}" for statistic in ("Mean", "Std") for name in DESCRIPTORS)

# librosa.filters.mel(sr=16000, n_fft=320), saved because importing librosa takes seconds.
with np.load(Path(__file__).with_name("mel_filters.npz")) as _saved:
    MEL = _saved["mel"]
_DCT = np.cos(np.pi / 128 * np.outer(np.arange(13), np.arange(128) + 0.5)) / 8
_DCT[0] /= np.sqrt(2)
_DCT = (10 / np.log(10) * _DCT).astype(np.float32)  # also turns natural logarithms into dB
_FLOOR = np.float32(8 * np.log(10))  # 80 dB
_WINDOW = (np.sin(np.pi * np.arange(FRAME) / FRAME) ** 2).astype(np.float32)[:, None]


def rows(blocks: Iterable[Samples]) -> Samples:
    """[whole seconds, 38] of one recording. Every block but the last is a whole number of seconds."""
    log_mels, others, peak, before = [], [], -np.inf, None
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        padded = np.concatenate([block[HOP:0:-1] if before is None else before, block])
        if following is None:  # these last frames make no row, but may be the loudest
            padded = np.concatenate([padded, padded[-2 : -2 - HOP : -1]])
        hops = np.ascontiguousarray(padded[: len(padded) // HOP * HOP].reshape(-1, HOP).T)
        log_mel, other = _describe(hops, first=before is None)
        whole = len(block) // RATE * FRAMES_PER_SECOND
        log_mels.append(log_mel[:, :whole])
        others.append(_pool(other[:, :whole]))
        peak, before = max(peak, log_mel.max()), block[-HOP:]
    mfccs = [_pool(_DCT @ np.maximum(log_mel, peak - _FLOOR, out=log_mel)) for log_mel in log_mels]
    return np.concatenate([np.concatenate(mfccs), np.concatenate(others)], axis=2).reshape(-1, len(NAMES))


def _pool(frames: Samples) -> Samples:
    """[descriptors, frames] to [seconds, 2, descriptors]."""
    seconds = frames.reshape(len(frames), -1, FRAMES_PER_SECOND)
    return np.stack([seconds.mean(2), seconds.std(2)]).transpose(2, 0, 1)


def _describe(hops: Samples, first: bool) -> tuple[Samples, Samples]:
    magnitude = np.abs(np.fft.rfft(np.concatenate([hops[:, :-1], hops[:, 1:]]) * _WINDOW, axis=0))
    power = magnitude**2
    squares = np.einsum("sh,sh->h", hops, hops)
    energy = np.sqrt((squares[:-1] + squares[1:]) / FRAME)
    negative = hops < -1e-10
    if first:
        negative[:, 0] = negative[0, 1]
    inside = (negative[1:] != negative[:-1]).sum(0)
    zcr = (inside[:-1] + inside[1:] + (negative[-1, :-1] != negative[0, 1:])) / FRAME
    running = magnitude.cumsum(0)
    centroid = BIN_HZ * (np.arange(BINS, dtype=np.float32) @ magnitude) / np.maximum(running[-1], 1e-38)
    rolloff = BIN_HZ * (running < 0.95 * running[-1]).sum(0)
    floored = np.maximum(power, 1e-10)
    flatness = np.exp(np.log(floored).mean(0)) / floored.mean(0)
    low, mid, high = magnitude[: PITCH_BINS - 1], magnitude[1:PITCH_BINS], magnitude[2 : PITCH_BINS + 1]
    is_peak = (mid > low) & (mid >= high) & (mid > 0.1 * magnitude.max(0))
    slope = (high - low) / 2
    shift = slope / np.maximum(2 * mid - low - high, 1e-30) * is_peak
    best = ((mid + slope * shift / 2) * is_peak).argmax(0)
    pitch = BIN_HZ * (best + 1 + shift[best, np.arange(len(best))]) * is_peak.any(0)
    other = np.array([energy, zcr, centroid, rolloff, flatness, pitch], np.float32)
    return np.log(np.maximum(MEL @ power, 1e-10)), other
