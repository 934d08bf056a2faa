"""Whether the classes differ in a covariate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # it loads scipy.stats only when that is used, which showing a finished run is not
from numpy.typing import NDArray

from gbvvc_jax.confounds.covariate import Covariate, Kind
from gbvvc_jax.corpus import names
from gbvvc_jax.support.numbers import ALPHA, Floats

TABLES = 9999  # drawn for a p-value where counts are small
LARGE = 0.8  # a separation that counts without a correction, which a small study could never pass


@dataclass(frozen=True, kw_only=True)
class Association:
    """How far a covariate tells the class. A figure is None where it is not tested."""

    name: str
    kind: Kind = Kind.COLUMN
    cramers_v: float | None = None
    p_value: float | None = None
    nested: bool = False  # no value of it occurs in two classes
    separation: float | None = None  # of a recording condition: its best AUC for one class against the rest

    @property
    def is_suspect(self) -> bool:
        """Whether the classes may differ in it, with no correction for the other covariates."""
        return self.nested or (self.p_value is not None and self.p_value < ALPHA)


def association(covariate: Covariate, truth: NDArray[np.integer]) -> Association:
    """Test whether the classes, `truth` [subjects], differ in a covariate."""
    if covariate.left_out:
        return Association(name=covariate.name, kind=covariate.kind)
    counts = _counts(covariate.groups().values(), truth)
    is_table, is_condition = min(counts.shape) > 1, covariate.is_condition
    nested, separation, tests = not is_condition and is_nested(covariate, truth), None, []
    if parts := covariate.varying_parts:
        p_values, separations = np.array([_by_ranks(part, truth) for part in parts]).T
        # The first part is the covariate as it is usually meant, and weighs as much as all the others.
        tests += [p_values[0], *[p_values[1:].min(initial=1) * (len(p_values) - 1)] * (len(p_values) > 1)]
        separation = float(separations.max()) if is_condition else None
    if is_table and not is_condition:
        tests.append(_independence(counts))
    if covariate.numbers is not None and covariate.is_continuous and not is_condition:
        by_class = (covariate.numbers[truth == label] for label in np.unique(truth))
        tests.append(scipy.stats.kruskal(*by_class, nan_policy="omit").pvalue)
        if nested:  # whole numbers may name sites, whose order means nothing
            tests.append(_independence(_counts(covariate.levels().values(), truth)))
    return Association(
        name=covariate.name,
        kind=covariate.kind,
        cramers_v=float(scipy.stats.contingency.association(counts)) if is_table else None,
        p_value=float(min(len(tests) * np.nanmin([*tests, 1]), 1)) if tests else None,
        nested=nested,
        separation=separation,
    )


def differing(found: Sequence[Association]) -> list[str]:
    """Name the covariates in which the classes differ, the clearest first.

    Bonferroni's rule is applied to the equipment, to the voice's conditions and to all the rest apart.
    """
    family = {Kind.AMOUNT: Kind.COLUMN}
    tested = sorted((each for each in found if each.p_value is not None), key=lambda each: each.p_value or 0)
    families = [family.get(each.kind, each.kind) for each in tested]
    clear = [
        each.name
        for each, own in zip(tested, families, strict=True)
        if (each.p_value or 0) * (1 if (each.separation or 0) >= LARGE else families.count(own)) < ALPHA
    ]
    return list(dict.fromkeys([*clear, *(each.name for each in found if each.nested)]))


def _by_ranks(part: Floats, truth: NDArray[np.integer]) -> tuple[float, float]:
    """Return Kruskal and Wallis's p-value and the separation, unless the classes' means lie within 1."""
    values, truth = part[np.isfinite(part)], truth[np.isfinite(part)]
    members = [truth == label for label in np.unique(truth)]
    if len(members) < 2 or np.ptp([values[own].mean() for own in members]) < 1:
        return 1.0, 0.5
    ranks = scipy.stats.rankdata(values) - (len(values) + 1) / 2
    lead = max(abs(ranks[own].mean()) / (~own).sum() for own in members)
    return float(scipy.stats.kruskal(*(values[own] for own in members)).pvalue), 0.5 + float(lead)


def is_nested(covariate: Covariate, truth: NDArray[np.integer]) -> bool:
    """Tell whether each value belongs to one class, as where no site recorded both. Tests can miss that."""
    counts = _counts(covariate.levels().values(), truth)
    if not counts.size or (np.count_nonzero(counts, axis=1) > 1).any():
        return False
    is_common = 2 * counts.sum() >= (covariate.text != "").sum()  # one pair may share a value by chance
    if covariate.is_continuous:
        return bool(is_common and min(counts.shape) > 1 and _independence(counts) < ALPHA)
    return bool(is_common or names.is_site_or_device(covariate.name))


def _counts(groups: Iterable[NDArray[np.bool_]], truth: NDArray[np.integer]) -> NDArray[np.int_]:
    """[groups, classes], of the classes that they hold."""
    classes = truth.max() + 1
    counts = np.array([np.bincount(truth[group], minlength=classes) for group in groups], int).reshape(
        -1, classes
    )
    return counts[:, counts.any(0)]


def _independence(counts: NDArray[np.int_]) -> float:
    """Chi-squared's p-value: from random tables of the same totals, where its usual curve is wrong."""
    result = scipy.stats.chi2_contingency(counts)
    if result.expected_freq.min() >= 5:
        return float(result.pvalue)
    tables = scipy.stats.random_table(counts.sum(1), counts.sum(0), seed=0).rvs(TABLES, method="patefield")
    weights = 1 / result.expected_freq
    as_uneven = np.einsum("trc,trc,rc->t", tables, tables, weights) >= (counts**2 * weights).sum() - 1e-9
    return float((1 + as_uneven.sum()) / (1 + TABLES))
