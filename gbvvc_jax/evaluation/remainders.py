"""How much of each unlearned covariate is left: fresh linear probes, tested on held-out subjects."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.covariate import Covariate
from gbvvc_jax.confounds.propensity import main_columns
from gbvvc_jax.evaluation.adjusted import normal_scores
from gbvvc_jax.evaluation.scores import score_subjects
from gbvvc_jax.evaluation.types import Remainder
from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.training.predictions import Predictions
from gbvvc_jax.training.ridge import of_subjects

MOST_ROWS_EACH = 32
FEWEST = 10  # scored subjects
TINY = 1e-30


Embed = Callable[[int, NDArray[np.float32]], NDArray[np.float32]]  # a fold's number and rows -> embeddings


def remainders(
    predictions: Predictions, covariates: Sequence[Covariate], embed: Embed
) -> tuple[Remainder, ...]:
    """Measure how much of each covariate's variance within the classes can still be told.

    Args:
        predictions: The main cross-validation.
        covariates: Those that were unlearned.
        embed: Gives the embeddings of a fold's headline detector.
    """
    corpus, scored = predictions.corpus, score_subjects(predictions)
    if len(scored.subject) < FEWEST or not covariates:
        return tuple(Remainder(each.name) for each in covariates)
    truth, columns = corpus.subjects.class_numbers, [main_columns(each) for each in covariates]
    targets = _within_classes(np.hstack(columns), truth)
    by_features = of_subjects(corpus, np.ones(len(truth), bool), 1) @ targets
    by_embedding = _probe(predictions, embed, targets)
    score = normal_scores(scored.detectors[predictions.protocol.headline.key].ranking)[:, None]

    def explained(guess: Floats, target: Floats) -> float:
        """Return the share of the columns' variance that the guesses explain. A wrong way round is none."""
        guess, target = (_within_classes(each, scored.truth) for each in (guess, target))
        products = np.maximum((guess * target).sum(0), 0) ** 2 / np.maximum((guess**2).sum(0), TINY)
        return float(products.sum() / max((target**2).sum(), TINY))

    found, cuts = [], np.cumsum([each.shape[1] for each in columns])[:-1]
    parts = (np.split(each[scored.subject], cuts, axis=1) for each in (targets, by_features, by_embedding))
    for covariate, target, features, embedding in zip(covariates, *parts, strict=True):
        in_score = explained(score, target) + explained(-score, target)
        # The score comes from the embedding, so it is a second probe of that.
        in_embedding = max(explained(embedding, target), in_score)
        found.append(Remainder(covariate.name, explained(features, target), in_embedding, in_score))
    return tuple(found)


def _probe(predictions: Predictions, embed: Embed, targets: Floats) -> Floats:
    """Guess held-out subjects' `targets` by ridge regression on the others' mean embeddings."""
    corpus, guesses = predictions.corpus, np.zeros_like(targets)
    steps = -(-np.bincount(corpus.subject) // MOST_ROWS_EACH)
    sampled = [
        np.arange(own.start, own.stop, step)
        for own, step in zip(corpus.rows_by_subject(), steps, strict=True)
    ]
    rows, counts = corpus.features[np.concatenate(sampled)], np.array([*map(len, sampled)])
    for fold in predictions.scored_folds:
        held = np.isin(np.arange(len(targets)), predictions.held_out(fold))
        means = np.add.reduceat(embed(fold, rows).astype(float), counts.cumsum() - counts) / counts[:, None]
        means = _within_classes(means, corpus.subjects.class_numbers, ~held)
        means /= np.maximum(means[~held].std(0, keepdims=True), 1e-6)
        known, penalty = means[~held], means.shape[1] * np.eye(means.shape[1])
        guesses[held] = means[held] @ np.linalg.solve(known.T @ known + penalty, known.T @ targets[~held])
    return guesses


def _within_classes(
    values: Floats, truth: NDArray[np.integer], known: NDArray | slice = slice(None)
) -> Floats:
    """Subtract from `values` [subjects, columns] each class's mean among the `known` subjects."""
    classes = np.eye(truth.max() + 1)[truth]
    return values - classes @ np.linalg.lstsq(classes[known], values[known])[0]
