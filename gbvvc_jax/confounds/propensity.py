"""A model of the class from covariates alone, and the weights and strata that follow from it."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from gbvvc_jax.confounds.covariate import Covariate
from gbvvc_jax.support.numbers import Floats

PRIOR = 3.0  # the deviation that is expected of a column's coefficient, in log odds
BUMP, INTERACTION = 1.0, 0.15  # the scales of these columns: a smaller one is shrunk more
MOST_CATEGORIES, MOST_INTERACTING, MOST_AXES = 100, 8, 6
STRATUM = 6  # subjects


def design(covariates: Sequence[Covariate], subjects: int) -> Floats:
    """Turn covariates into centred columns [subjects, columns], in which a linear model can bend.

    A category has a column for each value. A number has a line and some smooth bumps, the more the more
    subjects there are. Lines and the commonest categories also interact. No class is looked at.
    """
    columns, leading = [np.empty((subjects, 0))], []
    for each in covariates:
        own = main_columns(each)
        if each.numbers is not None and each.is_continuous and not each.is_condition:
            readings = [each.numbers] if each.profile is None else each.profile.T  # dates may have two
            own = np.hstack([own, *map(_bumps, readings)])
        if not (each.text != "").all():
            own = np.column_stack([own, each.text == ""])
        columns.append(own := (own - own.mean(0, keepdims=True))[:, np.ptp(own, axis=0) > 0])
        leading += [own[:, :1] / own[:, :1].std()] if own.size else []
    columns += [INTERACTION * one * other for one, other in combinations(leading[:MOST_INTERACTING], 2)]
    found = np.hstack(columns)
    return found - found.mean(0, keepdims=True)


def main_columns(covariate: Covariate) -> Floats:
    """Return a covariate as plain columns: a standardized number, a column for each category, or axes."""
    if covariate.profile is not None:
        return _axes(covariate.profile, MOST_AXES if covariate.is_condition else MOST_CATEGORIES)
    if covariate.numbers is not None and covariate.is_continuous:
        line = _filled(covariate.numbers[:, None])
        return line / line.std()
    commonest = sorted(covariate.levels().values(), key=lambda members: -members.sum())[:MOST_CATEGORIES]
    return np.array(commonest, float).reshape(-1, len(covariate.text)).T


def _filled(values: Floats) -> Floats:  # [subjects, parts], centred
    return np.nan_to_num(values - np.ma.masked_invalid(values).mean(0).filled(0)[None])


def _axes(profile: Floats, most: int) -> Floats:
    """Return the principal axes of a profile. The first has a deviation of 1, and the others no more."""
    axes, sizes, _ = np.linalg.svd(_filled(profile), full_matrices=False)
    deviation = sizes[:most] / np.sqrt(len(profile))
    # One that varies by less than what matters stays small.
    return (axes[:, :most] * np.sqrt(len(profile)) * np.minimum(deviation, 1)[None])[:, deviation > 1e-6]


def _bumps(numbers: Floats) -> Floats:
    """They stand at even steps of rank, so that a skewed number or an outlier wastes none."""
    known = np.isfinite(numbers)
    ordered = np.sort(numbers[known])
    rank = (np.searchsorted(ordered, numbers, "left") + np.searchsorted(ordered, numbers, "right")) / 2
    centres = np.linspace(0, 1, round(2 * known.sum() ** (1 / 3)))
    bumps = np.exp(-0.5 * ((rank[:, None] / known.sum() - centres[None]) / (0.7 * centres[1])) ** 2)
    return BUMP * bumps * known[:, None]


def fit_logistic(columns: Floats, is_positive: NDArray[np.bool_]) -> Floats:
    """Fit logistic regression, shrunk by `PRIOR`. Return the intercept and then the coefficients."""
    x = np.column_stack([np.ones(len(columns)), columns])
    penalty, coefficients = np.append(1e-6, np.full(columns.shape[1], PRIOR**-2)), np.zeros(x.shape[1])
    for _ in range(50):  # Newton's method
        chance = expit(x @ coefficients)
        curvature = x.T @ (x * (chance * (1 - chance))[:, None]) + np.diag(penalty)
        step = np.linalg.solve(curvature, x.T @ (is_positive - chance) - penalty * coefficients)
        coefficients += step / max(np.abs(x @ step).max() / 4, 1)
        if np.abs(step).max() < 1e-6:
            break
    return coefficients


def propensity(columns: Floats, is_positive: NDArray[np.bool_]) -> Floats:
    """Return each subject's chance of being positive, going by `columns` of `design` alone."""
    coefficients = fit_logistic(columns, is_positive)
    return expit(coefficients[0] + columns @ coefficients[1:])


def overlap_weights(columns: Floats, truth: NDArray[np.integer]) -> Floats:
    """Weigh each subject by the chance of not being in their class (Li, Morgan and Zaslavsky, 2018).

    So weighted, the classes are alike in the covariates.
    """
    weights = np.zeros(len(truth))
    for label in np.unique(truth):
        weights[truth == label] = 1 - propensity(columns, truth == label)[truth == label]
    return weights


def strata(columns: Floats, is_positive: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Number small groups of subjects who have about the same propensity. Equals are never parted."""
    _, level, sizes = np.unique(
        propensity(columns, is_positive).round(9), return_inverse=True, return_counts=True
    )
    numbers, number, filled, left = [], 0, 0, len(level)
    for size in sizes.tolist():
        if filled >= STRATUM and 2 * left >= STRATUM:
            number, filled = number + 1, 0
        numbers.append(number)
        filled, left = filled + size, left - size
    return np.array(numbers)[level]


def shuffled_within(stratum: NDArray[np.intp], random: np.random.Generator) -> NDArray[np.intp]:
    """Return a permutation of the subjects that keeps each within their `stratum`."""
    drawn, order = random.permutation(len(stratum)), np.empty(len(stratum), np.intp)
    order[np.argsort(stratum, kind="stable")] = drawn[np.argsort(stratum[drawn], kind="stable")]
    return order
