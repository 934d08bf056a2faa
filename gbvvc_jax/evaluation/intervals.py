"""95% intervals of cross-validated figures, with the subject as the unit."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats

from gbvvc_jax.evaluation.types import Estimate
from gbvvc_jax.support.numbers import ALPHA, Floats

RESAMPLES = 2000
# Each subject is tested once and trains the other folds, so the errors of two subjects go together. That
# multiplies a figure's variance by a factor from 1, where models learn all there is, to 2, where they learn
# only noise. With this one, a 95% interval holds in 92% to 99% of cohorts over that whole range.
DEPENDENCE = 1.6
_Z = float(stats.norm.isf(ALPHA / 2))


def wilson(hits: NDArray[np.bool_], dependence: float = DEPENDENCE) -> Estimate | None:
    """Estimate the share of `hits` [subjects] by Wilson's interval, with the variance times `dependence`."""
    if not len(hits):
        return None
    return _score_interval(float(hits.mean()), lambda share: dependence * share * (1 - share) / len(hits))


def auc_interval(auc: float, positives: float, others: float) -> Estimate:
    """Put an interval around the AUC of so many positive and other subjects.

    This is Newcombe's (2006) fifth method: Wilson's idea, with Hanley and McNeil's variance made symmetric.
    """

    def variance(true: float) -> float:
        shared = (1 - true) / (2 - true) + true / (1 + true)
        return (
            DEPENDENCE
            * true
            * (1 - true)
            * (1 + ((positives + others) / 2 - 1) * shared)
            / (positives * others)
        )

    return _score_interval(auc, variance)


def normal_interval(difference: float, variance: float) -> Estimate:
    """Put an interval around a `difference` of two AUCs, whose `variance` takes subjects as independent."""
    reach = _Z * float(np.sqrt(DEPENDENCE * variance))
    return Estimate(value=difference, low=max(difference - reach, -1.0), high=min(difference + reach, 1.0))


def _score_interval(value: float, variance: Callable[[float], float]) -> Estimate:
    """The true values from 0 to 1 of which `value` is within 1.96 deviations."""

    def excess(true: float) -> float:
        return (value - true) ** 2 - _Z**2 * variance(true)

    inside = min(max(value, 1e-12), 1 - 1e-12)
    low, high = (float(optimize.brentq(excess, inside, end)) if value != end else value for end in (0.0, 1.0))
    return Estimate(value=value, low=low, high=high)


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
        """Return each sample's mean of `values` [subjects, ...]."""
        return self.counts @ values / len(values)

    def balanced_mean(self, values: NDArray) -> Floats:
        """Return each sample's mean of `values` [subjects], with the classes weighing the same."""
        return self.counts @ (values * np.mean([members / members.sum() for members in self.members], 0))

    def auc(self, scores: Floats, is_positive: NDArray[np.bool_]) -> Floats:
        """Return each sample's AUC of `scores` [subjects]."""
        others = np.flatnonzero(~is_positive)[np.argsort(scores[~is_positive])]
        below = np.pad(self.counts[:, others].cumsum(1), ((0, 0), (1, 0)))
        beaten = below[:, np.searchsorted(scores[others], scores[is_positive], "left")]
        beaten += below[:, np.searchsorted(scores[others], scores[is_positive], "right")]
        return (beaten * self.counts[:, is_positive]).sum(1) / (2 * len(others) * is_positive.sum())

    def estimate(self, figure: Floats, subjects: int, is_difference: bool = False) -> Estimate:
        """Take percentiles, with half a subject added at each end of the figure's range.

        Resampling alone gives no width where everybody is right. For a share, this is close to Jeffreys'
        interval. `subjects` is how many the figure rests on, which sets how much the halves weigh.
        In a difference of two detectors, most of the dependence between subjects cancels.
        """
        value, (worst, best), least = float(figure[0]), self.halves, -float(is_difference)
        samples = (subjects * figure[1:] + worst * least + best) / (subjects + worst + best)
        reach = (np.quantile(samples, [ALPHA / 2, 1 - ALPHA / 2]) - value) * (
            1 if is_difference else DEPENDENCE**0.5
        )
        low, high = np.clip(value + reach, least, 1).tolist()
        return Estimate(value=value, low=min(low, value), high=max(high, value))
