"""Finding when each word of a transcript was said: Whisper's attention, within the stretches of sound."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage

from gbvvc_jax.anonymize.pieces import STEP, powers
from gbvvc_jax.audio.spectra import mel_power
from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.pretrained.whisper import Transcript

SHORTEST_PAUSE, SHORTEST_SOUND = 9, 3  # steps. A shorter silence may be the closure of a stop
BELOW_SPEECH, ABOVE_NOISE = 32, 8  # dB, where sound begins
FAINTEST_SOUND, FAINTEST_STRETCH = 26, 20  # dB below the speech, which a peak must reach
EARLY = 3  # steps by which Whisper attends to a word before it begins
HELD_WITHIN, LEAST_CHANGE = 12, 0.16  # dB of the peak, and a Hellinger distance. Sentences have 0.2 to 0.4
PERIODIC = 0.5  # the correlation of a voiced frame with itself, one period later
PERIODS = slice(RATE // 500, RATE // 60)  # samples


class Word(NamedTuple):
    """A word with its punctuation, and when it was said, in seconds."""

    text: str
    start: float
    end: float


def stretches(samples: Samples) -> list[range]:
    """Return the steps of 20 ms that lie between pauses. Steady sound, such as noise or a hum, has none."""
    level = 10 * np.log10(powers(np.append(np.float32(0), samples[1:] - 0.7 * samples[:-1])) + 1e-14)
    if len(level) < SHORTEST_SOUND:
        return []
    speech = np.sort(level)[-SHORTEST_SOUND:][0]
    noise = np.percentile(level, 5)

    def clear(is_sound: NDArray[np.bool_], faintest: float) -> list[range]:
        runs = (range(*pair) for pair in np.flatnonzero(np.diff(np.pad(is_sound, 1))).reshape(-1, 2).tolist())
        return [each for each in runs if level[each].max() > speech - faintest]

    # What is faint or brief is a breath or a click.
    is_loud = np.zeros(len(level) + 2 * SHORTEST_PAUSE, bool)
    for each in clear(level > max(speech - BELOW_SPEECH, noise + ABOVE_NOISE), FAINTEST_SOUND):
        is_loud[SHORTEST_PAUSE:][each] = True
    joined = ndimage.binary_closing(is_loud, np.ones(SHORTEST_PAUSE, bool))[SHORTEST_PAUSE:-SHORTEST_PAUSE]
    return [each for each in clear(joined, FAINTEST_STRETCH) if len(each) >= SHORTEST_SOUND]


def voiced_steps(samples: Samples, spoken: list[range]) -> int:
    """Count the steps of the `spoken` stretches in which the sound is periodic."""
    frames = sliding_window_view(np.pad(samples, (STEP // 2, 2 * STEP)), 2 * STEP)[::STEP]
    frames = frames[[step for each in spoken for step in each]]
    likeness = fft.irfft(np.abs(fft.rfft(frames - frames.mean(1, keepdims=True), 4 * STEP)) ** 2)
    return int((likeness[:, PERIODS].max(1) > PERIODIC * likeness[:, 0]).sum())


def is_held(samples: Samples) -> bool:
    """Tell whether the loud part of the sound is one vowel or tone for over a second."""
    power = mel_power(samples, 20) + np.float32(1e-20)
    loud = np.sqrt(power[power.sum(1) > power.sum(1).max() / 10 ** (HELD_WITHIN / 10)])
    shapes = np.sqrt(loud / loud.sum(1, keepdims=True))
    change = np.median(np.linalg.norm(shapes - np.median(shapes, 0, keepdims=True), axis=1))
    return bool(len(loud) > 100 and change < LEAST_CHANGE)


def timed_words(transcript: Transcript, spoken: list[range]) -> list[Word]:
    """Share the `spoken` stretches out among the words. No word lies across a pause."""
    word = np.cumsum([token.startswith(b" ") for token in transcript.tokens])
    texts = {
        number: b"".join(transcript.tokens[each] for each in own).decode(errors="ignore").strip()
        for number, own in groupby(range(len(word)), word.__getitem__)
    }
    # Punctuation is heard in the pauses, which are left out.
    is_said = np.array([any(chr(x).isalnum() or x > 127 for x in token) for token in transcript.tokens], bool)
    steps = np.array([step for each in spoken for step in each], int)
    if not is_said.any() or not len(steps):
        return []
    numbers, first = np.unique(word[is_said], return_index=True)
    starts = _starts(transcript.attention[is_said][:, np.maximum(steps - EARLY, 0)])
    bounds = np.append(starts[first], len(steps))
    ends = np.cumsum([*map(len, spoken)])
    stretch = np.searchsorted(ends, (bounds[:-1] + bounds[1:]) / 2).clip(max=len(spoken) - 1)
    words: list[Word] = []
    for place in np.unique(stretch).tolist():
        own, (start, stop) = np.flatnonzero(stretch == place), (spoken[place].start, spoken[place].stop)
        times = (np.array([start, *(bounds[own[1:]] - ends[place] + stop), stop]) * STEP / RATE).tolist()
        words += map(Word, (texts[each] for each in numbers[own]), times, times[1:])
    return words


def corresponding(places: NDArray[np.integer], one: Sequence[str], other: Sequence[str]) -> list[int]:
    """Return the places in the `other` sequence that correspond to these `places` in a similar `one`."""
    matches = SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    anchors = np.array([(0, 0), *((a + n, b + n) for a, b, size in matches for n in (0, size))])
    return np.interp(places, *anchors.T).round().astype(int).tolist()


def _starts(fit: Samples) -> NDArray[np.intp]:
    """Return each token's first frame on the best forward path through `fit` [tokens, frames]."""
    repeats = -(-len(fit) // fit.shape[1])  # every token needs a frame
    fit = ndimage.uniform_filter1d(fit, 3, axis=1).repeat(repeats, 1)
    best, moves = np.where(np.arange(len(fit)), -np.inf, fit[:, 0]), np.zeros(fit.shape, bool)
    for frame in range(1, fit.shape[1]):
        before = np.append(-np.inf, best[:-1])
        moves[:, frame] = before > best
        best = np.maximum(before, best) + fit[:, frame]
    starts, token = np.zeros(len(fit), np.intp), len(fit) - 1
    for frame in range(fit.shape[1] - 1, 0, -1):
        if moves[token, frame]:
            starts[token], token = frame // repeats, token - 1
    return starts
