"""Metrics of speaker verification scores, such as the equal error rate (EER) and linkability.

A trial compares an enrolment with a test, and a higher score means more alike. It is mated if both are of
the same speaker. The metrics read a `Tally` of the scores, so tied scores are never told apart, and a
bootstrap resample only changes the counts. Each metric gives one value for each resample in the tally.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import isotonic_regression

from gbvvc_jax.errors import InputError
from gbvvc_jax.support.numbers import Floats

Ints = NDArray[np.integer[Any]]

FEWEST_MATED = 20  # below this there is one bin, in which linkability is always 0
MOST_BINS = 100
HIDDEN_BY_BINS = 0.1  # a threshold replaces the bins if it shows this much more linkability


class Tally:
    """The number of mated and of non-mated (`other`) trials at each distinct score, which is called a level.

    The counts may have a leading axis of resamples.
    """

    def __init__(self, scores: Floats, mated: NDArray[Any], other: NDArray[Any], bins: Ints):
        self.scores, self.bins = scores, bins  # [levels]: ascending scores, and their bins for linkability
        self.mated, self.other = mated, other  # [..., levels]

    @cached_property
    def shares(self) -> tuple[Floats, Floats]:
        """The share of the mated and of the non-mated trials at each level."""
        return self.mated / self.mated.sum(-1, keepdims=True), self.other / self.other.sum(-1, keepdims=True)

    @cached_property
    def errors(self) -> tuple[Floats, Floats]:
        """The rates of misses and of false alarms, when a threshold rejects each level and all below it."""
        mated, other = self.mated.cumsum(-1), self.other.cumsum(-1)
        return mated / mated[..., -1:], 1 - other / other[..., -1:]

    @cached_property
    def ranks(self) -> Floats:
        """Each level's mid-rank, 0 to 1. Both kinds of trial weigh alike, so the EER's threshold is 1/2."""
        (miss, alarm), (mated, other) = self.errors, self.shares
        return (miss + 1 - alarm) / 2 - (mated + other) / 4

    @cached_property
    def posterior(self) -> Floats:
        """The probability that a trial at each level is mated, at even prior odds, by isotonic regression."""
        mated, other = (np.atleast_2d(share) + 1e-30 for share in self.shares)  # weights must be positive
        total = mated + other
        fits = [isotonic_regression(p, weights=w).x for p, w in zip(mated / total, total, strict=True)]
        return np.reshape(fits, self.mated.shape)

    @cached_property
    def binned(self) -> tuple[Floats, Floats]:
        """The share of the mated and of the non-mated trials in each of linkability's bins."""
        starts = np.flatnonzero(np.diff(self.bins, prepend=-1))
        return np.add.reduceat(self.shares[0], starts, -1), np.add.reduceat(self.shares[1], starts, -1)


def tally(scores: ArrayLike, mated: ArrayLike) -> tuple[Tally, Ints]:
    """Count the trials at each distinct score.

    Args:
        scores: One finite score for each trial.
        mated: For each trial, 1 if both sides are the same speaker, or else 0. Both must occur.

    Returns:
        The tally, and each trial's level in it.
    """
    values, truth = np.asarray(scores, float), np.asarray(mated)
    if values.ndim != 1 or truth.shape != values.shape or not ((truth == 0) | (truth == 1)).all():
        raise InputError("give one score for each trial, and whether it is mated as 1 or 0")
    if not np.isfinite(values).all():
        raise InputError("some scores are not finite")
    if truth.all() or not truth.any():
        raise InputError(
            f"there are no {'non-mated' if truth.any() else 'mated'} trials: both kinds are needed"
        )
    levels, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    hits = np.bincount(level[truth == 1], minlength=len(levels))
    edges = np.linspace(levels[0] / 2, levels[-1] / 2, np.clip(hits.sum() // 10, 1, MOST_BINS) + 1) * 2
    return Tally(levels, hits, counts - hits, np.searchsorted(edges[1:-1], levels, "right")), level


def eer(trials: Tally) -> Floats:
    """Return the EER of `trials`, at the lowest threshold where misses and false alarms are closest.

    It may exceed 1/2.
    """
    miss, alarm = trials.errors
    closest = np.abs(miss - alarm).round(14).argmin(-1)  # rounding must not break a tie
    return _at(miss + alarm, closest) / 2


def rocch_eer(trials: Tally) -> Floats:
    """Return the EER of `trials` on the convex hull of their ROC curve."""
    corner = np.insert(np.diff(trials.posterior, append=2) > 0, 0, True, -1)
    miss, alarm = np.insert(trials.errors[0], 0, 0, -1), np.insert(trials.errors[1], 0, 1, -1)
    gap = miss - alarm
    before = np.where(corner & (gap <= 0), gap, -2).argmax(-1)
    after = np.where(corner & (gap > 0), gap, 2).argmin(-1)
    part = _at(gap, before) / (_at(gap, before) - _at(gap, after))
    return (1 - part) * _at(miss, before) + part * _at(miss, after)


def cllr(trials: Tally) -> Floats:
    """Return Cllr: the cost in bits of reading the scores of `trials` as natural log-likelihood ratios."""
    mated, other = trials.shares
    costs = mated * np.logaddexp(0, -trials.scores) + other * np.logaddexp(0, trials.scores)
    return costs.sum(-1) / np.log(4)


def min_cllr(trials: Tally) -> Floats:
    """Return the Cllr of `trials` after the best calibration that keeps the order of the scores."""
    (mated, other), p = trials.shares, trials.posterior
    costs = -mated * np.log2(np.maximum(p, 1e-300)) - other * np.log2(np.maximum(1 - p, 1e-300))
    return costs.sum(-1) / 2 + 0.0


def local_linkability(mated: Floats, other: Floats) -> Floats:
    """Return how linkable a score is, from 0 to 1, given its shares of the `mated` and the `other` trials."""
    return np.maximum(mated - other, 0) / np.maximum(mated + other, 1e-300)


def d_sys(trials: Tally) -> Floats:
    """Return the linkability of `trials`: the mean local linkability of the mated ones, in equal bins.

    Binning can only hide linkability, and one outlier can make it hide all. So the two sides of the best
    threshold replace the bins where they separate the trials perfectly, or show far more linkability.
    """
    (mated, other), (miss, alarm) = trials.binned, trials.errors
    in_bins = (mated * local_linkability(mated, other)).sum(-1)
    sides = miss * local_linkability(miss, 1 - alarm) + (1 - miss) * local_linkability(1 - miss, alarm)
    cut = sides.max(-1)
    return np.where((cut == 1) | (cut > in_bins + HIDDEN_BY_BINS), cut, in_bins)


def d_sys_challenge(trials: Tally) -> Floats:
    """Return the linkability of `trials` as the VoicePrivacy challenge computes it.

    That halves the outer bins, and so may give 1/2 for perfect separation.
    """
    mated, other = trials.binned
    terms = mated * local_linkability(mated, other)
    return terms.sum(-1) - (terms[..., 0] + terms[..., -1]) / 2


METRICS: dict[str, Callable[[Tally], Floats]] = {
    metric.__name__: metric for metric in (eer, rocch_eer, cllr, min_cllr, d_sys_challenge, d_sys)
}


def measure(trials: Tally, name: str) -> float | None:
    """Return the metric `name` of `trials`. Linkability is None with fewer than 20 mated trials."""
    if name.startswith("d_sys") and trials.mated.sum() < FEWEST_MATED:
        return None
    return float(METRICS[name](trials))


def score_metrics(scores: ArrayLike, mated: ArrayLike) -> dict[str, float | None]:
    """Return every metric by name, from each trial's score and whether it is `mated`, as for `tally`.

    Linkability is None with fewer than 20 mated trials.
    """
    trials, _ = tally(scores, mated)
    return {name: measure(trials, name) for name in METRICS}


def top_k(scores: Floats, mated: NDArray[np.bool_], test: Ints, k: int) -> Floats:
    """Say for each test whether its true speaker is among its `k` best-scored trials.

    Args:
        scores: One score for each trial.
        mated: Whether each trial is mated. Every test has exactly one mated trial.
        test: Each trial's test, numbered from 0.
        k: How many of the best trials count.

    Returns:
        1 or 0 for each test, or a fraction where tied scores share the last places.
    """
    own = np.empty(test.max() + 1)
    own[test[mated]] = scores[mated]
    better, tied = np.bincount(test, scores > own[test]), np.bincount(test, scores == own[test])
    return np.clip((k - better) / tied, 0, 1)


def _at(values: Floats, index: Ints) -> Floats:
    return np.take_along_axis(values, index[..., None], -1)[..., 0]
