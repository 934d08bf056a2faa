"""Finding the same recording under two subjects, even if it was compressed, trimmed, resampled or quieter.

Each loud moment of a recording gets a mark: its time, and a binary signature of the spectra around it.
Sorting the signatures brings similar ones together in about linear time. That only gives candidate pairs. A
pair is a copy if its waveforms are coherent over half of the shorter recording, which two people's never are.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from gbvvc_jax.audio import waveform
from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.corpus.types import Recording
from gbvvc_jax.errors import InputError

LOW_RATE = RATE // 4  # every codec keeps what lies below 2 kHz
TICK = 16  # samples at that rate: 4 ms
# A mark is the loudest moment within this many ticks. A full block has marks to spare: FAR_APART.
APART, FAR_APART = 64, 96
QUIETEST = 0.01  # of a block's highest energy
FRAME, FRAMES, BINS = 256, 6, slice(8, 89)  # 0.38 s, from 125 to 1,400 Hz
BITS = 256
MOST_DIFFERENT, LOOSELY_DIFFERENT = 52, 64  # differing bits, for signatures to suggest a pair or support it
FEWEST_VOTES = 10  # two marks give a vote for each bit by which they are closer than MOST_DIFFERENT
MOST_PAIRS = 3  # candidate pairs that are tried for one recording
WINDOW, SEARCH = 0.6, 0.25  # seconds that are compared, and by which they may be displaced
MOST_WINDOWS, MOST_COMPARED = 6, 50  # of one recording: stretches of its waveform, and marks
SPLICED_SHARE = 0.7  # of the marks, which must match if pauses were cut out
COHERENT = 0.33  # the least coherence at which two windows match

MARK = np.dtype([("time", np.float32), ("bits", np.uint64, BITS // 64)])
Marks = NDArray[np.void]

_FOURS, _ONES = np.eye(8, dtype=np.float32).repeat(4, axis=0), np.ones(TICK, np.float32)
_SMOOTHING = np.hanning(33).astype(np.float32)
_TAPER = np.hanning(FRAME).astype(np.float32)[None, None]
# RandomState's draws never change, and stores keep signatures.
_SIGNS = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), (1, FRAMES * 80))


class Marked(NamedTuple):
    """A recording with its length in seconds and its marks, ready to be compared with others."""

    recording: Recording
    seconds: float
    marks: Marks


class Marker:
    """Computes the marks of recordings, several blocks at a time, since overhead dominates on one block."""

    def __init__(self) -> None:
        self._waiting: list[tuple[int, Samples, float]] = []
        self._found: dict[int, list[Marks]] = defaultdict(list)

    def add(self, recording: int, block: Samples, start: float) -> None:
        """Queue audio for marking.

        Args:
            recording: Any number that identifies the recording.
            block: Mono samples at 16 kHz.
            start: Where the block begins in its recording, in seconds.
        """
        if len(block) // (4 * TICK) > len(_SMOOTHING):
            self._waiting.append((recording, block, start))
        if sum(len(block) for _, block, _ in self._waiting) >= 4 * waveform.BLOCK:
            self._mark_waiting()

    def marks(self, recording: int) -> Marks:
        """Return the marks of all the blocks that were added for this `recording`."""
        self._mark_waiting()
        found = self._found[recording]
        return found[0] if len(found) == 1 else np.concatenate([np.empty(0, MARK), *found])

    @np.errstate(all="ignore")  # samples that are not finite are refused later
    def _mark_waiting(self) -> None:
        if self._waiting:
            recordings, blocks, starts = zip(*self._waiting, strict=True)
            for recording, marks in zip(recordings, _marks_of(blocks, starts), strict=True):
                self._found[recording].append(marks)
            self._waiting.clear()


def _marks_of(blocks: Sequence[Samples], starts: Sequence[float]) -> list[Marks]:
    """Return each block's marks. The blocks are joined into one signal, with gaps that keep them apart."""
    lengths = np.array([len(block) for block in blocks])
    ticks = lengths // (4 * TICK)
    firsts = np.cumsum(ticks + FAR_APART) - ticks
    low = np.zeros((firsts[-1] + ticks[-1] + FAR_APART) * TICK, np.float32)
    for block, first, count in zip(blocks, TICK * firsts, TICK * ticks, strict=True):
        summed = (block[: 4 * count].reshape(-1, 32) @ _FOURS).ravel()
        np.subtract(summed[1:], summed[:-1], out=low[first + 1 : first + count])  # no rumble or offset
    energy = np.convolve(np.square(low.reshape(-1, TICK)) @ _ONES, _SMOOTHING, "same")
    peaks = np.flatnonzero((energy[1:-1] > energy[:-2]) & (energy[1:-1] >= energy[2:])) + 1
    borders = firsts - FAR_APART // 2
    source = np.searchsorted(borders, peaks) - 1
    is_loud = energy[peaks] > QUIETEST * np.maximum.reduceat(energy, borders)[source]
    peaks, source = peaks[is_loud], source[is_loud]
    apart = np.where(lengths == waveform.BLOCK, FAR_APART, APART)[source]
    neighbours = np.searchsorted(peaks, np.column_stack([peaks - apart + 1, peaks + apart]).ravel())
    is_loudest = energy[peaks] == np.maximum.reduceat(np.append(energy[peaks], 0), neighbours)[::2]
    peaks, source = peaks[is_loudest], source[is_loudest]

    around = sliding_window_view(low, FRAMES * FRAME)[peaks * TICK - FRAMES * FRAME // 2]
    frames = around.reshape(-1, FRAMES, FRAME) * _TAPER
    spectra = np.sqrt(np.abs(scipy.fft.rfft(frames)[:, :, BINS]))
    detail = spectra[:, :, 1:] - spectra[:, :, :-1]
    detail -= 0.6 / FRAMES * detail.sum(1, keepdims=True)  # since two people can speak at the same pitch
    marks = np.empty(len(peaks), MARK)
    marks["time"] = np.array(starts)[source] + (peaks - firsts[source]) * (TICK / LOW_RATE)
    # The signs of random projections, which a Fourier transform makes at little cost.
    projected = scipy.fft.rfft(detail.reshape(-1, _SIGNS.size) * _SIGNS)[:, 1 : 1 + BITS // 2]
    marks["bits"] = np.packbits(projected.view(np.float32) > 0, axis=1).view(np.uint64)
    return np.split(marks, np.searchsorted(source, range(1, len(blocks))))


def find_copies(marked: Sequence[Marked], owners: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Find recordings that are the same audio under different owners.

    Args:
        marked: The recordings to compare.
        owners: A number for each, such as its subject. Recordings of one owner are not compared.

    Yields:
        Pairs of positions in `marked`, the earlier one first.
    """
    tried, copies = np.zeros(len(marked), int), set()
    for first, second, shift in _candidate_pairs(marked, np.array(owners)):
        one, other = marked[first], marked[second]
        # Turns and channels of one file have crosstalk. The manifest's reader checks whether they overlap.
        if one.recording.path == other.recording.path or second in copies:
            continue
        if min(tried[first], tried[second]) < MOST_PAIRS:
            tried[[first, second]] += 1
            pair = (one, other, shift) if one.seconds <= other.seconds else (other, one, -shift)
            if (_marks_agree(*pair) and _is_copy(*pair)) or _is_spliced(*pair[:2]):
                copies.add(second)
                yield first, second


def _candidate_pairs(marked: Sequence[Marked], owners: NDArray[np.int_]) -> Iterator[tuple[int, int, float]]:
    """Yield candidate pairs, the likeliest first, with how many seconds later the second has the moment."""
    marks = np.concatenate([np.empty(0, MARK), *(each.marks for each in marked)])
    source = np.repeat(np.arange(len(marked)), [len(each.marks) for each in marked])
    bits, numbers = np.ascontiguousarray(marks["bits"]), np.arange(len(marks), dtype=np.uint64)
    owner, found = owners[source], []
    for key in bits.view(
        np.uint32
    ).T:  # in a copy, one of the eight words is likely to begin with the same bits
        order = (np.sort(key.astype(np.uint64) << np.uint64(32) | numbers) & np.uint64(2**32 - 1)).astype(int)
        ordered = bits.take(order, axis=0)
        for step in (1, 2):
            different = np.bitwise_count(ordered[step:] ^ ordered[:-step]) @ np.ones(BITS // 64, np.float32)
            near = np.flatnonzero(different <= MOST_DIFFERENT)
            near = near[owner[order[near]] != owner[order[near + step]]]
            one, other = np.sort([order[near], order[near + step]], axis=0)
            found.append(one * len(marks) + other)
    one, other = np.divmod(np.unique(np.concatenate(found)), max(len(marks), 1))
    likeness = MOST_DIFFERENT + 1.0 - np.bitwise_count(bits[one] ^ bits[other]).sum(1)
    # Marks that agree on the shift vote together.
    shift = marks["time"][other] - marks["time"][one]
    pairs = source[one] * len(marked) + source[other] + 1j * np.round(shift / SEARCH)
    _, first, group = np.unique(pairs, return_index=True, return_inverse=True)
    votes = np.bincount(group, likeness)
    # At least 20 pairs are tried, even with few votes: that costs next to nothing.
    for pair in first[np.argsort(-votes, kind="stable")[: max(np.count_nonzero(votes >= FEWEST_VOTES), 20)]]:
        yield int(source[one[pair]]), int(source[other[pair]]), float(shift[pair])


def _marks_agree(shorter: Marked, longer: Marked, shift: float) -> bool:
    """Return whether the other marks support a candidate pair. That avoids decoding most chance matches."""
    ours = _thinned(shorter.marks)
    # Marks lie at least `APART`, so the two around a moment are all that can be near it.
    after = np.searchsorted(longer.marks["time"], ours["time"] + shift)
    theirs = longer.marks[np.clip([after - 1, after], 0, len(longer.marks) - 1)]
    is_near = np.abs(theirs["time"] - ours["time"][None] - shift) < SEARCH
    different = np.where(is_near, np.bitwise_count(theirs["bits"] ^ ours["bits"][None]).sum(2), BITS).min(0)
    # In a steady vowel, the loudest moments are a matter of chance, so one close match will do.
    return bool(
        3 * (different <= LOOSELY_DIFFERENT).sum() >= len(ours) or different.min() <= MOST_DIFFERENT // 2
    )


def _is_spliced(shorter: Marked, longer: Marked) -> bool:
    """Return whether `shorter` is `longer` with pauses cut out, so that each piece has its own shift.

    Recorded prompts that both contain also have their own shifts, so nearly all marks must match.
    """
    ours = _thinned(shorter.marks)
    different = np.bitwise_count(ours["bits"][:, None] ^ longer.marks["bits"][None]).sum(2)
    is_found = different.min(1) <= LOOSELY_DIFFERENT
    if is_found.sum() < max(SPLICED_SHARE * len(ours), 3):
        return False
    shifts = longer.marks["time"][different.argmin(1)] - ours["time"]
    return _is_copy(shorter._replace(marks=ours[is_found]), longer, shifts[is_found])


def _thinned(marks: Marks) -> Marks:
    return marks[:: -(-len(marks) // MOST_COMPARED)]


def _is_copy(shorter: Marked, longer: Marked, shifts: ArrayLike) -> bool:
    """Return whether the waveforms match over most of the shorter recording.

    Less is not enough, since all recordings may share a beep or a prompt. `shifts` is in seconds: one for
    all of the shorter's marks, or one for each.
    """
    starts = np.clip(shorter.marks["time"] - WINDOW / 2, 0, max(shorter.seconds - WINDOW, 0))
    times: list[tuple[float, float]] = []
    for time, shift in zip(starts.tolist(), np.broadcast_to(shifts, starts.shape).tolist(), strict=True):
        if not times or time > times[-1][0] + 0.8 * WINDOW:  # so that no syllable counts twice
            times.append((time, shift))
    times = times[:: -(-len(times) // MOST_WINDOWS)]
    scores: list[float] = []
    for time, shift in times:
        ours = _excerpt(shorter, time, time + WINDOW)
        scores.append(
            _coherence(ours, _excerpt(longer, time + shift - SEARCH, time + shift + WINDOW + SEARCH))
        )
        if 2 * sum(score < COHERENT for score in scores) > len(times):
            return False
    # Two people who say one syllable alike can reach 0.6 on it, so fewer windows must match better.
    return bool(np.median(scores) > COHERENT + 0.3 / len(scores) ** 2)


def _excerpt(marked: Marked, start: float, end: float) -> Samples:
    """Decode the seconds from `start` to `end`, with zeros for what lies outside the recording."""
    recording, samples = marked.recording, np.zeros(round((end - start) * RATE), np.float32)
    first, last = max(start, 0), min(end, marked.seconds)
    if first < last:
        cut = replace(recording, start=recording.start + first, end=recording.start + last)
        inside = samples[round((first - start) * RATE) :]
        with suppress(InputError):  # a damaged stretch stays zero, and matches nothing
            decoded = np.concatenate([samples[:0], *waveform.blocks(cut)])[: len(inside)]
            inside[: len(decoded)] = decoded
    return samples


@cache
def _hann(length: int) -> Samples:
    return np.hanning(length).astype(np.float32)


def _coherence(ours: Samples, theirs: Samples) -> float:
    """Return the coherence where `ours` fits `theirs` best, less that at other lags: a hum fits at many."""
    size = scipy.fft.next_fast_len(len(theirs), real=True)
    long, short = (scipy.fft.rfft(x * _hann(len(x)), size) for x in (theirs, ours))
    cross = long * short.conj()
    cross[: size * 200 // RATE] = cross[size * 2000 // RATE :] = 0
    fit = scipy.fft.irfft(cross / (np.abs(cross) + 1e-30), size)[: len(theirs) - len(ours) + 1]
    best = int(np.abs(fit).argmax())
    fit[max(best - RATE // 25, 0) : best + RATE // 25] = 0
    in_step_with_mains = best + RATE // 10 * (1 if 2 * best < len(fit) else -1)
    if (at_best := _mean_coherence(ours, theirs[best:])) < COHERENT:
        return at_best
    return at_best - max(
        _mean_coherence(ours, theirs[lag:]) for lag in (np.abs(fit).argmax(), in_step_with_mains)
    )


def _mean_coherence(ours: Samples, theirs: Samples) -> float:
    """Return the magnitude-squared coherence, averaged from 250 to 2,000 Hz. No filter or gain lowers it."""
    frames = np.arange(0, len(ours) - 512, 128)[:, None] + np.arange(512)[None]
    a, b = (scipy.fft.rfft(x[frames] * _hann(512)[None])[:, 8:64].astype(complex) for x in (ours, theirs))
    # Frames get nearly equal weight, or one loud sound would decide alone.
    a, b = (x / (np.linalg.norm(x, axis=1, keepdims=True) + 0.1 * np.abs(x).max() + 1e-30) for x in (a, b))
    power = np.square(np.abs(a)).sum(0) * np.square(np.abs(b)).sum(0)
    return float(np.mean(np.square(np.abs((a * b.conj()).sum(0))) / (power + 1e-30)))
