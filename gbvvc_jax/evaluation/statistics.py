"""A detector's figures with their intervals, and two detectors against each other."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from gbvvc_jax.evaluation.intervals import Bootstrap, auc_interval, wilson
from gbvvc_jax.evaluation.scores import Scores, auc
from gbvvc_jax.evaluation.types import Estimate, Gain, Performance, Roc
from gbvvc_jax.support.numbers import ALPHA, Floats

CALIBRATION_BINS = 5


class Sample:
    """Held-out subjects, one or more. A figure that they cannot give is None.

    Args:
        truth: Each subject's class number.
        positive: The number of the class with the condition.
    """

    def __init__(self, truth: NDArray[np.integer], positive: int):
        self.truth, self.positive, self.is_positive = truth, positive, truth == positive
        # The smallest class limits what is known of an AUC or a balanced accuracy.
        self.fewest = int(min(self.is_positive.sum(), (~self.is_positive).sum()))
        sizes = np.unique(truth, return_counts=True)[1].tolist()
        self.balanced_size = len(sizes) * min(sizes) if len(sizes) > 1 else 0

    @cached_property
    def bootstrap(self) -> Bootstrap:
        """The resamples, which an AUC alone does not need."""
        return Bootstrap(self.truth)

    def performance(self, scores: Scores) -> Performance:
        """Work out a detector's figures from its `scores` of these subjects."""
        right, called, is_positive = scores.vote == self.truth, scores.vote == self.positive, self.is_positive
        mean, count = self.bootstrap.mean, len(right)
        return Performance(
            frame_accuracy=self._estimate(mean(scores.accuracy), count),
            subject_accuracy=wilson(right),
            balanced_accuracy=self._estimate(self.bootstrap.balanced_mean(right), self.balanced_size),
            sensitivity=wilson(called[is_positive]),
            specificity=wilson(~called[~is_positive]),
            f1=_f1(wilson(right[called | is_positive])),
            auc=self.auc(scores),
            brier=self._estimate(mean((scores.score - is_positive) ** 2), count),
            calibration_error=self._calibration_error(scores.score),
        )

    def auc(self, scores: Scores) -> Estimate | None:
        """Estimate the AUC alone."""
        if not self.fewest:
            return None
        value = scores.auc(lambda ranking: auc(ranking, self.is_positive))
        positives = int(self.is_positive.sum())
        return auc_interval(min(max(value, 0.0), 1.0), positives, len(self.truth) - positives)

    def roc(self, scores: Scores) -> Roc:
        """Trace the ROC curve. It needs subjects with and without the condition."""
        level = np.unique(-scores.ranking_with_ties, return_inverse=True)[1]
        steps = np.array([np.bincount(level, kind) for kind in (~self.is_positive, self.is_positive)])
        turns = steps[0, :-1] * steps[1, 1:] != steps[1, :-1] * steps[0, 1:]
        corners = (steps.cumsum(1) / steps.sum(1, keepdims=True))[:, np.append(turns, True)]
        return Roc(*((0.0, *own) for own in corners.tolist()))

    def paired(self, first: Scores, second: Scores) -> Gain:
        """Subtract the second's figures from the first's, and test who is classed right by McNemar."""
        gain = (first.vote == self.truth).astype(int) - (second.vote == self.truth)
        won, lost = int((gain > 0).sum()), int((gain < 0).sum())
        return Gain(
            auc=self._estimate(self._aucs(first) - self._aucs(second), 2 * self.fewest, True),
            subject_accuracy=self._estimate(self.bootstrap.mean(gain), len(gain), True),
            balanced_accuracy=self._estimate(self.bootstrap.balanced_mean(gain), self.balanced_size, True),
            won=won,
            lost=lost,
            mcnemar_p=float(stats.binomtest(won, won + lost).pvalue) if won + lost else 1.0,
        )

    def _aucs(self, scores: Scores) -> Floats:
        return scores.auc(lambda x: self.bootstrap.auc(x, self.is_positive)) if self.fewest else np.empty(0)

    def _estimate(self, figure: Floats, subjects: int, is_difference: bool = False) -> Estimate | None:
        return self.bootstrap.estimate(figure, subjects, is_difference) if subjects else None

    def _calibration_error(self, score: Floats) -> Estimate:
        """A sum of absolute gaps is biased upwards, so its interval is a radius: how far the gaps move."""
        member = calibration_bins(score)[:, None] == np.arange(CALIBRATION_BINS)
        gaps = self.bootstrap.mean(member * (self.is_positive - score)[:, None])  # [samples, bins]
        moves = np.abs(gaps[1:] - gaps[0]).sum(1) + self.bootstrap.halves[0] / len(score)
        value, radius = float(np.abs(gaps[0]).sum()), float(np.quantile(moves, 1 - ALPHA))
        return Estimate(value=value, low=max(value - radius, 0.0), high=min(value + radius, 1.0))


def _f1(overlap: Estimate | None) -> Estimate | None:
    """F1 rises with TP / (TP + FP + FN), which is a share and has Wilson's interval."""
    if overlap is None:
        return None
    value, low, high = (2 * j / (1 + j) for j in (overlap.value, overlap.low, overlap.high))
    return Estimate(value=value, low=low, high=high)


def calibration_bins(score: Floats) -> NDArray[np.intp]:
    """Return the number of each score's bin. The bins are equally wide."""
    return np.minimum(score * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)


def confusion(
    truth: NDArray[np.integer], given: NDArray[np.integer], classes: int
) -> tuple[tuple[int, ...], ...]:
    """Count how often each true class is `given` each class, as [true class][class given]."""
    counts = np.bincount(truth * classes + given, minlength=classes**2).reshape(classes, classes)
    return tuple(map(tuple, counts.tolist()))
