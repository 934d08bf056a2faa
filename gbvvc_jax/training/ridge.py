"""Ridge regression's scores of subjects whom it never saw, in closed form and for any targets at once."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.support.threads import one_blas_thread
from gbvvc_jax.training.scaler import Scaler

MOST_ROWS, MOST_ROWS_EACH = 1500, 16  # beyond them, a subject's neighbouring rows are averaged


def ridge_noise(noise: float, features: int, subjects: int) -> float:
    """Scale the setting `train.noise`. Fewer subjects, and more features, leave more to chance."""
    return noise * float(np.sqrt(features / subjects))


def leave_one_out(rows: Floats, subject: NDArray[np.integer], weight: Floats, noise: float) -> Floats:
    """Return the matrix that turns the subjects' targets into their scores when each is held out.

    Args:
        rows: Standardized rows, [rows, features], sorted by subject.
        subject: Each row's subject, counted from 0 with none left out.
        weight: Each subject's weight, which their rows share. They sum to 1.
        noise: The root of the ridge penalty.

    Returns:
        [subjects, subjects], with zeros on the diagonal. A score is the mean over the subject's rows. It
        leaves out the others' mean target, which would rank every case a little too low.
    """
    count = len(weight)
    kept = np.minimum(np.bincount(subject), np.clip(MOST_ROWS // count, 1, MOST_ROWS_EACH))
    starts, ends = np.searchsorted(subject, np.arange(count + 1)), np.append(0, kept.cumsum())
    cuts = np.concatenate(
        [a + np.arange(n) * (b - a) // n for (a, b), n in zip(pairwise(starts), kept, strict=True)]
    )
    rows = np.add.reduceat(rows, cuts) / np.diff(cuts, append=len(rows)).astype(rows.dtype)[:, None]
    share = (weight / kept).repeat(kept)
    inverse = linalg.inv(rows @ rows.T + np.diag(max(noise, 1e-2) ** 2 / share), overwrite_a=True)
    sums = inverse.sum(0)
    inverse -= np.outer(sums, sums / sums.sum())  # an intercept that is not shrunk
    by_target = np.add.reduceat(inverse, ends[:-1], 1)
    errors = [
        np.linalg.solve(inverse[a:b, a:b], np.ones(b - a) / (b - a)) @ by_target[a:b]
        for a, b in pairwise(ends)
    ]
    scores = -np.array(errors) - weight[None] / (1 - weight[:, None])
    np.fill_diagonal(scores, 0)
    return scores


def of_subjects(corpus: Corpus, kept: NDArray[np.bool_], noise: float) -> Floats:
    """Return `leave_one_out` for the `kept` subjects, at the setting `train.noise`. It sees no label."""
    features = corpus.features[kept[corpus.subject]]
    rows = Scaler.of(features)(features)
    subject, count = (kept.cumsum() - 1)[corpus.subject[kept[corpus.subject]]], int(kept.sum())
    with one_blas_thread():
        return leave_one_out(
            rows, subject, np.full(count, 1 / count), ridge_noise(noise, rows.shape[1], count)
        )
