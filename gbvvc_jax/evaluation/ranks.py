"""Statistics that outliers cannot sway, for many features at once. NaN marks a value that a subject lacks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from gbvvc_jax.support.numbers import Floats

TRIMMED = 0.2  # the share that a trimmed mean leaves out at each end
MOST_PAIRED = 200  # subjects of a group; a larger one is represented by so many of its quantiles
FEWEST_FREE = 8  # subjects beyond the first of each class, for a correlation


class Group(NamedTuple):
    """Some subjects' values of each feature."""

    values: Floats  # [features, subjects], ascending, with NaN last
    size: NDArray[np.int_]  # [features], of the subjects who have a value

    @staticmethod
    def of(values: Floats) -> "Group":
        """Sort `values` [features, subjects]."""
        return Group(np.sort(values, 1), np.isfinite(values).sum(1))

    def trimmed_mean(self) -> Floats:
        """Return the mean of the middle three fifths, [features]."""
        place, count = np.arange(self.values.shape[1])[None], self.size[:, None]
        cut = np.floor(TRIMMED * count)
        return self.values.mean(1, where=(place >= cut) & (place < count - cut))

    def is_mostly_tied(self) -> NDArray[np.bool_]:
        """Tell whether more than half of the subjects share one value, [features]."""
        middle = np.take_along_axis(self.values, self.size[:, None] // 2, 1)
        return 2 * (self.values == middle).sum(1) > self.size

    def thinned(self) -> "Group":
        """Keep no more than `MOST_PAIRED` values of each feature, evenly spaced by rank."""
        place = np.arange(min(MOST_PAIRED, self.values.shape[1]))[None] + 0.5
        step = np.maximum(self.size / MOST_PAIRED, 1)[:, None]
        kept = np.take_along_axis(self.values, (place * step).astype(int), 1)
        return Group(kept, np.minimum(self.size, MOST_PAIRED))


def centred_ranks(values: Floats) -> Floats:
    """Rank each row of `values` [features, subjects] around 0. Ties share their mean rank, and NaN gets 0."""
    order = np.argsort(values, 1)  # several times quicker than the stable sort of scipy's rankdata
    ascending, place = np.take_along_axis(values, order, 1), np.arange(values.shape[1])
    changes = np.pad(ascending[:, 1:] != ascending[:, :-1], ((0, 0), (1, 1)), constant_values=True)
    first = np.maximum.accumulate(np.where(changes[:, :-1], place, 0), 1)
    last = np.minimum.accumulate(np.where(changes[:, 1:], place, len(place))[:, ::-1], 1)[:, ::-1]
    known, ranks = np.isfinite(ascending), np.empty(values.shape)
    np.put_along_axis(ranks, order, known * (first + last + 1 - known.sum(1, keepdims=True)) / 2, 1)
    return ranks


def mann_whitney(values: Floats, is_first: NDArray[np.bool_], alpha: float) -> tuple[Floats, Floats]:
    """Compare two groups by how often a subject of the first has the higher value.

    The variance is not lowered for ties. That keeps the test valid where only a few subjects differ from
    all the rest, and the normal curve would give far too small a p-value.

    Args:
        values: [features, subjects].
        is_first: Who is in the first group, [subjects].
        alpha: The chance that an interval misses.

    Returns:
        Cliff's delta with the ends of its interval, [features, 3], and the test's z, [features], which is
        never negative. The interval is Newcombe's (2006) fifth, and leaves out 0 just where the test rejects.
    """
    m, n = (np.isfinite(values[:, own]).sum(1) for own in (is_first, ~is_first))
    lead = centred_ranks(values)[:, is_first].sum(1)  # Mann and Whitney's U, minus its mean
    auc, critical = 0.5 + lead / (m * n), stats.norm.isf(alpha / 2)

    def z(true: Floats) -> Floats:
        shared = (1 - true) / (2 - true) + true / (1 + true)
        variance = true * (1 - true) * (1 + ((m + n) / 2 - 1) * shared) / (m * n)
        return np.maximum(np.abs(auc - true) - 0.5 / (m * n), 0) / np.sqrt(np.maximum(variance, 1e-300))

    inside, outside = np.stack([auc, auc]), np.outer([0.0, 1.0], np.ones(len(auc)))
    for _ in range(40):  # bisection, towards both ends at once
        middle = (inside + outside) / 2
        holds = z(middle) <= critical
        inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
    return 2 * np.column_stack([auc, *outside]) - 1, z(np.full(len(auc), 0.5))


def shift(first: Group, second: Group, alpha: float) -> Floats:
    """Estimate how far the `first` group lies above the `second`, after Hodges and Lehmann.

    Returns:
        [features, 3]: the median of the differences of all pairs, and the ends of an interval that misses
        with a chance of `alpha`. They are the shifts that `mann_whitney` would not reject, or NaN if the
        groups are too small for it to reject any.
    """
    m, n = first.size, second.size
    outside = (m * n - 1) / 2 - stats.norm.isf(alpha / 2) * np.sqrt(m * n * (m + n + 1) / 12)
    first, second = first.thinned(), second.thinned()
    differences = (first.values[:, :, None] - second.values[:, None, :]).reshape(len(m), -1)
    differences.sort(1)
    pairs = first.size * second.size
    end = np.maximum(outside * (pairs / (m * n)), 0).astype(int)
    places = np.column_stack([(pairs - 1) // 2, pairs // 2, end, pairs - 1 - end])
    found = np.take_along_axis(differences, places, 1)
    return np.column_stack([found[:, :2].mean(1), np.where(outside[:, None] < 0, np.nan, found[:, 2:])])


def spearman_within(values: Floats, score: Floats, truth: NDArray[np.integer], alpha: float) -> Floats:
    """Correlate each feature with a score, by ranks that are taken within each class and then pooled.

    Args:
        values: [features, subjects].
        score: [subjects].
        truth: Each subject's class number.
        alpha: The chance that an interval misses.

    Returns:
        [features, 3]: the correlation and the ends of its interval, or NaN where too little varies.
    """
    products, free = np.zeros((3, len(values))), np.zeros(len(values))
    for label in np.unique(truth):
        own, scores = values[:, truth == label], score[None, truth == label]
        known = np.isfinite(own)
        count = known.sum(1)
        scores = scores if known.all() else np.where(known, scores, np.nan)
        x, y = (centred_ranks(each) / (count[:, None] + 1) for each in (own, scores))
        products += [(x * y).sum(1), (x * x).sum(1), (y * y).sum(1)]
        free += np.maximum(count - 1, 0)
    is_defined = products[1:].all(0) & (free >= FEWEST_FREE)
    rho = np.clip(products[0] / np.sqrt(np.where(is_defined, products[1] * products[2], np.nan)), -1, 1)
    # Bonett and Wright's interval, as for severity. Student's t keeps it valid far out in the tails.
    count = np.maximum(free, FEWEST_FREE) + 1
    most = 1 - 12 / (count**3 - count)
    reach = stats.t.isf(alpha / 2, count - 2) * np.sqrt((1 + rho**2 / 2) / (count - 3))
    low, high = (np.tanh(np.arctanh(np.clip(rho, -most, most)) + own) for own in (-reach, reach))
    return np.column_stack([rho, np.minimum(low, rho), np.maximum(high, rho)])
