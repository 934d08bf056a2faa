"""A detector's figures with their intervals, and two detectors against each other."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from gbvvc_jax.evaluation.accuracy import auc, subject_figures, vote
from gbvvc_jax.evaluation.intervals import ALPHA, Bootstrap, Estimate, Floats, auc_interval, wilson

CALIBRATION_BINS = 5


class Scores(NamedTuple):
    """What a detector said of held-out subjects. Each is [subjects]."""

    vote: NDArray[np.integer]  # a class number
    score: Floats  # her mean probability of the positive class
    accuracy: Floats  # the share of her rows classed right
    offset: Floats  # of her fold, which is taken off the score to rank her among other folds' subjects
    alike: NDArray[np.integer] | None = None  # shared by subjects of whom the detector was told the same

    @classmethod
    def of(
        cls,
        probabilities: Sequence[NDArray],
        truth: NDArray[np.integer],
        positive: int,
        offset: ArrayLike = 0.0,
    ) -> "Scores":
        """From each subject's probabilities [her rows, classes]."""
        own = [subject_figures(rows, t, positive) for rows, t in zip(probabilities, truth, strict=True)]
        score, accuracy = (np.array([one[name] for one in own]) for name in ("score", "acc"))
        return cls(
            np.array([vote(rows) for rows in probabilities], int),
            score,
            accuracy,
            np.full(len(own), offset, float),
        )

    @property
    def ranking(self) -> Floats:
        return self.score - self.offset

    def auc(self, measure: Callable[[Floats], Any]) -> Any:
        """The AUC by `measure`, in which two subjects who are `alike` tie.

        Otherwise a case always ranks below her twin among the controls, whose fold trained on her.
        """
        if self.alike is None:
            return measure(self.ranking)
        # These two rankings differ only within such groups.
        groups = self.alike * (1 + np.ptp(self.ranking))
        return measure(self.ranking) + measure(groups) - measure(groups + self.ranking)

    def among(self, chosen: NDArray) -> "Scores":
        columns: list[Any] = [None if column is None else column[chosen] for column in self]
        return Scores(*columns)


class Sample:
    """Held-out subjects, one or more. A figure that they cannot give is None."""

    def __init__(self, truth: NDArray[np.integer], positive: int):
        self.truth, self.positive, self.is_positive = truth, positive, truth == positive
        self.bootstrap = Bootstrap(truth)
        # The smallest class limits what is known of an AUC or a balanced accuracy.
        self.fewest = int(min(self.is_positive.sum(), (~self.is_positive).sum()))
        sizes = [int(members.sum()) for members in self.bootstrap.members]
        self.balanced_size = len(sizes) * min(sizes) if len(sizes) > 1 else 0

    def figures(self, scores: Scores) -> dict[str, Estimate | None]:
        right, called, is_positive = scores.vote == self.truth, scores.vote == self.positive, self.is_positive
        mean, count = self.bootstrap.mean, len(right)
        return {
            "frame_accuracy": self._estimate(mean(scores.accuracy), count),
            "subject_accuracy": wilson(right),
            "balanced_accuracy": self._estimate(self.bootstrap.balanced_mean(right), self.balanced_size),
            "sensitivity": wilson(called[is_positive]),
            "specificity": wilson(~called[~is_positive]),
            "f1": _f1(wilson(right[called | is_positive])),
            "auc": self.auc(scores),
            "brier": self._estimate(mean((scores.score - is_positive) ** 2), count),
            "calibration_error": self._calibration_error(scores.score),
        }

    def auc(self, scores: Scores) -> Estimate | None:
        if not self.fewest:
            return None
        value = scores.auc(lambda ranking: auc(ranking, self.is_positive))
        positives = int(self.is_positive.sum())
        return auc_interval(min(max(value, 0.0), 1.0), positives, len(self.truth) - positives)

    def paired(self, first: Scores, second: Scores) -> dict[str, Any]:
        """The first's figures minus the second's, and McNemar's exact test on who is classed right."""
        gain = (first.vote == self.truth).astype(int) - (second.vote == self.truth)
        won, lost = int((gain > 0).sum()), int((gain < 0).sum())
        return {
            "auc": self._estimate(self._aucs(first) - self._aucs(second), 2 * self.fewest, True),
            "subject_accuracy": self._estimate(self.bootstrap.mean(gain), len(gain), True),
            "balanced_accuracy": self._estimate(self.bootstrap.balanced_mean(gain), self.balanced_size, True),
            "won": won,
            "lost": lost,
            "mcnemar_p": float(stats.binomtest(won, won + lost).pvalue) if won + lost else 1.0,
        }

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
    value, low, high = (2 * j / (1 + j) for j in (overlap["value"], overlap["low"], overlap["high"]))
    return Estimate(value=value, low=low, high=high)


def calibration_bins(score: Floats) -> NDArray[np.intp]:
    return np.minimum(score * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)


def confusion(truth: NDArray[np.integer], said: NDArray[np.integer], classes: int) -> list[list[int]]:
    """Counts [true class, class said]."""
    return np.bincount(truth * classes + said, minlength=classes**2).reshape(classes, classes).tolist()
