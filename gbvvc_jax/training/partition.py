"""Which rows train, validate, are set aside and are held out, for one seed and one labelling."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.choice import Confounds
from gbvvc_jax.confounds.covariate import Covariate
from gbvvc_jax.confounds.propensity import design, overlap_weights
from gbvvc_jax.corpus.sessions import row_sessions
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.fields.recipe import Recipe
from gbvvc_jax.support.threads import one_blas_thread
from gbvvc_jax.training.projection import Projection, fit_projection
from gbvvc_jax.training.ridge import ridge_noise
from gbvvc_jax.training.scaler import Scaler
from gbvvc_jax.training.split import make_folds
from gbvvc_jax.training.unlearning import nuisance_columns, unlearned_targets

MOST_PROJECTION_VALUES = 20_000_000  # beyond them, it is fitted to every nth row of each subject


class Rows(NamedTuple):
    """Row numbers, padded to one length for all runs. The padding repeats the first."""

    index: Any  # int [capacity]
    size: Any  # int, how many are real


class Run(NamedTuple):
    """Everything that differs between runs, such as the folds of a cross-validation, as arrays.

    Held-out subjects appear in `held_out` and nowhere else.
    """

    seed: Any  # uint32 [2]
    weight: Any  # lambda, the weight of the condition's loss; the adversary's has 1 - lambda
    label: Any  # int [subjects], class numbers; 0 for held-out subjects
    known: Any  # bool [subjects], the training speakers
    mean: Any  # [1, features], subtracted from each row
    scale: Any  # [1, features], which then divides it
    fill: Any  # [1, features], for missing cells
    training: Rows  # sorted by group
    group_sizes: Any  # int [groups]; a pass draws equally from the groups
    validation: Rows  # other recordings of the training speakers, on which they are identified
    held_out: Rows
    set_aside: Rows  # of subjects who are kept out of training, to choose lambda or an epoch on
    row_share: Any  # [subjects], the weight of one of a set-aside subject's rows
    row_weight: Any = None  # [subjects], that of a training subject's row in the loss, if they differ
    projection: Projection | None = None  # with `train.components`
    projected: Any = None  # [rows, components]: the corpus, as the networks then take it


class Capacities(NamedTuple):
    """The padded lengths of a run's `Rows`."""

    training: int
    validation: int
    held_out: int
    set_aside: int


def _subject_generator(corpus: Corpus, subject: int, seed: int, purpose: str) -> np.random.Generator:
    """Return a generator that depends on one subject's ID alone, so nobody else's data can shift it."""
    digest = hashlib.sha256(f"{seed} {purpose} {corpus.subjects.ids[subject]}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def validation_rows(corpus: Corpus, share: float, seed: int) -> NDArray[np.bool_]:
    """Choose the rows on which speaker identification is tested, and which therefore do not train.

    Args:
        corpus: The rows to choose from. Sessions are chosen whole.
        share: The fraction of each subject's sessions to choose: at least one, but never all.
        seed: With a subject's ID, it determines which of their sessions are chosen.

    Returns:
        A mask [rows].
    """
    chosen, sessions = np.zeros(len(corpus.recording), bool), row_sessions(corpus)
    for subject, rows in enumerate(corpus.rows_by_subject()):
        own = np.unique(sessions[rows])
        shuffled = _subject_generator(corpus, subject, seed, "validation").permutation(own)
        chosen[rows] = np.isin(sessions[rows], shuffled[: _share_of(share, len(own))])
    return chosen


def _without_a_quarter(
    corpus: Corpus, rows: NDArray[np.bool_], positive: int, seed: int
) -> NDArray[np.bool_]:
    """Return the mask `rows`, less a quarter of those of each subject in the positive class."""
    kept, labels = rows.copy(), corpus.subjects.class_numbers
    for subject, own in enumerate(corpus.rows_by_subject()):
        if labels[subject] == positive:
            draws, candidates = (
                _subject_generator(corpus, subject, seed, "quarter"),
                own.start + np.flatnonzero(rows[own]),
            )
            # Rounding at random drops a quarter on average even of subjects with two rows.
            count = min(int(len(candidates) / 4 + draws.random()), len(candidates) - 1)
            kept[draws.permutation(candidates)[:count]] = False
    return kept


class Partition:
    """The folds of a corpus under one seed, followed by the final model, which holds nobody out.

    Args:
        corpus: The rows, and the subjects' labels.
        recipe: The settings of the split and of training.
        positive: The number of the positive class.
        seed: For the split and every other random choice.
        validation: The mask [rows] that `validation_rows` gives.
        confounds: The covariates, among which each fold chooses those that it unlearns.
    """

    def __init__(
        self,
        corpus: Corpus,
        recipe: Recipe,
        positive: int,
        seed: int,
        validation: NDArray[np.bool_],
        confounds: Confounds,
    ):
        self.corpus, self.recipe, self.positive, self.confounds = corpus, recipe, positive, confounds
        self.seed, self.validation, self.labels = seed, validation, corpus.subjects.class_numbers
        self.held_out = [*make_folds(corpus.subjects, recipe.split, seed), np.empty(0, np.intp)]
        self.training = self._balanced(~validation)

    def _balanced(self, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
        if self.recipe.train.balance != "quarter":
            return rows
        return _without_a_quarter(self.corpus, rows, self.positive, self.seed)

    def run(self, fold: int, weight: float, capacities: Capacities) -> Run:
        """Build the arrays of one fold's run.

        Args:
            fold: Its position in `held_out`. The last is the final model.
            weight: Lambda, the weight of the condition's loss against the adversary's.
            capacities: The lengths to which its lists of rows are padded.

        Returns:
            The run, with a scaler that is fitted to its training rows alone.
        """
        corpus, recipe = self.corpus, self.recipe
        present = ~np.isin(np.arange(len(self.labels)), self.held_out[fold])
        label = np.where(present, self.labels, 0).astype(np.int32)
        row_share = self._set_aside(fold, present) if recipe.dam.chooses else np.zeros(len(label), np.float32)
        known = present & (row_share == 0)
        known_rows = known[corpus.subject]
        on_all = recipe.train.final_on_all and present.all()
        validation = self.validation & (not on_all)
        training = np.flatnonzero(known_rows & (self._balanced(~validation) if on_all else self.training))
        mean, scale, fill = Scaler.of(corpus.features[training], recipe.train.standardize)
        group = label[corpus.subject[training]] * (recipe.train.balance in ("equal", "subjects"))
        run = Run(
            seed=np.array([self.seed, fold], np.uint32),
            weight=np.float32(weight),
            label=label,
            known=known,
            mean=mean,
            scale=scale,
            fill=fill,
            training=_padded(training[np.argsort(group, kind="stable")], capacities.training),
            group_sizes=np.bincount(group).astype(np.int32),
            validation=_padded(np.flatnonzero(known_rows & validation), capacities.validation),
            held_out=_padded(np.flatnonzero(~present[corpus.subject]), capacities.held_out),
            set_aside=_padded(np.flatnonzero(row_share[corpus.subject]), capacities.set_aside),
            row_share=row_share,
        )
        if recipe.train.balance == "subjects":
            run = run._replace(row_weight=_row_weights(corpus.subject[training], label))
        with one_blas_thread():
            unlearned = self.confounds.among(known).adjusted(label[known])
            if recipe.train.components:
                return self._with_projection(run, training, unlearned)
            return _reweighted(run, corpus.subject[training], unlearned) if recipe.train.unlearn else run

    def _with_projection(self, run: Run, training: NDArray[np.intp], unlearned: Sequence[Covariate]) -> Run:
        """Fit the projection to the `training` rows alone, and apply it to all."""
        features, subject = self.corpus.features, self.corpus.subject[training]
        step = -(-len(training) * features.shape[1] // MOST_PROJECTION_VALUES)
        training = training[(np.arange(len(subject)) - np.searchsorted(subject, subject)) % step == 0]
        subject, label = (run.known.cumsum() - 1)[self.corpus.subject[training]], run.label[run.known]
        rows = Scaler(run.mean, run.scale, run.fill)(features)
        classes, sizes = np.unique(label, return_counts=True)
        weight = 1 / (len(classes) * sizes[np.searchsorted(classes, label)])
        noise = ridge_noise(self.recipe.train.noise, rows.shape[1], len(label))
        targets, nuisance = (label[:, None] == classes[None, 1:]) * 1.0, None
        if unlearned:
            nuisance = nuisance_columns(unlearned, label)
            targets = unlearned_targets(rows[training], subject, targets, nuisance, weight, noise)
            nuisance = nuisance[subject]
        row_weight, components = (weight / np.bincount(subject))[subject], self.recipe.train.components
        projection = fit_projection(rows[training], targets[subject], row_weight, components, noise, nuisance)
        return run._replace(projection=projection, projected=rows @ projection.matrix)

    def _set_aside(self, fold: int, present: NDArray[np.bool_]) -> NDArray[np.float32]:
        """Set aside a share of each class's training subjects, and return the weight of a row, [subjects].

        The weights of all their rows sum to 1. Those of other subjects are 0.
        """
        random, classes = np.random.default_rng([self.seed, fold]), len(self.corpus.subjects.classes)
        weights, rows = np.zeros(len(present), np.float32), np.bincount(self.corpus.subject)
        for label in range(classes):
            members = random.permutation(np.flatnonzero(present & (self.labels == label)))
            chosen = members[: _share_of(self.recipe.split.set_aside, len(members))]
            weights[chosen] = 1 / (classes * len(chosen) * rows[chosen])
        return weights


def _row_weights(subject: NDArray[np.integer], label: NDArray[np.integer]) -> NDArray[np.float32]:
    """Return the weight of each subject's rows, [subjects], given the `subject` of each training row.

    A class's subjects then weigh the same, and its rows have a mean weight of 1.
    """
    rows = np.bincount(subject, minlength=len(label))
    usual = np.bincount(label, rows) / np.bincount(label, rows > 0)
    return (usual[label] / np.maximum(rows, 1) * (rows > 0)).astype(np.float32)


def _reweighted(run: Run, subject: NDArray[np.integer], unlearned: Sequence[Covariate]) -> Run:
    """Weigh the training subjects so that the classes are alike in the covariates. `subject` is by row."""
    weights = np.zeros(len(run.label))
    weights[run.known] = overlap_weights(design(unlearned, run.known.sum()), run.label[run.known])
    weights *= 1 if run.row_weight is None else run.row_weight
    usual = np.bincount(run.label[subject], weights[subject]) / np.bincount(run.label[subject])
    return run._replace(row_weight=(weights / usual[run.label]).astype(np.float32))


def _share_of(share: float, count: int) -> int:
    """Return `share` of `count`, rounded half up: at least one, but never all."""
    return min(max(int(share * count + 0.5), 1), count - 1)


def _padded(index: NDArray[np.intp], capacity: int) -> Rows:
    padded = np.full(max(capacity, 1), index[0] if len(index) else 0, np.int32)
    padded[: len(index)] = index
    return Rows(padded, np.int32(len(index)))
