"""The paper's Table 3: among those who have the condition, are the more severe detected more often?"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from gbvvc_jax.evaluation.intervals import ALPHA, Estimate, Floats


def severity_figures(severity: Floats, right: NDArray[np.bool_], score: Floats) -> dict[str, Any]:
    """Means of those classed right and wrong, Welch's two-sided test, and Spearman's rho with the score."""
    groups = {"right": severity[right], "wrong": severity[~right]}
    figures: dict[str, Any] = {"welch_p": None, "spearman": None, "spearman_p": None}
    for name, values in groups.items():
        figures[name] = {"subjects": len(values), "mean": float(values.mean()) if len(values) else None}
    if min(map(len, groups.values())) > 1 and any(map(np.ptp, groups.values())):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one group is constant
            figures["welch_p"] = float(stats.ttest_ind(*groups.values(), equal_var=False).pvalue)
    if len(severity) > 3 and np.ptp(severity) and np.ptp(score):
        figures |= _spearman(severity, score)
    return figures


def _spearman(first: Floats, second: Floats) -> dict[str, Any]:
    """The p-value is by permutation, since scipy's own is 0 for four subjects in order."""
    ranks, count = (stats.rankdata(first), stats.rankdata(second)), len(first)
    method = stats.PermutationMethod(batch=500, random_state=np.random.default_rng(0))
    rho, p_value = map(float, stats.pearsonr(*ranks, method=method))
    # Bonett and Wright's interval, around no more than one swap of neighbours short of perfect.
    most = 1 - 12 / (count**3 - count)
    reach = stats.norm.isf(ALPHA / 2) * np.sqrt((1 + rho**2 / 2) / (count - 3))
    low, high = np.tanh(np.arctanh(np.clip(rho, -most, most)) + np.array([-reach, reach])).tolist()
    return {"spearman": Estimate(value=rho, low=min(low, rho), high=max(high, rho)), "spearman_p": p_value}
