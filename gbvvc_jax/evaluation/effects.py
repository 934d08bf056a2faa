"""What carries the effect: how each feature differs between the classes, and how it tracks the score."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from gbvvc_jax.confounds.covariate import FEWEST_SHOWN
from gbvvc_jax.corpus.names import ENCODER_PREFIXES
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.evaluation.ranks import Group, mann_whitney, shift, spearman_within
from gbvvc_jax.evaluation.scores import HeldOut
from gbvvc_jax.evaluation.types import Effect, Effects, Estimate
from gbvvc_jax.support.numbers import ALPHA, Floats

BLOCK = 64  # features at a time, which bounds the memory


def effects(corpus: Corpus, held_out: HeldOut, score: Floats) -> Effects:
    """Compare the positive class with the rest in each feature whose name means something.

    Args:
        corpus: The corpus. All of its subjects are compared, each by the mean of their rows.
        held_out: The subjects who were scored.
        score: The headline detector's ranking of those, [scored subjects].

    Returns:
        The figures, with Bonferroni's correction for all the features that could be compared.
    """
    names, is_positive = corpus.feature_names, corpus.subjects.class_numbers == held_out.positive
    is_audio = corpus.feature_settings is not None
    nameable = [n for n, name in enumerate(names) if not (is_audio and name.startswith(ENCODER_PREFIXES))]
    comparable, unfit = [], []
    for columns, values in _subject_means(corpus, nameable):
        sizes = (np.isfinite(values[:, own]).sum(1).tolist() for own in (is_positive, ~is_positive))
        varies = np.fmax.reduce(values, 1) > np.fmin.reduce(values, 1)
        for column, has_spread, positives, others in zip(columns, varies, *sizes, strict=True):
            if has_spread and min(positives, others) >= FEWEST_SHOWN:
                comparable.append(column)
            else:
                unfit.append(Effect(names[column], positives, others))

    tests, found = len(comparable), []
    for columns, values in _subject_means(corpus, comparable):
        first, second, alpha = (
            Group.of(values[:, is_positive]),
            Group.of(values[:, ~is_positive]),
            ALPHA / tests,
        )
        delta, z = mann_whitney(values, is_positive, alpha)
        p_value, difference = 2 * stats.norm.sf(z), shift(first, second, alpha)
        correlation = spearman_within(values[:, held_out.subject], score, held_out.truth, alpha)
        typical = first.trimmed_mean(), second.trimmed_mean()
        is_tied = first.is_mostly_tied() | second.is_mostly_tied()
        for n, column in enumerate(columns):
            effect = Effect(
                name=names[column],
                positives=int(first.size[n]),
                others=int(second.size[n]),
                typical_positive=float(typical[0][n]),
                typical_other=float(typical[1][n]),
                difference=_estimate(difference[n]),
                cliffs_delta=_estimate(delta[n]),
                p_value=float(p_value[n]),
                p_corrected=float(min(tests * p_value[n], 1)),
                score_correlation=_estimate(correlation[n]),
                mostly_tied=bool(is_tied[n]),
            )
            found.append((z[n], effect))
    found.sort(key=lambda pair: -pair[0])  # by z, since the smallest p-values round to 0
    return Effects(tests, (*(effect for _, effect in found), *unfit))


def _subject_means(corpus: Corpus, columns: Sequence[int]) -> Iterator[tuple[Sequence[int], Floats]]:
    """Yield some of the columns with their means [features, subjects], over the rows that have a value."""
    starts = np.array([rows.start for rows in corpus.rows_by_subject()])
    for start in range(0, len(columns), BLOCK):
        own = columns[start : start + BLOCK]
        rows = np.ascontiguousarray(corpus.features.take(own, 1).T, np.float64)
        if rows.shape[1] > len(starts):
            known = np.isfinite(rows)
            counts = np.add.reduceat(known, starts, 1, dtype=int)
            rows = np.add.reduceat(np.where(known, rows, 0), starts, 1) / np.where(counts, counts, np.nan)
        yield own, rows


def _estimate(figures: NDArray[np.float64]) -> Estimate | None:  # [3]: the value and the ends
    return None if np.isnan(figures).any() else Estimate(*figures.tolist())
