"""Giving the decoder's frames a target voice: its mean and spread, and random changes to each piece."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gbvvc_jax.anonymize.vocoder import CEPSTRA, HIGHEST_PITCH, LOWEST_PITCH
from gbvvc_jax.support.numbers import Floats

# Levels are the first cepstrum, in nepers of power (4.3 dB) below the peak.
SPEECH, SILENCE, FADE = 5.5, 9.0, 1.5
PEAK = -5.5  # leaves room for the loudest vowels
SPREAD_SHARE = 0.85  # of the voice's spread, since a decoder leaves out the part that is noise
MOST_GAIN = 3.0  # a sustained vowel must not be blown up into the spread of speech


class Voice(NamedTuple):
    """The means and standard deviations that describe a voice."""

    pitch: float  # the mean of the log fundamental frequency (F0)
    pitch_spread: float
    mean: Floats  # [CEPSTRA + 1], of the vocoder's frames during speech
    spread: Floats


def voice_vector(f0: Floats, frames: Floats) -> Floats:
    """Measure a `Voice` from its `f0` in Hz and its vocoder `frames`, as a vector to compare or average."""
    speech, log_f0 = frames[_is_speech(frames)], np.log(f0[f0 > 0] if f0.any() else [LOWEST_PITCH])
    mean = speech.mean(0)
    mean[0] = PEAK - SPEECH / 2  # loudness is no part of a voice
    return np.concatenate([[log_f0.mean(), log_f0.std()], mean, speech.std(0) + 1e-6])


def split_vector(vector: Floats) -> Voice:
    """Return the `Voice` that a `vector` from `voice_vector` holds."""
    return Voice(vector[0], vector[1], *np.split(np.asarray(vector[2:]), 2))


def interpolate(rows: Floats, places: Floats) -> Floats:
    """Interpolate `rows` [rows, width] linearly at the fractional positions `places`."""
    return np.column_stack([np.interp(places, np.arange(len(rows)), column) for column in rows.T])


def _is_speech(frames: Floats) -> np.ndarray:
    return frames[:, 0] > np.percentile(frames[:, 0], 95) - SPEECH


def apply_voice(
    decoded: Floats, f0: Floats, voice: Voice, scatter: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Turn one piece's decoded frames into the vocoder's input, in the target voice.

    Every piece gets the voice's own mean and spread, and the same kind of silence. Random changes to timbre,
    melody and timing, which differ from piece to piece, then blur the remaining traces of the speaker.

    Args:
        decoded: The decoder's frames, with a last column for voicing.
        f0: Hz for each frame, already in the target's range, and 0 where unvoiced.
        voice: The target.
        scatter: Scales the random changes. At 0 there are none.
        random: The source of those changes.

    Returns:
        The F0 [frames] and the frames [frames, CEPSTRA + 1] for `vocoder.synthesize`.
    """
    frames: Floats = decoded[:, :-1] * voice.spread
    voiced = decoded[:, -1] > 0.5
    level, speech = frames[:, 0] - np.percentile(frames[:, 0], 95), _is_speech(frames)
    z = decoded[:, :-1] - decoded[speech, :-1].mean(0)
    z /= np.maximum(z[speech].std(0), 1 / MOST_GAIN)
    # Each sound gets its own fine structure, which carries much of a voice and little of the words.
    by_sound = np.tanh(z[:, :12] @ random.normal(size=(12, 24)) / 2) @ random.normal(size=(24, CEPSTRA)) / 4
    fineness = np.minimum(np.arange(CEPSTRA) / 20, 1) ** 1.5
    z[:, :CEPSTRA] += scatter * (0.6 * fineness * by_sound + 0.3 * random.normal(size=CEPSTRA))
    frames = voice.mean + SPREAD_SHARE * voice.spread * z
    audible = ((level + SILENCE) / FADE).clip(0, 1)
    frames[:, 1:] *= audible[:, None]
    frames[:, 0] = PEAK + np.where(audible > 0, level * np.exp(0.2 * scatter * random.normal()), -SILENCE - 1)

    log_f0 = _continuous_log_f0(f0, voice.pitch) - voice.pitch
    drift = np.interp(
        np.arange(len(f0)) / 40, np.arange(len(f0) // 40 + 2), random.normal(size=len(f0) // 40 + 2)
    )
    wander = scatter * (0.1 * random.normal() + 0.1 * drift)
    log_f0 = voice.pitch + log_f0 * np.exp(0.3 * scatter * random.normal()) + wander
    moved = interpolate(
        np.column_stack([frames, log_f0, voiced & (audible > 0)]), _retimed(speech, 0.15 * scatter, random)
    )
    return np.exp(moved[:, -2]).clip(LOWEST_PITCH, HIGHEST_PITCH) * (moved[:, -1] > 0.5), moved[:, :-2]


def _continuous_log_f0(f0: Floats, otherwise: float) -> Floats:
    """Return a log F0 for every frame, voiced or not, since the decoder decides which are voiced."""
    if not f0.any():
        return np.full(len(f0), otherwise)
    return ndimage.median_filter(np.interp(np.arange(len(f0)), np.flatnonzero(f0), np.log(f0[f0 > 0])), 7)


def _retimed(speech: np.ndarray, amount: float, random: np.random.Generator) -> Floats:
    """Return the position that each frame is taken from, for a new tempo and pauses in the same length."""
    count, spoken = len(speech), ndimage.maximum_filter1d(speech, 15)
    pauses = np.exp(4 * amount * random.normal(size=count))[np.cumsum(np.diff(spoken, prepend=False))]
    lengths = np.where(spoken, np.exp(amount * random.uniform(-1, 1)), pauses)
    if not spoken.all():
        lengths[~spoken] *= max(count - lengths[spoken].sum(), (~spoken).sum() / 4) / lengths[~spoken].sum()
    ends = np.cumsum(lengths)
    # Whole frames, since blending two blurs the consonants.
    return np.interp(np.linspace(ends[0], ends[-1], count), ends, np.arange(count)).round()
