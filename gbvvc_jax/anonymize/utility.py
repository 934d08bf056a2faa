"""Measures of what conversion kept: word errors, and the correlation of pitch."""

import re
import unicodedata

import numpy as np
from scipy import fft

from gbvvc_jax.support.numbers import Floats

PITCH_RANGE = 75, 500  # Hz
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han.
_UNSPACED = (
    r"\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)


def words(text: str) -> list[str]:
    """Split `text` into words, without case or punctuation. Numerals and contractions are not spelt out.

    In a script without spaces, each character counts as a word, as is usual in speech recognition.
    """
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    # Many scripts write vowels as marks, which Python's \w leaves out.
    marks = "".join(sorted({c for c in plain if unicodedata.category(c).startswith("M")}))
    mark = f"[{marks}]*" if marks else ""
    spaced = rf"(?:[^\W_{_UNSPACED}]{mark})+"
    return re.findall(rf"(?=\w)[{_UNSPACED}]{mark}|{spaced}(?:'{spaced})*", plain)


def word_errors(reference: str, transcript: str) -> tuple[int, int]:
    """Compare the transcript `transcript` with the `reference` text.

    Returns:
        The fewest substitutions, deletions and insertions that turn one into the other, and the number of
        words in the reference.
    """
    said, found = words(reference), np.array(words(transcript), str)
    costs = steps = np.arange(len(found) + 1)
    for count, word in enumerate(said, 1):
        costs = np.append(count, np.minimum(costs[1:] + 1, costs[:-1] + (found != word)))
        costs = np.minimum.accumulate(costs - steps) + steps
    return int(costs[-1]), len(said)


def pitch_correlation(clear: Floats, converted: Floats, voiced_only: bool = False) -> float:
    """Correlate two pitch tracks at their best time shift, as the VoicePrivacy challenge does.

    Args:
        clear: The original's pitch in Hz for each frame, and 0 where it is unvoiced.
        converted: The same after conversion. Its length may differ.
        voiced_only: Whether to count only frames that are voiced in both. The challenge also counts the
            zeros of unvoiced frames, which inflates the correlation.

    Returns:
        Pearson's correlation, or 0 where that is undefined.
    """
    length = max(len(clear), len(converted))
    places = np.linspace(0, 1, length)
    tracks = (np.interp(places, np.linspace(0, 1, len(f0)), f0) for f0 in (clear, converted))
    a, b = (np.where((f0 >= PITCH_RANGE[0]) & (f0 <= PITCH_RANGE[1]), f0, 0) for f0 in tracks)
    b = np.roll(b, fft.irfft(fft.rfft(a) * fft.rfft(b).conj(), length).argmax())
    if voiced_only:
        a, b = a[a * b > 0], b[a * b > 0]
    return float(np.corrcoef(a, b)[0, 1]) if len(a) > 2 and np.ptp(a) and np.ptp(b) else 0.0
