"""The paper's 38 features: 19 descriptors as librosa defines them, from one spectrum, pooled by the second.

Arrays are [samples or bins, frames], so that every step runs along contiguous frames.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import scipy.fft

from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.corpus.names import DESCRIPTORS, PAPER_FEATURES
from gbvvc_jax.features.feature_set import FeatureSet

HOP, FRAME, BINS = 160, 320, 161
FRAMES_PER_SECOND = RATE // HOP
BIN_HZ = RATE / FRAME
GROUPS, GROUP = 23, 7  # whose product is BINS
PITCH_BINS = 80  # below 4000 Hz

# librosa's filter bank, saved because importing librosa takes seconds.
_BAND, _BIN, _WEIGHT = np.loadtxt(Path(__file__).with_name("mel_filters.txt"), unpack=True)
MEL = np.zeros((128, BINS), np.float32)
MEL[_BAND.astype(int), _BIN.astype(int)] = _WEIGHT
# Each band touches a few bins, so eight small products do the work of the whole one.
_MEL_PIECES = [
    (bands, slice(bins[0], bins[-1] + 1))
    for bands in (slice(start, start + 16) for start in range(0, len(MEL), 16))
    for bins in [np.flatnonzero(MEL[bands].any(0))]
]
# The DCT of natural logarithms, scaled to that of decibels.
_DCT = (10 / np.log(10) * scipy.fft.dct(np.eye(len(MEL)), norm="ortho", axis=0)[:13]).astype(np.float32)
_WINDOW = (np.sin(np.pi * np.arange(FRAME) / FRAME) ** 2).astype(np.float32)[:, None]
_HERTZ = BIN_HZ * np.arange(BINS, dtype=np.float32)
_RUNNING = np.tri(GROUPS, dtype=np.float32)


def rows(blocks: Iterable[Samples]) -> Samples:
    """Return the features [whole seconds, 38] of one recording's `blocks`, as `FeatureSet` describes."""
    mels, others, peak, before = [], [], 0.0, None
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        mel, other = _describe(_hops(before, block, last=following is None), [0] * (before is None))
        whole = len(block) // RATE * FRAMES_PER_SECOND
        mels.append(mel[:, :whole])
        others.append(other[:, :whole])
        peak, before = max(peak, float(mel.max())), block[-HOP:]
    floor = _floor(peak)
    return np.concatenate([_pool(_mfcc(mel, floor), other) for mel, other in zip(mels, others, strict=True)])


def rows_of_each(sounds: Sequence[Samples]) -> list[Samples]:
    """Return the `rows` of several `sounds` of one block each. On short ones, this saves much overhead."""
    hops = [_hops(None, sound, last=True) for sound in sounds]
    *starts, _ = np.cumsum([0, *(own.shape[1] for own in hops)]).tolist()
    # The frame that spans two recordings is left out.
    mel, other = _describe(np.concatenate(hops, axis=1), starts)
    wholes = []
    for start, own, sound in zip(starts, hops, sounds, strict=True):
        bands = mel[:, start : start + own.shape[1] - 1]
        bands.clip(_floor(float(bands.max())), np.inf, out=bands)
        wholes.append(np.arange(start, start + len(sound) // RATE * FRAMES_PER_SECOND))
    pooled = _pool(np.concatenate([_mfcc(mel, _floor(0)), other]).take(np.concatenate(wholes), axis=1))
    return np.split(pooled, np.cumsum([len(sound) // RATE for sound in sounds[:-1]], dtype=int))


def _floor(peak: float) -> float:
    return max(1e-8 * peak, 1e-10)  # 80 dB below the whole recording's peak


def _hops(before: Samples | None, block: Samples, last: bool) -> Samples:
    """Return [HOP, hops]: the hop before the block, then its own. The recording's ends are reflected."""
    start = block[HOP:0:-1] if before is None else before
    count = len(block) // HOP
    hops = np.empty((HOP, 1 + count + last), np.float32)
    hops[:, 0], inner, own = start, hops[:, 1 : 1 + count], block[: count * HOP].reshape(count, HOP)
    for first in range(0, count, 200):  # transposing in pieces keeps them in the CPU's cache
        inner[:, first : first + 200] = own[first : first + 200].T
    if last:  # this frame makes no row, but may be the loudest
        mirrored = np.concatenate([start, block[-HOP - 1 :]])[-2::-1]
        hops[:, -1] = np.concatenate([block[count * HOP :], mirrored])[:HOP]
    return hops


def _pool(*descriptors: Samples) -> Samples:
    seconds = np.concatenate(descriptors).reshape(len(DESCRIPTORS), -1, FRAMES_PER_SECOND)
    mean = seconds.mean(2)
    seconds -= mean[:, :, None]
    return np.concatenate([mean, np.sqrt(np.vecdot(seconds, seconds) / FRAMES_PER_SECOND)]).T


def _describe(hops: Samples, starts: list[int]) -> tuple[Samples, Samples]:
    """Return the mel power and the six other descriptors of each frame, which is two neighbouring hops.

    Recordings begin at the hops `starts`.
    """
    frames = np.empty((FRAME, hops.shape[1] - 1), np.float32)
    np.multiply(hops[:, :-1], _WINDOW[:HOP], out=frames[:HOP])
    np.multiply(hops[:, 1:], _WINDOW[HOP:], out=frames[HOP:])
    magnitude = np.abs(scipy.fft.rfft(frames, axis=0))
    power = np.square(magnitude, out=frames[:BINS])
    mel = np.empty((len(MEL), frames.shape[1]), np.float32)
    for bands, bins in _MEL_PIECES:
        np.matmul(MEL[bands, bins], power[bins], out=mel[bands])
    spectral = *_centroid_and_rolloff(magnitude), _flatness(magnitude), _pitch(magnitude)
    return mel, np.array([_energy(hops), _crossing_rate(hops, starts), *spectral], np.float32)


def _mfcc(mel: Samples, floor: float) -> Samples:
    return _DCT @ np.log(mel.clip(floor, np.inf, out=mel), out=mel)


def _energy(hops: Samples) -> Samples:
    squares = np.einsum("sh,sh->h", hops, hops)
    return np.sqrt((squares[:-1] + squares[1:]) / FRAME)


def _crossing_rate(hops: Samples, starts: list[int]) -> Samples:
    negative = hops < -1e-10
    for start in starts:  # this descriptor repeats the edge where the others reflect it
        negative[:, start] = negative[0, start + 1]
    inside = (negative[1:] ^ negative[:-1]).view(np.uint8).sum(0, np.uint8).astype(np.float32)
    crossings: Samples = inside[:-1] + inside[1:] + (negative[-1, :-1] ^ negative[0, 1:])
    return crossings / np.float32(FRAME)


def _centroid_and_rolloff(magnitude: Samples) -> tuple[Samples, Samples]:
    """Return each frame's spectral centroid and 95% rolloff, in Hz.

    A running sum over all bins is slow, so this finds the rolloff's group of bins, then its place in it.
    """
    groups, frame = magnitude.reshape(GROUPS, GROUP, -1), np.arange(magnitude.shape[1])
    running = _RUNNING @ groups.sum(1)
    target = 0.95 * running[-1]
    group = (running < target).sum(0, np.uint8).astype(np.intp)
    target -= running[group - 1, frame] * (group > 0)
    place = (_RUNNING[: GROUP - 1, :GROUP] @ groups[group, :, frame].T < target).sum(0, np.uint8)
    return _HERTZ @ magnitude / np.maximum(running[-1], 1e-37), _HERTZ[GROUP * group + place]


def _flatness(magnitude: Samples) -> Samples:
    floored = magnitude.clip(1e-5, np.inf)
    # One logarithm serves seven bins, whose product stays within float32.
    logs = np.log(floored.reshape(GROUP, GROUPS, -1).prod(0)).sum(0)
    return np.exp(logs * (2 / BINS)) * BINS / np.einsum("bf,bf->f", floored, floored)


def _pitch(magnitude: Samples) -> Samples:
    """Return the frequency of each frame's highest spectral peak, after parabolic interpolation."""
    count = magnitude.shape[1]
    rising = magnitude[1 : PITCH_BINS + 1] > magnitude[:PITCH_BINS]
    peaks = magnitude[1:PITCH_BINS] * (rising[:-1] > rising[1:])
    # Interpolation raises a peak by at most an eighth, which leaves few candidates.
    candidates = np.flatnonzero(peaks > np.maximum(0.88 * peaks.max(0), 0.1 * magnitude.max(0)))
    below, frame = np.divmod(candidates, count)
    low, middle, high = magnitude.take(candidates + count * np.arange(3)[:, None])
    shift = (high - low) / ((middle - low) + (middle - high)) / 2
    height = middle + (high - low) * shift / 4
    highest, pitch = np.zeros((2, count), np.float32)
    np.maximum.at(highest, frame, height)
    wins = np.flatnonzero(height == highest[frame])[::-1]  # the lowest bin is written last, and breaks a tie
    pitch[frame[wins]] = BIN_HZ * (below + 1 + shift)[wins]
    return pitch


FEATURE_SET = FeatureSet(PAPER_FEATURES, rows, rows_of_each)
