"""The table of runs: every fold under every seed, lambda and permutation. All have the same shapes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.choice import Confounds
from gbvvc_jax.confounds.columns import NamedColumns
from gbvvc_jax.confounds.covariate import Covariate
from gbvvc_jax.confounds.propensity import design, shuffled_within, strata
from gbvvc_jax.corpus.labels import positive_class
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.fields.recipe import Recipe
from gbvvc_jax.training.partition import Capacities, Partition, Run, validation_rows
from gbvvc_jax.training.predictions import FoldRecord, Predictions, best_candidate
from gbvvc_jax.training.protocol import Protocol, protocol_of
from gbvvc_jax.training.reference import reference_rows
from gbvvc_jax.training.split import make_folds


class Variant(NamedTuple):
    """One whole cross-validation."""

    repeat: int = 0  # what a separate run with `seed + repeat` would do
    permutation: int = 0  # from 1: the labels are shuffled among the subjects


MAIN = Variant()  # the one whose figures and models are kept


class Key(NamedTuple):
    """Where a run stands in the table."""

    variant: Variant
    fold: int
    candidate: int  # position in `RunTable.weights`


class RunTable:
    """Runs by number, built when asked for. More seeds or permutations leave the others' numbers alone.

    Args:
        corpus: The rows to train on.
        recipe: What is trained, and on which folds.
        positive: The setting `data.positive`.
        confounds: What `train.unlearn` chooses from. By default, the corpus's covariates, with none named.
    """

    def __init__(
        self, corpus: Corpus, recipe: Recipe, positive: str = "", confounds: Confounds | None = None
    ):
        subjects = corpus.subjects
        self.confounds = (
            confounds or Confounds.of(corpus, NamedColumns()) if recipe.train.unlearn else Confounds()
        )
        self.corpus, self.recipe, self.protocol = corpus, recipe, protocol_of(recipe)
        self.positive = subjects.classes.index(positive_class(subjects, positive))
        self.weights = recipe.dam.lambdas
        self.repeats = [Variant(repeat) for repeat in range(recipe.stats.seeds)]
        permutations = recipe.stats.permutations * (recipe.stats.test == "network")
        self.permutations = [Variant(permutation=n) for n in range(1, permutations + 1)]
        self._validation = [
            validation_rows(corpus, recipe.split.validation, recipe.seed + repeat)
            for repeat, _ in self.repeats
        ]
        if recipe.train.skip_unmeasured and not self._validation[0].any():
            self.protocol = self.protocol.detectors_only()
        self.partition = lru_cache(4)(self._partition)
        held_out = make_folds(subjects, recipe.split, recipe.seed)
        self.final = len(held_out)  # the final model is one more fold
        self.folds = range(min(recipe.split.limit or self.final, self.final))

        def rows_of_largest(count: float) -> int:
            return int(np.sort(np.bincount(corpus.subject))[::-1][: math.ceil(count)].sum())

        set_aside = recipe.split.set_aside * len(subjects.ids) + len(subjects.classes)
        on_all = recipe.train.final_on_all and not recipe.split.limit
        self.capacities = Capacities(
            training=len(corpus.features) if on_all else max(int((~rows).sum()) for rows in self._validation),
            validation=max(int(rows.sum()) for rows in self._validation),
            held_out=rows_of_largest(max(map(len, held_out))),
            set_aside=rows_of_largest(set_aside * recipe.dam.chooses),
        )

    @cached_property
    def reference_rows(self) -> NDArray[np.float32]:
        """The made-up rows that every fold's detectors also score."""
        return reference_rows(self.corpus.features)

    @cached_property
    def unlearned(self) -> list[Covariate]:
        """The covariates that the final model unlearns. Each fold chooses its own in the same way."""
        return self.confounds.adjusted(self.corpus.subjects.class_numbers)

    @cached_property
    def _strata(self) -> NDArray[np.intp]:
        is_positive = self.corpus.subjects.class_numbers == self.positive
        return strata(design(self.unlearned, len(is_positive)), is_positive)

    def _corpus(self, variant: Variant) -> Corpus:
        if not variant.permutation:
            return self.corpus
        random = np.random.default_rng([self.recipe.seed + variant.repeat, 0, variant.permutation])
        shuffled = tuple(self.corpus.subjects.labels[n] for n in shuffled_within(self._strata, random))
        return replace(self.corpus, subjects=replace(self.corpus.subjects, labels=shuffled))

    def _partition(self, variant: Variant) -> Partition:
        seed, validation = self.recipe.seed + variant.repeat, self._validation[variant.repeat]
        return Partition(self._corpus(variant), self.recipe, self.positive, seed, validation, self.confounds)

    def protocol_for(self, variant: Variant) -> Protocol:
        """Return what a variant's runs train. A permutation needs only the headline detector."""
        return self.protocol.headline_only() if variant.permutation else self.protocol

    def folds_of(self, variant: Variant) -> list[int]:
        """Return a variant's folds, with the final model's if it has one."""
        return [*self.folds, *[self.final] * (variant == MAIN and not self.recipe.split.limit)]

    def candidates(self, variant: Variant, fold: int) -> list[int]:
        """Return the numbers of a fold's runs, one for each lambda."""
        place = 2 * variant.permutation - 1 if variant.permutation else 2 * variant.repeat
        first = place * len(self.weights)
        return [(first + candidate) * (self.final + 1) + fold for candidate in range(len(self.weights))]

    def numbers(self, *variants: Variant) -> list[int]:
        """Return the numbers of all the runs of these variants."""
        return [n for each in variants for fold in self.folds_of(each) for n in self.candidates(each, fold)]

    def key(self, number: int) -> Key:
        """Return the variant, fold and lambda of the run with this number."""
        rest, fold = divmod(number, self.final + 1)
        place, candidate = divmod(rest, len(self.weights))
        variant = Variant(permutation=place // 2 + 1) if place % 2 else Variant(place // 2)
        return Key(variant, fold, candidate)

    def __getitem__(self, number: int) -> Run:
        variant, fold, candidate = self.key(number)
        return self.partition(variant).run(fold, self.weights[candidate], self.capacities)

    def predictions(self, variant: Variant, tried: Sequence[Sequence[FoldRecord]]) -> Predictions:
        """Put a variant's cross-validation together.

        Args:
            variant: Which one.
            tried: For each of `folds_of(variant)`, a record for each lambda. The fold's best is taken.
        """
        records = [candidates[best_candidate(candidates)] for candidates in tried]
        return Predictions(
            corpus=self._corpus(variant),
            positive=self.positive,
            protocol=self.protocol_for(variant),
            folds=tuple(records[: len(self.folds)]),
            final=next(iter(records[len(self.folds) :]), None),
            validation=self._validation[variant.repeat],
            is_limited=bool(self.recipe.split.limit),
        )
