"""Two cross-validations side by side, paired on the subjects that both scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.evaluation.scores import HeldOut, score_subjects
from gbvvc_jax.evaluation.statistics import Sample
from gbvvc_jax.evaluation.types import Gain, Performance
from gbvvc_jax.training.predictions import Predictions


class Obstacle(Enum):
    """Why two runs cannot be paired."""

    OTHER_SUBJECTS = auto()
    OTHER_LABELS = auto()
    OTHER_POSITIVE_CLASS = auto()
    NOBODY_IN_BOTH = auto()


@dataclass(frozen=True)
class Unpaired:
    """A run that cannot be paired with the first, and the number of subjects in which they differ."""

    obstacle: Obstacle
    subjects: int = 0


@dataclass(frozen=True)
class Paired:
    """A run's headline detector minus the first run's."""

    subjects: int
    gain: Gain
    has_other_rows: bool
    has_other_folds: bool


@dataclass(frozen=True)
class Compared:
    """One run's headline detector, and how it stands beside the first run's. The first has no `pairing`."""

    performance: Performance | None
    pairing: Paired | Unpaired | None


def compare_predictions(runs: Sequence[Predictions]) -> list[Compared]:
    """Set each of `runs` against the first. Return an entry for each, the first included."""
    held_out, compared = [score_subjects(run) for run in runs], []
    for number, (run, own) in enumerate(zip(runs, held_out, strict=True)):
        scores = own.detectors[run.protocol.headline.key]
        performance = Sample(own.truth, own.positive).performance(scores) if len(own.subject) else None
        pairing = (_obstacle(run, runs[0]) or _paired(run, own, runs[0], held_out[0])) if number else None
        compared.append(Compared(performance, pairing))
    return compared


def _obstacle(run: Predictions, first: Predictions) -> Unpaired | None:
    """IDs such as 1, 2, 3 recur in unrelated corpora, so having some in common is not enough."""
    ours, theirs = run.corpus.subjects, first.corpus.subjects
    if in_one := {*ours.ids} ^ {*theirs.ids}:
        return Unpaired(Obstacle.OTHER_SUBJECTS, len(in_one))
    labels = dict(zip(theirs.ids, theirs.labels, strict=True))
    if relabelled := sum(labels[i] != label for i, label in zip(ours.ids, ours.labels, strict=True)):
        return Unpaired(Obstacle.OTHER_LABELS, relabelled)
    if run.positive != first.positive and len(ours.classes) > 2:
        return Unpaired(Obstacle.OTHER_POSITIVE_CLASS)
    return None


def _paired(run: Predictions, own: HeldOut, first: Predictions, other: HeldOut) -> Paired | Unpaired:
    ids = np.array(run.corpus.subjects.ids)[own.subject], np.array(first.corpus.subjects.ids)[other.subject]
    _, ours, theirs = np.intersect1d(*ids, return_indices=True)
    if not len(ours):
        return Unpaired(Obstacle.NOBODY_IN_BOTH)
    scores = own.detectors[run.protocol.headline.key].among(ours)
    if run.positive != first.positive:
        scores = replace(scores, score=1 - scores.score, offset=-scores.offset)
    sample = Sample(other.truth[theirs], first.positive)
    return Paired(
        subjects=len(ours),
        gain=sample.paired(scores, other.detectors[first.protocol.headline.key].among(theirs)),
        has_other_rows=not _same_rows(run.corpus, first.corpus),
        has_other_folds=bool((own.fold[ours] != other.fold[theirs]).any()),
    )


def _same_rows(one: Corpus, other: Corpus) -> bool:
    is_cut_alike = np.array_equal(one.recording, other.recording)
    return is_cut_alike and np.array_equal(one.features, other.features, equal_nan=True)
