"""Having a synthetic voice say words, at its own pace or at the times when they were first said."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from gbvvc_jax.anonymize.alignment import Word, corresponding
from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.pretrained.piper import BEGIN, END, HOP, Voice
from gbvvc_jax.support.numbers import Floats

FASTEST, SLOWEST = 0.55, 3.0  # a phrase's length, as a multiple of the voice's own
UNEVEN = 1.5  # the factor by which a word's pace may depart from its phrase's. More is an error of alignment
LONGEST_GAP = 0.25  # seconds of a pause that the voice makes itself. In a longer one it would mumble
LEVEL = 0.08  # root mean square
_PUNCTUATION = re.compile(r"""^["'“”‘’(\[¿¡-]+|["'“”‘’)\],.;:!?…-]+$""")  # noqa: RUF001


class _Phrase(NamedTuple):
    """Words with no pause between them."""

    words: Sequence[Word]
    signs: str  # their phonemes
    word: NDArray[np.intp]  # [signs], the position in `words` of each one's word
    mark: str  # the punctuation that ends it


def at_own_pace(voice: Voice, words: Sequence[Word]) -> Samples:
    """Say the `words` as the voice would read them. Their times play no part."""
    phrases = [*_phrases(voice, words, [_mark(each) != "" for each in words])]
    if not phrases:
        return np.zeros(round(LONGEST_GAP * RATE), np.float32)
    signs, _ = _joined(phrases)
    return _finished(voice, voice.say(signs, voice.durations(signs).astype(int)))


def in_time(voice: Voice, words: Sequence[Word], length: int) -> Samples:
    """Say the `words` at their times, within `length` samples at 16 kHz."""
    phrases = [*_phrases(voice, words, [a.end < b.start for a, b in pairwise(words)] + [True])]
    if not phrases:
        return np.zeros(length, np.float32)
    (signs, cuts), per_second = _joined(phrases), voice.rate / HOP
    frames = voice.durations(signs).astype(float)
    parts = np.split(frames, cuts)  # views: a gap, a phrase, a gap, and so on
    spans = _spans(phrases, [each.sum() / per_second for each in parts[1::2]], length / RATE) * per_second
    for phrase, own, seconds in zip(phrases, parts[1::2], np.diff(spans)[1::2], strict=True):
        _fit_words(phrase, own, seconds)
    pauses = np.diff(spans)[::2]
    for own, pause in zip(parts[::2], pauses, strict=True):
        own *= min(pause, LONGEST_GAP * per_second) / own.sum()
    ends = frames.cumsum().round().astype(int)
    sound = voice.say(signs, np.diff(ends, prepend=0).reshape(-1, 2))
    # Each phrase takes half of the gap on either side, and is then moved to its place.
    marks = np.concatenate([[0], ends[2 * cuts - 1], ends[-1:]]) * HOP
    middles = [0, *(marks[2:-2:2] + marks[3:-1:2]) // 2, len(sound)]
    placed = np.zeros(round(length * voice.rate / RATE) + 2 * HOP, np.float32)
    for (first, last), said, wanted in zip(pairwise(middles), marks[1::2], spans[1::2], strict=False):
        at = max(round(wanted * HOP) - (said - first), 0)
        room = placed[at : at + last - first]
        room += _faded(sound[first:last])[: len(room)]
    return np.pad(_finished(voice, placed), (0, length))[:length]


def _mark(word: Word) -> str:
    return next((sign for sign in word.text[-1:-4:-1] if sign in ",.;:!?"), "")


def _phrases(voice: Voice, words: Sequence[Word], ends_phrase: Sequence[bool]) -> Iterator[_Phrase]:
    """Pronounce each phrase whole, since words change each other, and then find each word in that."""
    ends = [number + 1 for number in range(len(words) - 1) if ends_phrase[number]]
    for first, last in pairwise([0, *ends, len(words)]):
        own = words[first:last]
        texts = [_PUNCTUATION.sub("", each.text) for each in own]
        if signs := voice.phonemes(" ".join(texts)):
            alone = [voice.phonemes(text) + " " for text in texts]
            starts = corresponding(np.cumsum([*map(len, alone)])[:-1], "".join(alone), signs)
            word = np.searchsorted(starts, np.arange(len(signs)), "right")
            yield _Phrase(own, signs, word, _mark(own[-1]) or ("." if last == len(words) else ","))


def _joined(phrases: Sequence[_Phrase]) -> tuple[str, NDArray[np.intp]]:
    """Return the signs of all `phrases`, and the positions at which each phrase begins and ends."""
    parts = [BEGIN, *(part for each in phrases for part in (each.signs, f"{each.mark} "))]
    parts[-1] = parts[-1].strip() + END
    return "".join(parts), np.cumsum([*map(len, parts)])[:-1]


def _spans(phrases: Sequence[_Phrase], natural: Sequence[float], seconds: float) -> Floats:
    """Return 0, each phrase's start and end, and `seconds`. A hurried phrase takes time from its pauses."""
    times = np.array(
        [0, *(x for each in phrases for x in (each.words[0].start, each.words[-1].end)), seconds]
    )
    pauses = np.diff(times)[::2]
    for number, own in enumerate(natural):
        start, end = times[2 * number + 1 : 2 * number + 3]
        lacking = max(FASTEST * own - (end - start), 0)
        start, end = start - min(lacking, pauses[number]) / 2, end + min(lacking, pauses[number + 1]) / 2
        times[2 * number + 1 : 2 * number + 3] = start, min(end, start + SLOWEST * own)
    return times


def _fit_words(phrase: _Phrase, frames: Floats, total: float) -> None:
    """Stretch the phrase's `frames` [signs, 2] in place, to its words' lengths and to their `total`."""
    natural = np.bincount(phrase.word, frames.sum(1), len(phrase.words))
    wanted = np.array([each.end - each.start for each in phrase.words]) + 1e-3
    pace = wanted / np.maximum(natural, 1) / (wanted.sum() / natural.sum())
    frames *= pace.clip(1 / UNEVEN, UNEVEN)[phrase.word, None]
    frames *= total / frames.sum()
    # A sign without a frame would go unsaid, so the longer ones give way.
    least = min(total / frames.size, 1)
    spare = np.maximum(frames - least, 1e-9)
    frames[:] = least + spare * (total - least * frames.size) / spare.sum()


def _faded(sound: Samples) -> Samples:
    edge = np.minimum(np.arange(len(sound)), np.arange(len(sound))[::-1])
    return sound * np.minimum(edge / HOP, 1, dtype=np.float32)


def _finished(voice: Voice, sound: Samples) -> Samples:
    """Resample to 16 kHz, at one level for every piece."""
    level = np.sqrt(np.square(sound).sum() / max(np.count_nonzero(sound), 1))
    gain = min(LEVEL / max(level, 1e-9), 0.95 / max(np.abs(sound).max(), 1e-9))
    return soxr.resample(sound * np.float32(gain), voice.rate, RATE)
