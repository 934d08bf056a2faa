"""Simpler detectors on the network's folds. A fold is the numbers of the subjects that it holds out."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.evaluation.covariates import Covariate
from gbvvc_jax.evaluation.intervals import Floats
from gbvvc_jax.runtime import cores

MOST_FOLDS = 200
MOST_VALUES = 120_000_000  # that logistic regression is fitted to, over all folds
MOST_NEWTON_FEATURES = 150
MOST_THREADS = 4  # each holds a copy of the rows
MOST_CATEGORIES = 100

Folds = Sequence[NDArray[np.intp]]
Probabilities = dict[int, Floats]  # held-out subject -> [her rows, classes]


def prior(truth: NDArray[np.integer], folds: Folds) -> Probabilities:
    """The classes' shares, the same for everybody.

    Each fold's own shares would be lowest for the class that it holds out: with one subject a fold,
    an AUC of 0, which anything beats.
    """
    shares = np.bincount(truth)[None] / len(truth)
    return {int(subject): shares for fold in folds for subject in fold}


def row_step(corpus: Corpus, folds: Folds) -> int:
    """Logistic regression is fitted to every so-many-th row of each subject, and scored on all."""
    return -(-corpus.features.size * min(len(folds), MOST_FOLDS) // MOST_VALUES)


def logistic(corpus: Corpus, folds: Folds) -> Probabilities:
    """Logistic regression on the rows of features."""
    rows_of, step = corpus.rows_by_subject(), row_step(corpus, folds)
    fitted = np.concatenate([np.arange(rows.start, rows.stop, step) for rows in rows_of])
    features, subject = corpus.features[fitted].astype(float), corpus.subject[fitted]
    truth = corpus.subjects.class_numbers

    def score(fold: NDArray[np.intp]) -> list[Floats]:
        known = ~np.isin(subject, fold)
        linear = _Linear(features[known], truth[subject[known]])
        return [linear(corpus.features[rows_of[held]]) for held in fold]

    return _cross_validate(score, folds, truth)


def confounds(covariates: Sequence[Covariate], truth: NDArray[np.integer], folds: Folds) -> Probabilities:
    """No speech: the mean of logistic regression, for trends, and a pruned tree, for bands and cuts."""
    facts = np.column_stack([column for covariate in covariates for column in _columns(covariate)])

    def score(fold: NDArray[np.intp]) -> list[Floats]:
        known = ~np.isin(np.arange(len(truth)), fold)
        usual = np.ma.median(np.ma.masked_invalid(facts[known]), 0).filled(0)
        filled = np.where(np.isnan(facts), usual, facts)
        # A split stays if it gains what a chi-squared of 8 does.
        tree = DecisionTreeClassifier(class_weight="balanced", ccp_alpha=4 / known.sum(), random_state=0)
        by_tree = tree.fit(filled[known], truth[known]).predict_proba(filled[fold])
        both = (by_tree + _Linear(filled[known], truth[known])(filled[fold])) / 2
        return list(both[:, None])

    return _cross_validate(score, folds, truth)


def _columns(covariate: Covariate) -> list[NDArray]:
    if covariate.is_continuous:
        return [np.asarray(covariate.numbers)]
    levels = sorted(covariate.groups().values(), key=np.sum)[-MOST_CATEGORIES:]
    return [*levels, *([] if covariate.numbers is None else [covariate.numbers])]


def _cross_validate(
    score: Callable[[NDArray[np.intp]], list[Floats]], folds: Folds, truth: NDArray
) -> Probabilities:
    """Folds beyond `MOST_FOLDS` are merged, class by class so that none holds out a whole class."""
    folds = sorted(folds, key=lambda fold: truth[fold[0]])
    folds = [np.concatenate(folds[first::MOST_FOLDS]) for first in range(min(len(folds), MOST_FOLDS))]
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        threadpool_limits(1),  # such small products gain more from a fold on each core
        ThreadPoolExecutor(min(cores(), MOST_THREADS)) as pool,
    ):
        return dict(zip(np.concatenate(folds).tolist(), chain(*pool.map(score, folds)), strict=True))


class _Linear:
    """Logistic regression on standardized values, with the classes weighing the same."""

    def __init__(self, values: Floats, truth: NDArray[np.integer]):
        solver = "newton-cholesky" if values.shape[1] <= MOST_NEWTON_FEATURES else "lbfgs"
        self.mean, spread = values.mean(0), values.std(0)
        self.scale = np.where(spread > 1e-12 * np.abs(self.mean), spread, 1)
        self.model = LogisticRegression(class_weight="balanced", solver=solver, max_iter=300)
        self.model.fit((values - self.mean) / self.scale, truth)

    def __call__(self, values: NDArray) -> Floats:
        return self.model.predict_proba((values - self.mean) / self.scale)
