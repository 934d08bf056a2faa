"""95% bootstrap intervals. Trials share speakers, so speakers are resampled wherever they are known."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtri, stdtrit

from gbvvc_jax.privacy.metrics import METRICS, Ints, Tally, measure
from gbvvc_jax.support.numbers import Floats

LEVELS = 200  # scores are merged into about this many, so more scores do not make a resample slower
MOST_SLOW_RESAMPLES = 1000  # for every metric but the equal error rate
MOST_DRAWN = 5000  # more speakers than this share their draws, which keeps the variance and bounds memory
MOST_WEIGHTS = 4_000_000  # the most weights of pairs of speakers that are in memory at once

Interval = list[float] | None


def intervals(
    trials: Tally,
    names: Iterable[str],
    by_speaker: tuple[Ints, Ints, Ints] | None = None,
    resamples: int = 1000,
) -> dict[str, Interval]:
    """Return 95% bootstrap intervals of verification metrics.

    Args:
        trials: The tallied scores.
        names: The metrics, as keys of `METRICS`.
        by_speaker: Each trial's level in the tally, enrolled speaker and tested speaker, each [trials].
            With it, speakers are resampled. Without it, the mated and the non-mated trials each are.
        resamples: The number of bootstrap resamples.

    Returns:
        `[low, high]` for each name, or None where there are too few trials or speakers.
    """
    random = np.random.default_rng(0)
    is_start = np.diff((trials.ranks * LEVELS).astype(int) + trials.bins, prepend=-1) > 0
    starts = np.flatnonzero(is_start)
    mated: NDArray[Any]
    other: NDArray[Any]
    if by_speaker is None:
        merged = (np.add.reduceat(counts, starts) for counts in (trials.mated, trials.other))
        mated, other = (random.multinomial(n.sum(), n / n.sum(), resamples) for n in merged)
    else:
        level, enrolled, tested = by_speaker
        mated, other = _by_speaker((is_start.cumsum() - 1)[level], enrolled, tested, resamples, random)
    usable = mated.any(1) & other.any(1)
    counts = trials.mated + trials.other
    scores = np.add.reduceat(trials.scores * (counts / counts.sum()), starts)
    scores /= np.add.reduceat(counts, starts) / counts.sum()
    drawn, fewer = (
        Tally(scores, mated[usable][:most], other[usable][:most], trials.bins[starts])
        for most in (None, MOST_SLOW_RESAMPLES)
    )
    speakers = len(np.unique(by_speaker[1])) if by_speaker else trials.mated.sum()
    return {
        name: _interval_around(
            measure(trials, name),
            METRICS[name](drawn if name == "eer" else fewer),
            speakers,
            np.inf if name == "cllr" else 1,
        )
        for name in names
    }


def mean_interval(values: Floats, speaker: Ints, resamples: int = 1000) -> Interval:
    """Return a 95% bootstrap interval of a mean, resampling speakers.

    Args:
        values: Numbers from 0 to 1, such as whether each test was identified.
        speaker: The speaker number of each value.
        resamples: The number of bootstrap resamples.

    Returns:
        `[low, high]`, or None if there is only one speaker.
    """
    _, speaker, counts = np.unique(speaker % MOST_DRAWN, return_inverse=True, return_counts=True)
    drawn = _draw(len(counts), resamples, np.random.default_rng(0))
    return _interval_around(
        float(values.mean()), (np.bincount(speaker, values) @ drawn) / (counts @ drawn), len(counts)
    )


def _draw(speakers: int, resamples: int, random: np.random.Generator) -> Floats:  # [speakers, resamples]
    counts = random.multinomial(speakers, np.full(speakers, 1 / speakers), resamples)
    return np.ascontiguousarray(counts.T, np.float32)


def _by_speaker(
    level: Ints, enrolled: Ints, tested: Ints, resamples: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Resample speakers, and count the mated and the non-mated trials, each [resamples, levels].

    A non-mated trial counts once for each pair of copies of its two speakers.
    """
    speakers = int(max(enrolled.max(), tested.max())) + 1
    drawn = _draw(min(speakers, MOST_DRAWN), resamples, random)
    pair_code = np.minimum(enrolled, tested).astype(np.int64) * speakers + np.maximum(enrolled, tested)
    pairs, pair = np.unique(pair_code, return_inverse=True)
    first, second = np.divmod(pairs, speakers)
    table = sparse.csc_array((np.ones(len(level), np.float32), (level, pair)))  # [levels, pairs]
    mated, other = np.zeros((2, table.shape[0], resamples))
    for some in np.array_split(np.arange(len(pairs)), len(pairs) * resamples // MOST_WEIGHTS + 1):
        same, two = some[first[some] == second[some]], some[first[some] != second[some]]
        mated += table[:, same] @ drawn[first[same] % MOST_DRAWN]
        other += table[:, two] @ (drawn[first[two] % MOST_DRAWN] * drawn[second[two] % MOST_DRAWN])
    return mated.T, other.T


def _interval_around(estimate: float | None, drawn: Floats, speakers: float, most: float = 1) -> Interval:
    """Return the percentile interval of `drawn`, widened by Student's t where speakers are few.

    It is centred on the estimate, since resampling adds to the bias of linkability and `min_cllr`.
    """
    if estimate is None or speakers < 2:
        return None
    low, middle, high = np.percentile(drawn, [2.5, 50, 97.5])
    widening = stdtrit(speakers - 1, 0.975) / ndtri(0.975) / np.sqrt(1 - 1 / speakers)
    return np.clip(estimate + widening * np.array([low - middle, high - middle]), 0, most).tolist()
