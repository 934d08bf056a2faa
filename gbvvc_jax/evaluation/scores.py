"""From probabilities of rows to scores of subjects, who are the unit of every figure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gbvvc_jax.evaluation.offsets import fold_offsets
from gbvvc_jax.evaluation.types import DetectorMeans, EncoderMeans, Means
from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.training.predictions import Predictions


def vote(probabilities: NDArray[np.floating]) -> int:
    """Return the class that most of a subject's rows [rows, classes] get. The mean breaks a tie."""
    votes = np.bincount(probabilities.argmax(1), minlength=probabilities.shape[1])
    return int(np.where(votes == votes.max(), probabilities.mean(0, np.float64), -1).argmax())


def auc(scores: ArrayLike, is_positive: ArrayLike) -> float | None:
    """Return the chance that a positive subject outscores another, with ties as half. It needs both kinds."""
    scores, is_positive = np.asarray(scores), np.asarray(is_positive, bool)
    positives, others = scores[is_positive], np.sort(scores[~is_positive])
    if not len(positives) or not len(others):
        return None
    beaten = np.searchsorted(others, positives, "left") + np.searchsorted(others, positives, "right")
    return float(beaten.mean() / 2 / len(others))


@dataclass(frozen=True)
class Scores:
    """What one detector said of held-out subjects. Each array is [subjects]."""

    vote: NDArray[np.integer]  # the class that most of the subject's rows get
    score: Floats  # the mean probability of the positive class
    accuracy: Floats  # the share of rows classed right
    offset: Floats  # of the subject's fold. It is subtracted before subjects of different folds are ranked

    @staticmethod
    def of(
        probabilities: Sequence[NDArray], truth: NDArray[np.integer], positive: int, offset: ArrayLike = 0.0
    ) -> "Scores":
        """Sum up each subject's `probabilities` [rows, classes], given their true class numbers."""
        pairs = zip(probabilities, truth, strict=True)
        return Scores(
            vote=np.array([vote(rows) for rows in probabilities], int),
            score=np.array([rows[:, positive].mean(dtype=np.float64) for rows in probabilities]),
            accuracy=np.array([(rows.argmax(1) == label).mean() for rows, label in pairs]),
            offset=np.full(len(probabilities), offset, float),
        )

    @property
    def ranking(self) -> Floats:
        """Scores that can be compared between folds."""
        return self.score - self.offset

    @property
    def ranking_with_ties(self) -> Floats:
        """The ranking for a ROC curve, in which subjects whom the detector cannot tell apart are level."""
        return self.ranking

    def auc(self, measure: Callable[[Floats], Any]) -> Any:
        """Return the AUC, as `measure` works it out from a ranking."""
        return measure(self.ranking)

    def among(self, chosen: NDArray) -> Self:
        """Return the scores of the subjects that `chosen` picks, as a mask or by position."""
        return type(self)(**{name: column[chosen] for name, column in vars(self).items()})


@dataclass(frozen=True)
class SpeakerAccuracy:
    """How often speakers are named from an encoder, in each subject's fold. NaN where it is not measured."""

    own_head: Floats
    strong_probe: Floats


@dataclass(frozen=True)
class HeldOut:
    """The subjects of the folds that did not fail, in the order of their IDs. Each array is [subjects]."""

    subject: NDArray[np.intp]  # position in the corpus
    truth: NDArray[np.integer]  # class number
    fold: NDArray[np.intp]  # counted from 0
    positive: int
    detectors: Mapping[str, Scores]  # by the key of a model in the protocol
    encoders: Mapping[str, SpeakerAccuracy]

    def among(self, chosen: NDArray) -> "HeldOut":
        """Return the subjects that `chosen` picks, as a mask or by position."""
        return HeldOut(
            self.subject[chosen],
            self.truth[chosen],
            self.fold[chosen],
            self.positive,
            {key: own.among(chosen) for key, own in self.detectors.items()},
            {
                key: SpeakerAccuracy(x.own_head[chosen], x.strong_probe[chosen])
                for key, x in self.encoders.items()
            },
        )

    def means(self) -> Means:
        """Average over the subjects."""

        def mean(values: NDArray) -> float | None:
            return float(np.nanmean(values)) if np.isfinite(values).any() else None

        is_positive = self.truth == self.positive
        return Means(
            detectors={
                key: DetectorMeans(
                    mean(own.accuracy), mean(own.vote == self.truth), auc(own.ranking, is_positive)
                )
                for key, own in self.detectors.items()
            },
            encoders={
                key: EncoderMeans(mean(own.own_head), mean(own.strong_probe))
                for key, own in self.encoders.items()
            },
        )


def score_subjects(predictions: Predictions, with_offsets: bool = True) -> HeldOut:
    """Sum a cross-validation up by subject.

    Args:
        predictions: The cross-validation.
        with_offsets: Whether to correct the folds' scores, if the records allow it. Cross-validations
            that are compared must agree in this.
    """
    corpus, protocol, positive = predictions.corpus, predictions.protocol, predictions.positive
    classes = corpus.subjects.class_numbers
    members = {number: predictions.held_out(number) for number in predictions.scored_folds}
    pairs = sorted((subject, number) for number, own in members.items() for subject in own)
    subject, fold = np.array(pairs, np.intp).reshape(-1, 2).T
    records = [predictions.folds[number] for number in fold]
    places: dict[int, NDArray[np.intp]] = {}  # where each subject's rows stand in their fold's record
    for number, own in members.items():
        whose = corpus.subject[predictions.folds[number].rows]
        order = np.argsort(whose, kind="stable")
        places |= zip(own, np.split(order, np.searchsorted(whose[order], own[1:])), strict=True)

    def scores(key: str) -> Scores:
        offsets = np.zeros(len(predictions.folds))
        if with_offsets and predictions.has_references and members:
            levels = [predictions.folds[number].reference[key][positive] for number in members]
            offsets[list(members)] = fold_offsets(levels, [classes[own] for own in members.values()])
        rows = [r.probabilities[key][places[each]] for each, r in zip(subject, records, strict=True)]
        return Scores.of(rows, classes[subject], positive, offsets[fold])

    encoders = {
        each.owner.key: SpeakerAccuracy(
            np.array([r.accuracy.get(each.speaker_key, np.nan) for r in records]),
            np.maximum(
                [r.accuracy.get(each.probe, np.nan) for r in records],
                [r.lda_accuracy.get(each.probe, np.nan) for r in records],
            ),
        )
        for each in protocol.encoders
    }
    detectors = {role.key: scores(role.key) for role in protocol.detectors}
    return HeldOut(subject, classes[subject], fold, positive, detectors, encoders)
