"""`Predictions`: what the models of one cross-validation said about rows that they never trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.training.protocol import Protocol


@dataclass(frozen=True)
class FoldRecord:
    """What is kept of one trained fold, besides its models. Every mapping is by the name of a phase.

    Attributes:
        rows: The numbers of the corpus's rows that the fold held out.
        failed: Whether training diverged. Nothing else in the record can then be trusted.
        probabilities: Each detector's probabilities of the held-out rows, [rows, classes].
        reference: Each detector's mean probabilities of the reference rows, [classes].
        accuracy: The share of validation rows whose speaker a head names. NaN if there are none.
        lda_accuracy: The same for a strong probe's linear discriminant.
        curves: Losses and accuracies by their name, each [epochs].
        epoch: Of a phase that is judged on set-aside subjects: the epoch that was kept, counted from 1.
        set_aside_loss: The loss on those subjects at that epoch.
    """

    rows: NDArray[np.integer]
    failed: bool
    probabilities: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    reference: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    accuracy: Mapping[str, float] = field(default_factory=dict)
    lda_accuracy: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Mapping[str, NDArray[np.float32]]] = field(default_factory=dict)
    epoch: Mapping[str, int] = field(default_factory=dict)
    set_aside_loss: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Predictions:
    """One cross-validation.

    Attributes:
        corpus: The rows, with the labels that the models were given. A permutation's are shuffled.
        positive: The position of the class with the condition in `corpus.subjects.classes`.
        protocol: The models that each fold trained.
        folds: A record of each fold.
        final: The record of the model that was trained on all subjects, if there is one.
        validation: Which rows were kept from training, to test speaker identification on. Bool [rows].
        is_limited: Whether `split.limit` kept folds from being trained.
    """

    corpus: Corpus
    positive: int
    protocol: Protocol
    folds: tuple[FoldRecord, ...] = field(repr=False)
    final: FoldRecord | None = field(repr=False)
    validation: NDArray[np.bool_] = field(repr=False)
    is_limited: bool = False

    def held_out(self, fold: int) -> NDArray[np.intp]:
        """Return the subjects that a fold held out, as positions in `corpus.subjects.ids`."""
        return np.unique(self.corpus.subject[self.folds[fold].rows]).astype(np.intp)

    @property
    def scored_folds(self) -> list[int]:
        """The numbers of the folds that did not diverge, counted from 0."""
        return [number for number, record in enumerate(self.folds) if not record.failed]

    @property
    def has_references(self) -> bool:
        """Whether the folds' scores can be corrected before they are pooled. Those of 55936fb cannot."""
        return all(self.folds[number].reference for number in self.scored_folds)


def best_candidate(candidates: Sequence[FoldRecord]) -> int:
    """Return the position of the record that did best on the set-aside subjects. A failed one loses."""
    losses = [np.inf if each.failed else sum(each.set_aside_loss.values()) for each in candidates]
    return losses.index(min(losses))
