"""The effect beyond covariates: the AUC among people who are alike in them, and what speech adds to them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from gbvvc_jax.confounds.covariate import MOST_LEVELS, Covariate, complete
from gbvvc_jax.confounds.propensity import design, fit_logistic, propensity
from gbvvc_jax.evaluation.intervals import auc_interval, normal_interval
from gbvvc_jax.evaluation.types import Adjusted, Estimate
from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.training.splits.stratified import stratified_folds

FEWEST_ALIKE, LEAST_OVERLAP = 3, 0.2  # subjects of each class, and their share: with less, nothing is said
SHRINKAGE = 0.1  # of the scores' regression on the covariates, in subjects
LEFT = 0.85  # of the information, once weights and slopes are estimated. So intervals hold in simulations
FOLDS, REPEATS = 5, 10
BINS = 10


class Alike:
    """Compares subjects with and without the condition who are alike in some covariates.

    Each subject is weighed by their chance of being in the other group, and what the covariates foretell of
    their score is taken off. Either step is enough if its model is right.

    Args:
        columns: What `design` makes of the covariates, [subjects, columns].
        is_positive: Who has the condition, [subjects]. Some must, and some must not.
    """

    def __init__(self, columns: Floats, is_positive: NDArray[np.bool_]):
        self.columns, self.is_positive = columns, is_positive
        self.propensity = propensity(columns, is_positive)
        self.weight = np.abs(is_positive - self.propensity)

    @cached_property
    def overlap(self) -> float:
        """The share of the study's information that is left. It is 1 where the covariates tell nothing.

        A smooth model overrates it where the classes lie in sharp bands, as of age or date. How often the
        class changes along a number estimates the same share with no model, but with more noise.
        """
        is_positive, shuffled = self.is_positive, np.random.default_rng(0).permutation(len(self.weight))
        smooth = min(float(np.mean(self.weight**2) / is_positive.var()), 1.0)
        numbers = (x[shuffled] for x in self.columns.T if len(np.unique(x)) > MOST_LEVELS)
        changes = [np.diff(is_positive[shuffled][np.argsort(x, kind="stable")]).mean() for x in numbers]
        sharp = float(min(changes, default=1) / (2 * is_positive.var()))
        return min(sharp, smooth) if sharp < max(smooth / 2, LEAST_OVERLAP) else smooth

    @property
    def sizes(self) -> list[float]:
        """How many subjects with and without the condition that information is worth."""
        return [self.overlap * int(own.sum()) for own in (self.is_positive, ~self.is_positive)]

    @property
    def can_tell(self) -> bool:
        """Whether the groups overlap enough to be compared."""
        return self.overlap >= LEAST_OVERLAP and min(self.sizes) >= FEWEST_ALIKE

    def auc(self, score: Floats) -> float:
        """Return the AUC of `score` [subjects] among people who are alike."""
        if not self.columns.size:
            return float(placements(score, self.is_positive, self.weight)[self.is_positive].mean())
        normal, weight, is_positive = normal_scores(score), self.weight, self.is_positive
        x = np.column_stack([is_positive, ~is_positive, self.columns])
        penalty = np.diag(np.append([0, 0], np.full(self.columns.shape[1], SHRINKAGE * weight.mean())))
        solution = np.linalg.solve(x.T @ (x * weight[:, None]) + penalty, x.T * weight[None])
        coefficients, leverage = solution @ normal, (x * solution.T).sum(1)
        # Fitting draws the scores together, which would make the classes seem further apart.
        residual = (normal - x @ coefficients) / np.sqrt(np.maximum(1 - leverage, 0.1))
        ranked = placements(x[:, :2] @ coefficients[:2] + residual, is_positive, weight)
        return float(np.average(ranked[is_positive], weights=weight[is_positive]))

    def estimate(self, score: Floats) -> Estimate | None:
        """Return that AUC with its interval, or None if the data cannot tell."""
        sizes = (LEFT * size for size in self.sizes)
        return auc_interval(min(max(self.auc(score), 0), 1), *sizes) if self.can_tell else None


def adjusted(
    covariates: Sequence[Covariate],
    is_positive: NDArray[np.bool_],
    score: Floats,
    logistic: Floats | None = None,
) -> Adjusted:
    """Work out the adjusted figures, of those who have every covariate. Each array is by subject.

    Args:
        covariates: Those to adjust for.
        is_positive: Who has the condition.
        score: The detector's held-out scores.
        logistic: Those of the logistic baseline.
    """
    names, kept = tuple(each.name for each in covariates), complete(covariates, len(score))
    is_positive, score = is_positive[kept], score[kept]
    if is_positive.all() or not is_positive.any():
        return Adjusted(names, len(score))
    alike = Alike(design([each.among(kept) for each in covariates], len(score)), is_positive)
    alone, gain = _gain(alike.columns, is_positive, normal_scores(score))
    counts = (np.histogram(alike.propensity[own], BINS, (0, 1))[0] for own in (is_positive, ~is_positive))
    return Adjusted(
        covariates=names,
        subjects=len(score),
        overlap=alike.overlap,
        auc=alike.estimate(score),
        gain=gain if alike.can_tell else None,
        covariates_auc=alone,
        logistic_auc=None if logistic is None else alike.estimate(logistic[kept]),
        propensities=tuple(tuple(own.tolist()) for own in counts),
    )


def normal_scores(score: Floats) -> Floats:
    """Replace scores by the normal quantiles of their ranks, since probabilities crowd at 0 and 1."""
    return special.ndtri(stats.rankdata(score) / (len(score) + 1))


def placements(score: Floats, is_positive: NDArray[np.bool_], weight: Floats) -> Floats:
    """Return the weighted share of the other group that each subject ranks right against. Ties are half."""
    level = np.unique(score.round(9), return_inverse=True)[1]
    positives, others = (
        np.bincount(level, weight * own) / weight[own].sum() for own in (is_positive, ~is_positive)
    )
    below, above = others.cumsum() - others / 2, 1 - positives.cumsum() + positives / 2
    return np.where(is_positive, below[level], above[level])


def _gain(
    columns: Floats, is_positive: NDArray[np.bool_], score: Floats
) -> tuple[float | None, Estimate | None]:
    """Cross-validate a model of the covariates, without the score and with it. Return its AUC and the gain.

    Subjects are compared only within a fold, since pooling would put a weak model below chance.
    """
    groups, random = (is_positive, ~is_positive), np.random.default_rng(0)
    if (folds := min(FOLDS, *(int(own.sum()) for own in groups))) < 2:
        return None, None
    both, found = np.column_stack([columns, score]), np.zeros((2, len(score)))
    for _ in range(REPEATS):
        for held in stratified_folds(is_positive, folds, random):
            known = np.delete(np.arange(len(score)), held)
            without, full = (fit_logistic(x[known], is_positive[known])[1:] for x in (columns, both))
            alone = columns[held] @ without
            # A score that points the wrong way detects nothing.
            for row, ranking in enumerate((alone, both[held] @ full if full[-1] > 0 else alone)):
                found[row, held] += placements(ranking, is_positive[held], np.ones(len(held))) / REPEATS
    lead = found[1] - found[0]
    # DeLong's variance, with half a subject added at each end so that it is never 0.
    variance = sum((lead[own].var() + 0.25 / own.sum()) / own.sum() for own in groups)
    return float(found[0, is_positive].mean()), normal_interval(float(lead[is_positive].mean()), variance)
