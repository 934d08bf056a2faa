"""From the decoder's frames to a voice's: what is evened out, and what is scattered at random."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gbvvc_jax.anonymize.vocoder import CEPSTRA, HIGHEST_PITCH, LOWEST_PITCH, Floats

# Levels are the first cepstrum, in nepers of power (4.3 dB) below the peak.
SPEECH, SILENCE, FADE = 5.5, 9.0, 1.5
PEAK = -5.5  # leaves room for the loudest vowels
LIVELINESS = 0.85  # of the voice's spread: a decoder leaves out the part that is noise
MOST_GAIN = 3.0  # a sustained vowel must not be blown up into the spread of speech


class Voice(NamedTuple):
    pitch: float  # mean and spread of log F0
    pitch_spread: float
    mean: Floats  # of the frames of speech
    spread: Floats


def voice_vector(f0: Floats, frames: Floats) -> Floats:
    """A `Voice` as a vector, which can be compared and averaged."""
    speech, notes = frames[_is_speech(frames)], np.log(f0[f0 > 0] if f0.any() else [LOWEST_PITCH])
    mean = speech.mean(0)
    mean[0] = PEAK - SPEECH / 2  # loudness is no part of a voice
    return np.concatenate([[notes.mean(), notes.std()], mean, speech.std(0) + 1e-6])


def split_vector(vector: Floats) -> Voice:
    return Voice(vector[0], vector[1], *np.split(np.asarray(vector[2:]), 2))


def at(rows: Floats, places: Floats) -> Floats:
    """Rows at fractional places."""
    return np.column_stack([np.interp(places, np.arange(len(rows)), column) for column in rows.T])


def _is_speech(frames: Floats) -> np.ndarray:
    return frames[:, 0] > np.percentile(frames[:, 0], 95) - SPEECH


def shaped(
    decoded: Floats, f0: Floats, voice: Voice, scatter: float, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """F0 and frames for the vocoder. Every piece gets the voice's own mean and spread, and one silence.

    What then remains of a speaker is blurred by draws that differ from piece to piece.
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
    frames = voice.mean + LIVELINESS * voice.spread * z
    audible = ((level + SILENCE) / FADE).clip(0, 1)
    frames[:, 1:] *= audible[:, None]
    frames[:, 0] = PEAK + np.where(audible > 0, level * np.exp(0.2 * scatter * random.normal()), -SILENCE - 1)

    notes = _unbroken(f0, voice.pitch) - voice.pitch
    drift = np.interp(
        np.arange(len(f0)) / 40, np.arange(len(f0) // 40 + 2), random.normal(size=len(f0) // 40 + 2)
    )
    wander = scatter * (0.1 * random.normal() + 0.1 * drift)
    notes = voice.pitch + notes * np.exp(0.3 * scatter * random.normal()) + wander
    moved = at(
        np.column_stack([frames, notes, voiced & (audible > 0)]), _retimed(speech, 0.15 * scatter, random)
    )
    return np.exp(moved[:, -2]).clip(LOWEST_PITCH, HIGHEST_PITCH) * (moved[:, -1] > 0.5), moved[:, :-2]


def _unbroken(f0: Floats, otherwise: float) -> Floats:
    """Log F0 of every frame, since the decoder says which are voiced."""
    if not f0.any():
        return np.full(len(f0), otherwise)
    return ndimage.median_filter(np.interp(np.arange(len(f0)), np.flatnonzero(f0), np.log(f0[f0 > 0])), 7)


def _retimed(speech: np.ndarray, amount: float, random: np.random.Generator) -> Floats:
    """The place that each frame is taken from: a new tempo and new pauses, within the same length."""
    count, spoken = len(speech), ndimage.maximum_filter1d(speech, 15)
    pauses = np.exp(4 * amount * random.normal(size=count))[np.cumsum(np.diff(spoken, prepend=False))]
    lengths = np.where(spoken, np.exp(amount * random.uniform(-1, 1)), pauses)
    if not spoken.all():
        lengths[~spoken] *= max(count - lengths[spoken].sum(), (~spoken).sum() / 4) / lengths[~spoken].sum()
    ends = np.cumsum(lengths)
    # Whole frames, since blending two blurs the consonants.
    return np.interp(np.linspace(ends[0], ends[-1], count), ends, np.arange(count)).round()
