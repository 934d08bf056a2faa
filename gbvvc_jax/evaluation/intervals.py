"""95% intervals with the subject as the unit. They take the trained models as given."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy import stats

ALPHA = 0.05
RESAMPLES = 2000

Floats = NDArray[np.float64]


class Estimate(TypedDict):
    value: float
    low: float
    high: float


def wilson(hits: NDArray[np.bool_]) -> Estimate | None:  # [subjects]
    if not len(hits):
        return None
    count = int(hits.sum())
    low, high = stats.binomtest(count, len(hits)).proportion_ci(1 - ALPHA, "wilson")
    return Estimate(value=count / len(hits), low=float(low), high=float(high))


class Bootstrap:
    """Subjects resampled within their classes.

    A figure is worked out for all samples at once, as an array [1 + resamples] whose first is the real
    sample's. Figures of one `Bootstrap` share their samples, so their differences are paired.
    """

    def __init__(self, truth: NDArray[np.integer]):  # [subjects], class numbers
        random = np.random.default_rng(0)
        self.members = [truth == label for label in np.unique(truth)]
        self.counts = np.ones((1 + RESAMPLES, len(truth)))  # how often each subject is drawn
        for members in self.members:
            size = int(members.sum())
            self.counts[1:, members] = random.multinomial(size, np.full(size, 1 / size), RESAMPLES)
        self.halves = random.gamma(0.5, size=(2, RESAMPLES))

    def mean(self, values: NDArray) -> Floats:
        return self.counts @ values / len(values)

    def balanced_mean(self, values: NDArray) -> Floats:
        return self.counts @ (values * np.mean([members / members.sum() for members in self.members], 0))

    def auc(self, scores: Floats, is_positive: NDArray[np.bool_]) -> Floats:
        others = np.flatnonzero(~is_positive)[np.argsort(scores[~is_positive])]
        below = np.pad(self.counts[:, others].cumsum(1), ((0, 0), (1, 0)))
        beaten = below[:, np.searchsorted(scores[others], scores[is_positive], "left")]
        beaten += below[:, np.searchsorted(scores[others], scores[is_positive], "right")]
        return (beaten * self.counts[:, is_positive]).sum(1) / (2 * len(others) * is_positive.sum())

    def estimate(self, figure: Floats, subjects: int, least: float = 0.0) -> Estimate:
        """Percentiles, with half a subject added at each end of the figure's range, `least` to 1.

        Resampling alone gives no width where everybody is right. For a share, this is close to Jeffreys'
        interval. `subjects` is how many the figure rests on, which sets how much the halves weigh.
        """
        value, (worst, best) = float(figure[0]), self.halves
        samples = (subjects * figure[1:] + worst * least + best) / (subjects + worst + best)
        low, high = np.quantile(samples, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
        return Estimate(value=value, low=min(low, value), high=max(high, value))
