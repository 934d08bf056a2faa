"""How much of each unlearned covariate is left: fresh linear probes, tested on held-out subjects."""

from collections.abc import Callable, Sequence

import numpy as np

from gbvvc_jax.confounds.covariate import Covariate, Floats
from gbvvc_jax.confounds.propensity import main_columns
from gbvvc_jax.evaluation.adjusted import normal_scores
from gbvvc_jax.evaluation.scores import score_subjects
from gbvvc_jax.evaluation.types import Remainder
from gbvvc_jax.training.predictions import Predictions
from gbvvc_jax.training.ridge import of_subjects

MOST_ROWS_EACH = 32
FEWEST = 10  # scored subjects


def remainders(
    predictions: Predictions, covariates: Sequence[Covariate], embed: Callable[[int, np.ndarray], np.ndarray]
) -> tuple[Remainder, ...]:
    """Measure how much of each covariate's variance within the classes can still be told.

    Args:
        predictions: The main cross-validation.
        covariates: Those that were unlearned.
        embed: Gives the headline detector's embeddings, from a fold's number and rows of features.
    """
    corpus, scored = predictions.corpus, score_subjects(predictions)
    if len(scored.subject) < FEWEST or not covariates:
        return tuple(Remainder(each.name) for each in covariates)
    truth, own = corpus.subjects.class_numbers, [main_columns(each) for each in covariates]

    def within_classes(values: Floats, among: np.ndarray) -> Floats:
        classes = np.eye(truth.max() + 1)[truth[among]]
        return values - classes @ np.linalg.lstsq(classes, values)[0]

    everybody = np.arange(len(truth))
    targets = within_classes(np.hstack(own), everybody)
    sampled = [
        np.arange(r.start, r.stop, -(-(r.stop - r.start) // MOST_ROWS_EACH)) for r in corpus.rows_by_subject()
    ]
    rows, counts = corpus.features[np.concatenate(sampled)], np.array([*map(len, sampled)])
    by_embedding = np.zeros_like(targets)
    for fold in predictions.scored_folds:
        held = predictions.held_out(fold)
        known = np.setdiff1d(everybody, held)
        means = np.add.reduceat(embed(fold, rows).astype(float), counts.cumsum() - counts) / counts[:, None]
        means -= (
            np.eye(truth.max() + 1)[truth]
            @ np.linalg.lstsq(np.eye(truth.max() + 1)[truth[known]], means[known])[0]
        )
        means /= np.maximum(means[known].std(0, keepdims=True), 1e-6)
        x = means[known]
        by_embedding[held] = means[held] @ np.linalg.solve(
            x.T @ x + np.eye(x.shape[1]) * x.shape[1], x.T @ targets[known]
        )
    by_features = of_subjects(corpus, np.ones(len(truth), bool), 1) @ targets
    score = within_classes(
        normal_scores(scored.detectors[predictions.protocol.headline.key].ranking), scored.subject
    )

    def explained(guess: Floats, target: Floats, is_signed: bool = True) -> float:
        """Return the share of the columns' variance that their correlations with a guess explain."""
        guess, target = (within_classes(each, scored.subject) for each in (guess, target[scored.subject]))
        products = (guess * target).sum(0)
        products = np.maximum(products, 0) if is_signed else products
        return float(
            (products**2 / np.maximum((guess**2).sum(0), 1e-30)).sum() / max((target**2).sum(), 1e-30)
        )

    found, ends = [], np.cumsum([0, *(each.shape[1] for each in own)])
    for each, start, stop in zip(covariates, ends, ends[1:], strict=False):
        target = targets[:, start:stop]
        in_score = explained(score[:, None], target, is_signed=False)
        features, embedding = (
            explained(x[scored.subject, start:stop], target) for x in (by_features, by_embedding)
        )
        found.append(Remainder(each.name, features, max(embedding, in_score), in_score))
    return tuple(found)
