"""Syllables and pauses from contours of level and voicing, after de Jong and Wempe (2009)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import find_peaks

Contour = NDArray[np.float64]  # [frames]
Mask = NDArray[np.bool_]  # [frames]

STEP = 0.01  # seconds from one frame to the next
SILENCE = 25  # dB below the loudest speech
ABOVE_NOISE = (
    4  # dB above the quietest frames, up to which a frame without voice is taken for background noise
)
BELOW_SPEECH = 10  # dB below the loudest speech, above which nothing is
HUM = (60, 100, 120)  # Hz; the F0s that the mains have within the range of voices
DIP = 2  # dB on both sides of a syllable's nucleus
SHORTEST_PAUSE = 0.3  # seconds; the closure of a stop is shorter
SHORTEST_SOUND = 0.08  # seconds; a click is shorter
SHORTEST_SPEECH = 1.0  # seconds; a rate over less would tell the length of one word
FEWEST_SYLLABLES = 3
FEWEST_VOICED = 5  # frames; noise has a few by chance
# A held vowel is voiced for this share of its time, and its level usually changes by less over 0.1 s.
VOWEL_VOICING, VOWEL_CHANGE = 0.9, 3.0  # the second is in dB


class Timing(NamedTuple):
    """How fast somebody speaks, and how they pause. All are NaN unless there is running speech."""

    speech_rate: float = np.nan  # syllables a second, with the pauses
    articulation_rate: float = np.nan  # and without them
    pause_rate: float = np.nan  # pauses a minute
    pause_length: float = np.nan  # their mean in seconds, or NaN if there is none
    pause_share: float = np.nan  # percent of the time


def find_sound(level: Contour, f0: Contour) -> Mask:
    """Tell which frames stand out from the background.

    Args:
        level: Each frame's intensity in dB.
        f0: Each frame's F0 in Hz, or 0 if it has none.

    Returns:
        Whether each frame is neither silence nor the room's noise or hum.
    """
    # The voice sets the level, since a knock may be louder.
    loudest = np.quantile(level[f0 > 0] if (f0 > 0).sum() >= FEWEST_VOICED else level, 0.99)
    # With the fixed threshold alone, a noisy room would fill every pause.
    noise = min(np.quantile(level, 0.05) + ABOVE_NOISE, loudest - BELOW_SPEECH)
    may_be_noise = (f0 == 0) | np.any([np.abs(f0 - hertz) < 1.5 for hertz in HUM], 0)
    return (level > loudest - SILENCE) & ~(may_be_noise & (level <= noise))


def find_speech(audible: Mask, voiced: Mask) -> Mask:
    """Tell speech from pauses, and from the silence before and after it.

    Args:
        audible: What `find_sound` gave.
        voiced: Whether each frame has an F0.

    Returns:
        Whether each frame is speech. A gap that is too short for a pause counts as speech.
    """
    sounds = [own for own in _stretches(audible) if own.stop - own.start >= round(SHORTEST_SOUND / STEP)]
    speech = np.zeros(len(audible), bool)
    for own in sounds:
        speech[own] = True
    for gap in _stretches(~speech):
        is_inside = gap.start > 0 and gap.stop < len(speech)
        speech[gap] = is_inside and gap.stop - gap.start < round(SHORTEST_PAUSE / STEP)
    if (speech & voiced).any():  # what stands alone without voicing is then a breath or a knock
        for own in _stretches(speech):
            speech[own] = voiced[own].any()
    return speech


def is_running_speech(level: Contour, voiced: Mask, speech: Mask) -> bool:
    """Tell whether a rate can be given. A held vowel has none: its tremor would count as syllables.

    Args:
        level: Each frame's intensity in dB.
        voiced: Whether each frame has an F0.
        speech: What `find_speech` gave.
    """
    frames, lag = np.flatnonzero(speech), round(0.1 / STEP)
    if len(frames) <= lag or frames[-1] + 1 - frames[0] < round(SHORTEST_SPEECH / STEP):
        return False
    change = np.median(np.abs(level[frames[lag:]] - level[frames[:-lag]]))
    return bool(voiced[frames].mean() < VOWEL_VOICING or change > VOWEL_CHANGE)


def timing(level: Contour, voiced: Mask, speech: Mask) -> Timing:
    """Count the syllables and the pauses between the first frame of speech and the last.

    Args:
        level: Each frame's intensity in dB.
        voiced: Whether each frame has an F0.
        speech: What `find_speech` gave.

    Returns:
        The rates, or NaN if there are too few syllables.
    """
    peaks = find_peaks(np.pad(level, 1, constant_values=level.min()), prominence=DIP)[0] - 1
    syllables = int((voiced & speech)[peaks].sum())
    if syllables < FEWEST_SYLLABLES:
        return Timing()
    first, last = np.flatnonzero(speech)[[0, -1]]
    seconds = STEP * (last + 1 - first)
    pauses = [STEP * (own.stop - own.start) for own in _stretches(~speech[first : last + 1])]
    return Timing(
        speech_rate=syllables / seconds,
        articulation_rate=syllables / (seconds - sum(pauses)),
        pause_rate=60 * len(pauses) / seconds,
        pause_length=sum(pauses) / len(pauses) if pauses else np.nan,
        pause_share=100 * sum(pauses) / seconds,
    )


def _stretches(mask: Mask) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
