"""Simpler detectors on the network's folds. A fold is the numbers of the subjects that it holds out."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.evaluation.covariates import Covariate
from gbvvc_jax.evaluation.intervals import Floats

MOST_FOLDS = 200
MOST_VALUES = 120_000_000  # that logistic regression is fitted to, over all folds
MOST_NEWTON_FEATURES = 150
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


@threadpool_limits.wrap(1)  # threads slow such small products down
def logistic(corpus: Corpus, folds: Folds) -> Probabilities:
    """Logistic regression on the rows of features."""
    rows_of, step = corpus.rows_by_subject(), row_step(corpus, folds)
    fitted = np.concatenate([np.arange(rows.start, rows.stop, step) for rows in rows_of])
    features, subject = corpus.features[fitted].astype(float), corpus.subject[fitted]
    truth = corpus.subjects.class_numbers
    probabilities: Probabilities = {}
    for fold in _merged(folds, truth):
        known = ~np.isin(subject, fold)
        linear = _Linear(features[known], truth[subject[known]])
        probabilities |= {int(held): linear(corpus.features[rows_of[held]]) for held in fold}
    return probabilities


@threadpool_limits.wrap(1)
def confounds(covariates: Sequence[Covariate], truth: NDArray[np.integer], folds: Folds) -> Probabilities:
    """No speech: the mean of logistic regression, for trends, and a pruned tree, for bands and cuts."""
    facts = np.column_stack([column for covariate in covariates for column in _columns(covariate)])
    probabilities: Probabilities = {}
    for fold in _merged(folds, truth):
        known = ~np.isin(np.arange(len(truth)), fold)
        usual = np.ma.median(np.ma.masked_invalid(facts[known]), 0).filled(0)
        filled = np.where(np.isnan(facts), usual, facts)
        # A split stays if it gains what a chi-squared of 8 does.
        tree = DecisionTreeClassifier(class_weight="balanced", ccp_alpha=4 / known.sum(), random_state=0)
        by_tree = tree.fit(filled[known], truth[known]).predict_proba(filled[fold])
        both = (by_tree + _Linear(filled[known], truth[known])(filled[fold])) / 2
        probabilities |= dict(zip(fold.tolist(), both[:, None], strict=True))
    return probabilities


def _columns(covariate: Covariate) -> list[NDArray]:
    if covariate.is_continuous:
        return [np.asarray(covariate.numbers)]
    levels = sorted(covariate.groups().values(), key=np.sum)[-MOST_CATEGORIES:]
    return [*levels, *([] if covariate.numbers is None else [covariate.numbers])]


def _merged(folds: Folds, truth: NDArray[np.integer]) -> Folds:
    """At most `MOST_FOLDS`, dealt class by class so that none holds out a whole class."""
    folds = sorted(folds, key=lambda fold: truth[fold[0]])
    return [np.concatenate(folds[first::MOST_FOLDS]) for first in range(min(len(folds), MOST_FOLDS))]


class _Linear:
    """Logistic regression on standardized values, with the classes weighing the same."""

    def __init__(self, values: Floats, truth: NDArray[np.integer]):
        solver = "newton-cholesky" if values.shape[1] <= MOST_NEWTON_FEATURES else "lbfgs"
        self.scaler = StandardScaler()
        self.model = LogisticRegression(class_weight="balanced", solver=solver, max_iter=300)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.model.fit(self.scaler.fit_transform(values), truth)

    def __call__(self, values: NDArray) -> Floats:
        return self.model.predict_proba(self.scaler.transform(values.astype(float)))
