"""Simpler detectors on the network's folds. Here a fold is the subjects that it holds out."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from gbvvc_jax.confounds.conditions import is_noise_floor
from gbvvc_jax.confounds.covariate import Covariate, is_stated
from gbvvc_jax.corpus.imputation import fill_missing
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.evaluation.offsets import fold_offsets
from gbvvc_jax.evaluation.scores import HeldOut, Scores
from gbvvc_jax.evaluation.types import BaselineKind
from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.support.threads import cores
from gbvvc_jax.training.reference import reference_rows

MOST_FOLDS = 200
MOST_VALUES = 120_000_000  # that logistic regression is fitted to, over all folds
MOST_NEWTON_FEATURES = 150
MOST_LIGHTLY_SHRUNK = 100  # features, up to which scikit-learn's default penalty stands
MOST_THREADS = 4  # each holds a copy of the rows
MOST_CATEGORIES = 100

Folds = Sequence[NDArray[np.intp]]


class Outputs(NamedTuple):
    """What a baseline gives, by the position of each held-out subject in the corpus."""

    probabilities: dict[int, Floats]  # [the subject's rows, classes]
    offsets: dict[int, Floats]  # [classes], of the subject's fold


@dataclass(frozen=True)
class CovariateScores(Scores):
    """Scores from covariates alone, in which subjects who have the same covariates tie.

    Otherwise a case would always rank below its twin among the controls, whose fold trained on that case.
    """

    alike: NDArray[np.intp]  # a number that such subjects share

    @property
    def ranking_with_ties(self) -> Floats:
        """Each subject gets the mean of those who are alike."""
        group = np.unique(self.alike, return_inverse=True)[1]
        return (np.bincount(group, self.ranking) / np.bincount(group))[group]

    def auc(self, measure: Callable[[Floats], Any]) -> Any:
        """Count pairs within a group as ties. The two rankings that are added differ only in those."""
        groups = self.alike * (1 + np.ptp(self.ranking))
        return measure(self.ranking) + measure(groups) - measure(groups + self.ranking)


def baseline_scores(
    corpus: Corpus, held_out: HeldOut, covariates: Sequence[Covariate], with_offsets: bool
) -> dict[BaselineKind, Scores]:
    """Cross-validate every baseline on the network's folds.

    Args:
        corpus: The rows and labels.
        held_out: The subjects to score, and their folds.
        covariates: The possible confounds. The noise floor among them gives the non-speech control.
        with_offsets: Whether the network's scores have offsets. With them alone, a baseline would be ahead.

    Returns:
        Each baseline's scores of the subjects in `held_out`.
    """
    subjects, truth, positive = held_out.subject, corpus.subjects.class_numbers, held_out.positive
    folds = folds_of(held_out)

    def scores(outputs: Outputs) -> Scores:
        offsets = [outputs.offsets[n][positive] * with_offsets for n in subjects]
        return Scores.of([outputs.probabilities[n] for n in subjects], held_out.truth, positive, offsets)

    found = {
        BaselineKind.PRIOR: scores(prior(truth, folds)),
        BaselineKind.LOGISTIC: scores(logistic(corpus, folds)),
    }
    for each in covariates:
        if is_noise_floor(each.name, each.kind) and each.varying_parts:
            found[BaselineKind.NON_SPEECH] = scores(
                non_speech(np.column_stack(each.varying_parts), truth, folds)
            )
    if covariates := [each for each in covariates if is_stated(each.name, each.kind)]:
        facts = np.nan_to_num(_facts(covariates), nan=np.inf)
        alike = np.unique(facts, axis=0, return_inverse=True)[1].ravel()[subjects]
        own = scores(confounds(covariates, truth, folds))
        found[BaselineKind.CONFOUNDS] = CovariateScores(**vars(own), alike=alike)
    return found


def folds_of(held_out: HeldOut) -> Folds:
    """Return the subjects of each fold that was scored."""
    return [held_out.subject[held_out.fold == fold] for fold in np.unique(held_out.fold)]


def prior(truth: NDArray[np.integer], folds: Folds) -> Outputs:
    """Give everybody the classes' shares in `truth` [subjects].

    Each fold's own shares would be lowest for the class that it holds out: with one subject a fold,
    an AUC of 0, which anything beats.
    """
    shares = np.bincount(truth)[None] / len(truth)
    subjects = np.concatenate(folds).tolist()
    return Outputs(dict.fromkeys(subjects, shares), dict.fromkeys(subjects, 0 * shares[0]))


def row_step(corpus: Corpus, folds: Folds) -> int:
    """Return n, where logistic regression is fitted to every nth row of each subject. It scores all rows."""
    return -(-corpus.features.size * min(len(folds), MOST_FOLDS) // MOST_VALUES)


def logistic(corpus: Corpus, folds: Folds) -> Outputs:
    """Cross-validate logistic regression on the rows of features."""
    rows_of, step = corpus.rows_by_subject(), row_step(corpus, folds)
    fitted = np.concatenate([np.arange(rows.start, rows.stop, step) for rows in rows_of])
    features, subject = corpus.features[fitted].astype(float), corpus.subject[fitted]
    truth, reference = corpus.subjects.class_numbers, reference_rows(corpus.features)
    # Without more shrinkage, thousands of features would make the baseline too easy to beat.
    penalty = max(features.shape[1] / MOST_LIGHTLY_SHRUNK, 1) ** 2

    def score(fold: NDArray[np.intp]) -> list[Floats]:
        known = ~np.isin(subject, fold)
        linear = _Linear(features[known], truth[subject[known]], penalty)
        return [*(linear(corpus.features[rows_of[held]]) for held in fold), linear(reference)]

    return _cross_validate(score, folds, truth)


def confounds(covariates: Sequence[Covariate], truth: NDArray[np.integer], folds: Folds) -> Outputs:
    """Cross-validate a model without speech: the mean of logistic regression and a pruned decision tree."""
    facts = _facts(covariates)

    def score(fold: NDArray[np.intp]) -> list[Floats]:
        known = ~np.isin(np.arange(len(truth)), fold)
        usual = np.ma.median(np.ma.masked_invalid(facts[known]), 0).filled(0)
        filled = np.where(np.isnan(facts), usual, facts)
        # A split stays if it gains what a chi-squared of 8 does.
        tree = DecisionTreeClassifier(class_weight="balanced", ccp_alpha=4 / known.sum(), random_state=0)
        by_tree = tree.fit(filled[known], truth[known]).predict_proba(filled)
        both = (by_tree + _Linear(filled[known], truth[known])(filled)) / 2
        return [*both[fold, None], both]  # made-up rows would have no site or sex

    return _cross_validate(score, folds, truth)


def non_speech(noise: Floats, truth: NDArray[np.integer], folds: Folds) -> Outputs:
    """Cross-validate logistic regression on the spectrum of the pauses, `noise` [subjects, bands]."""

    def score(fold: NDArray[np.intp]) -> list[Floats]:
        known = ~np.isin(np.arange(len(truth)), fold)
        everybody = _Linear(noise[known], truth[known])(noise)
        return [*everybody[fold, None], everybody]

    return _cross_validate(score, folds, truth)


def _facts(covariates: Sequence[Covariate]) -> Floats:  # [subjects, columns]
    return np.column_stack([column for covariate in covariates for column in _columns(covariate)])


def _columns(covariate: Covariate) -> list[NDArray]:
    if covariate.profile is not None:
        return covariate.varying_parts
    if covariate.is_continuous:
        return [np.asarray(covariate.numbers)]
    levels = sorted(covariate.groups().values(), key=np.sum)[-MOST_CATEGORIES:]
    return [*levels, *([] if covariate.numbers is None else [covariate.numbers])]


def _cross_validate(
    score: Callable[[NDArray[np.intp]], list[Floats]], folds: Folds, truth: NDArray
) -> Outputs:
    """`score` gives the probabilities of each of a fold's subjects, and last those of the reference rows.

    Folds beyond `MOST_FOLDS` are merged, class by class so that none holds out a whole class.
    """
    folds = sorted(folds, key=lambda fold: truth[fold[0]])
    folds = [np.concatenate(folds[first::MOST_FOLDS]) for first in range(min(len(folds), MOST_FOLDS))]
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        threadpool_limits(1),  # such small products gain more from a fold on each core
        ThreadPoolExecutor(min(cores(), MOST_THREADS)) as pool,
    ):
        scored = list(pool.map(score, folds))
    levels, held_out = np.array([own.pop().mean(0) for own in scored]), [truth[fold] for fold in folds]
    offsets = np.column_stack([fold_offsets(level, held_out) for level in levels.T])
    subjects, offsets = np.concatenate(folds).tolist(), offsets.repeat([*map(len, folds)], axis=0)
    return Outputs(
        dict(zip(subjects, chain(*scored), strict=True)), dict(zip(subjects, offsets, strict=True))
    )


class _Linear:
    """Logistic regression on standardized values, with the classes weighing the same."""

    def __init__(self, values: Floats, truth: NDArray[np.integer], penalty: float = 1):
        solver = "newton-cholesky" if values.shape[1] <= MOST_NEWTON_FEATURES else "lbfgs"
        values, self.mean = fill_missing(values)
        spread = values.std(0, keepdims=True)
        self.scale = np.where(spread > 1e-12 * np.abs(self.mean), spread, 1)
        self.model = LogisticRegression(C=1 / penalty, class_weight="balanced", solver=solver, max_iter=300)
        self.model.fit((values - self.mean) / self.scale, truth)

    def __call__(self, values: NDArray) -> Floats:
        return self.model.predict_proba(np.nan_to_num((values - self.mean) / self.scale))
