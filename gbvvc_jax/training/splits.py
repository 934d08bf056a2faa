"""Who is held out and which rows train: the table of runs, built on the host."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from gbvvc_jax.corpus.describe import positive_class
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError


class Rows(NamedTuple):
    """Row numbers, padded to one length for all runs. The padding repeats the first."""

    index: Any  # int [capacity]
    size: Any  # int, how many are real


class Run(NamedTuple):
    """All that tells one run from another. Held-out subjects appear in `held_out` and nowhere else."""

    seed: Any  # uint32 [2]
    weight: Any  # lambda
    label: Any  # int [subjects]
    known: Any  # bool [subjects], the training speakers
    mean: Any  # [1, features]
    scale: Any  # [1, features]
    training: Rows  # sorted by group
    group_sizes: Any  # int [groups]; a pass draws equally from the groups
    validation: Rows
    held_out: Rows


def check_folds(folds: int, subjects: int) -> None:
    if folds > subjects:
        raise InputError(f"split.folds must be at most the number of subjects, {subjects}, not {folds}")


def make_folds(subjects: Subjects, folds: int, seed: int) -> list[NDArray[np.intp]]:
    """The subjects that each fold holds out: one each, or dealt class by class to `folds` folds."""
    count = len(subjects.ids)
    if not folds:
        return list(np.arange(count)[:, None])
    shuffled = np.random.default_rng(seed).permutation(count)
    by_class = shuffled[np.argsort(subjects.class_numbers[shuffled], kind="stable")]
    return [np.sort(by_class[fold::folds]) for fold in range(folds)]


def _own_draws(corpus: Corpus, subject: int, seed: int, purpose: str) -> np.random.Generator:
    """Draws that depend on one subject's ID alone, so that nobody else's data can shift them."""
    digest = hashlib.sha256(f"{seed} {purpose} {corpus.subjects.ids[subject]}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def validation_rows(corpus: Corpus, share: float, seed: int) -> NDArray[np.bool_]:  # [rows]
    """Whole recordings: `share` of each subject's, at least one, and never all.

    Segments of one file share its room and microphone, so they stay together if she has several files.
    """
    chosen, file = np.zeros(len(corpus.recording), bool), _files(corpus)
    for subject, rows in enumerate(corpus.rows_by_subject()):
        unit = file[rows] if np.ptp(file[rows]) else corpus.recording[rows]
        own = np.unique(unit)
        count = min(max(int(share * len(own) + 0.5), 1), len(own) - 1)
        chosen[rows] = np.isin(unit, _own_draws(corpus, subject, seed, "validation").permutation(own)[:count])
    return chosen


def _files(corpus: Corpus) -> NDArray[np.int64]:  # [rows]
    return np.array(corpus.recording_facts.get("file", range(len(corpus.recording_names))), int)[
        corpus.recording
    ]


def _without_a_quarter(
    corpus: Corpus, rows: NDArray[np.bool_], positive: int, seed: int
) -> NDArray[np.bool_]:
    """`rows`, less a quarter of those of each subject in the positive class."""
    kept, labels = rows.copy(), corpus.subjects.class_numbers
    for subject, own in enumerate(corpus.rows_by_subject()):
        if labels[subject] == positive:
            draws, candidates = (
                _own_draws(corpus, subject, seed, "quarter"),
                own.start + np.flatnonzero(rows[own]),
            )
            # Rounding at random drops a quarter on average even of subjects with two rows.
            count = min(int(len(candidates) / 4 + draws.random()), len(candidates) - 1)
            kept[draws.permutation(candidates)[:count]] = False
    return kept


class RunTable:
    """One run for each set of held-out subjects. Runs are built when asked for, to bound memory."""

    def __init__(
        self,
        corpus: Corpus,
        config: ConfigDict,
        held_out: Sequence[NDArray[np.intp]],
        limit: int | None = None,
    ):
        self.corpus, self.config, self.held_out = corpus, config, held_out[:limit]
        self.positive = corpus.subjects.classes.index(positive_class(corpus.subjects, config.data.positive))
        self.validation = validation_rows(corpus, config.split.validation, config.seed)
        self.training = ~self.validation
        self.capacity = int(self.training.sum())
        if config.train.balance == "quarter":
            self.training = _without_a_quarter(corpus, self.training, self.positive, config.seed)
        rows_of = np.bincount(corpus.subject)
        self.most_held_out = max(int(rows_of[subjects].sum()) for subjects in held_out)

    @property
    def splits_files(self) -> bool:
        """Whether some file has segments among both the training and the validation rows."""
        file = _files(self.corpus)
        return bool(np.isin(file[self.validation], file[~self.validation]).any())

    def __len__(self) -> int:
        return len(self.held_out)

    def __getitem__(self, number: int) -> Run:
        corpus, config = self.corpus, self.config
        known = ~np.isin(np.arange(len(corpus.subjects.ids)), self.held_out[number])
        label = np.where(known, corpus.subjects.class_numbers, 0).astype(np.int32)
        known_rows = known[corpus.subject]
        training = np.flatnonzero(known_rows & self.training)
        mean, scale = _scaler(corpus.features[training], config.train.standardize)
        group = label[corpus.subject[training]] * (config.train.balance == "equal")
        return Run(
            seed=np.array([config.seed, number], np.uint32),
            weight=np.float32(config.dam.weight),
            label=label,
            known=known,
            mean=mean,
            scale=scale,
            training=_padded(training[np.argsort(group, kind="stable")], self.capacity),
            group_sizes=np.bincount(group).astype(np.int32),
            validation=_padded(np.flatnonzero(known_rows & self.validation), int(self.validation.sum())),
            held_out=_padded(np.flatnonzero(~known_rows), self.most_held_out),
        )


def plan_runs(corpus: Corpus, config: ConfigDict) -> RunTable:
    """The folds, then the final model, which holds nobody out. `split.limit` keeps the first folds only."""
    held_out = [*make_folds(corpus.subjects, config.split.folds, config.seed), np.empty(0, np.intp)]
    return RunTable(corpus, config, held_out, min(config.split.limit, len(held_out) - 1) or len(held_out))


def _scaler(rows: NDArray[np.float32], standardize: bool) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    if not standardize:
        return np.zeros_like(rows[:1]), np.ones_like(rows[:1])
    mean = rows.mean(0, np.float64, keepdims=True).astype(np.float32)
    scale = rows.std(0, np.float64, keepdims=True).astype(np.float32)
    return mean, np.where(np.ptp(rows, 0) > 0, scale, np.float32(1))


def _padded(index: NDArray[np.intp], capacity: int) -> Rows:
    padded = np.full(max(capacity, 1), index[0] if len(index) else 0, np.int32)
    padded[: len(index)] = index
    return Rows(padded, np.int32(len(index)))
