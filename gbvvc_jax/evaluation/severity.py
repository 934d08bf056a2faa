"""Among those who have the condition, are the more severe detected more often? The paper's Table 3."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from gbvvc_jax.evaluation.types import Estimate, GroupMean, SeverityFigures
from gbvvc_jax.support.numbers import ALPHA, Floats


def severity_figures(severity: Floats, right: NDArray[np.bool_], score: Floats) -> SeverityFigures:
    """Relate the severity of cases to what a detector said of them.

    Args:
        severity: Each case's severity, [cases].
        right: Whether the detector classed them right, [cases].
        score: Its score of each, [cases].

    Returns:
        The means of those classed right and wrong with Welch's two-sided test, and Spearman's correlation.
    """
    groups, welch_p = (severity[right], severity[~right]), None
    if min(map(len, groups)) > 1 and any(map(np.ptp, groups)):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one group is constant
            welch_p = float(stats.ttest_ind(*groups, equal_var=False).pvalue)
    of_right, of_wrong = (GroupMean(len(own), float(own.mean()) if len(own) else None) for own in groups)
    can_correlate = len(severity) > 3 and np.ptp(severity) and np.ptp(score)
    spearman, spearman_p = _spearman(severity, score) if can_correlate else (None, None)
    return SeverityFigures(of_right, of_wrong, welch_p, spearman, spearman_p)


def _spearman(first: Floats, second: Floats) -> tuple[Estimate, float]:
    """The p-value is by permutation, since scipy's own is 0 for four subjects in order."""
    ranks, count = (stats.rankdata(first), stats.rankdata(second)), len(first)
    method = stats.PermutationMethod(batch=500, random_state=np.random.default_rng(0))
    rho, p_value = map(float, stats.pearsonr(*ranks, method=method))
    # Bonett and Wright's interval, around no more than one swap of neighbours short of perfect.
    most = 1 - 12 / (count**3 - count)
    reach = stats.norm.isf(ALPHA / 2) * np.sqrt((1 + rho**2 / 2) / (count - 3))
    low, high = np.tanh(np.arctanh(np.clip(rho, -most, most)) + np.array([-reach, reach])).tolist()
    return Estimate(rho, min(low, rho), max(high, rho)), p_value
