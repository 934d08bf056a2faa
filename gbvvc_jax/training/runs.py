"""The table of runs: every fold under every seed, lambda and deal of labels. All have the same shapes."""

import math
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.evaluation.offsets import reference_rows
from gbvvc_jax.fields.rules import numbers
from gbvvc_jax.training.phases import chooses
from gbvvc_jax.training.splits import Capacities, Run, Split, positive_number, validation_rows


class Variant(NamedTuple):
    """One whole cross-validation. The default is the one whose figures and models are kept."""

    repeat: int = 0  # what a separate run with `seed + repeat` would do
    deal: int = 0  # from 1: the labels are dealt anew to the subjects


class Key(NamedTuple):
    variant: Variant
    fold: int
    candidate: int  # position in `RunTable.weights`


class RunTable:
    """Runs by number, built when asked for. More seeds or deals leave the others' numbers as they are."""

    def __init__(self, corpus: Corpus, config: ConfigDict):
        self.corpus, self.config, self.positive = corpus, config, positive_number(corpus, config)
        self.weights = numbers(config.dam.weights) or [config.dam.weight]
        self.repeats = [Variant(repeat) for repeat in range(config.stats.seeds)]
        self.deals = [Variant(deal=deal) for deal in range(1, config.stats.permutations + 1)]
        self._validation = [
            validation_rows(corpus, config.split.validation, config.seed + repeat)
            for repeat, _ in self.repeats
        ]
        self.split = lru_cache(4)(self._split)
        subjects = len(corpus.subjects.ids)
        self.final = config.split.folds or subjects  # the final model is one more fold
        self.folds = range(min(config.split.limit or self.final, self.final))

        def rows_of_largest(count: float) -> int:
            return int(np.sort(np.bincount(corpus.subject))[::-1][: math.ceil(count)].sum())

        set_aside = config.split.set_aside * subjects + len(corpus.subjects.classes)
        on_all = config.train.final_on_all and not config.split.limit
        self.capacities = Capacities(
            training=len(corpus.features) if on_all else max(int((~rows).sum()) for rows in self._validation),
            validation=max(int(rows.sum()) for rows in self._validation),
            held_out=rows_of_largest(subjects / self.final),
            set_aside=rows_of_largest(set_aside * chooses(config)),
        )

    @cached_property
    def reference_rows(self) -> NDArray[np.float32]:
        return reference_rows(self.corpus.features)

    def _split(self, variant: Variant) -> Split:
        corpus, seed = self.corpus, self.config.seed + variant.repeat
        if variant.deal:
            dealt = np.random.default_rng([seed, 0, variant.deal]).permutation(corpus.subjects.labels)
            corpus = replace(corpus, subjects=replace(corpus.subjects, labels=tuple(dealt.tolist())))
        return Split(corpus, self.config, seed, self._validation[variant.repeat])

    def folds_of(self, variant: Variant) -> list[int]:
        return [*self.folds, *[self.final] * (variant == Variant() and not self.config.split.limit)]

    def candidates(self, variant: Variant, fold: int) -> list[int]:
        """The numbers of a fold's runs, one for each lambda."""
        first = (2 * variant.deal - 1 if variant.deal else 2 * variant.repeat) * len(self.weights)
        return [(first + candidate) * (self.final + 1) + fold for candidate in range(len(self.weights))]

    def numbers(self, *variants: Variant) -> list[int]:
        return [n for each in variants for fold in self.folds_of(each) for n in self.candidates(each, fold)]

    def key(self, number: int) -> Key:
        rest, fold = divmod(number, self.final + 1)
        place, candidate = divmod(rest, len(self.weights))
        return Key(Variant(deal=place // 2 + 1) if place % 2 else Variant(place // 2), fold, candidate)

    def __getitem__(self, number: int) -> Run:
        variant, fold, candidate = self.key(number)
        return self.split(variant).run(fold, self.weights[candidate], self.capacities)
