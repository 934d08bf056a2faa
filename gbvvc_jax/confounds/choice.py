"""Which covariates are adjusted for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.association import association, differing
from gbvvc_jax.confounds.columns import NamedColumns
from gbvvc_jax.confounds.covariate import Covariate, Kind
from gbvvc_jax.confounds.covariates import covariates
from gbvvc_jax.corpus.types import Corpus


@dataclass(frozen=True)
class Confounds:
    """A corpus's covariates, and those that the user wants ruled out."""

    known: Sequence[Covariate] = ()
    named: tuple[str, ...] | None = None  # None where `data.adjust` is empty

    @staticmethod
    def of(corpus: Corpus, columns: NamedColumns) -> "Confounds":
        """Collect the covariates. One that is named is no longer left out for what it seems to be."""
        truth, known = corpus.subjects.class_numbers, []
        for each in covariates(corpus, columns.consequences):
            is_in_every_class = np.bincount(truth, each.text != "").all() and each.kind is Kind.COLUMN
            is_named = each.name in (columns.adjust or ())
            known.append(each._replace(left_out="") if is_named and is_in_every_class else each)
        return Confounds(known, columns.adjust)

    def among(self, chosen: NDArray) -> "Confounds":
        """Keep the subjects that `chosen` picks, as a mask or by position."""
        return Confounds([each.among(chosen) for each in self.known], self.named)

    def adjusted(self, truth: NDArray[np.integer]) -> list[Covariate]:
        """Choose the named covariates or else the usual ones, and the equipment that tells `truth`."""
        if self.named == ():
            return []
        equipment = differing(
            [association(each, truth) for each in self.known if each.kind is Kind.EQUIPMENT]
        )
        usual = [each.name for each in self.known if each.is_usual and not each.left_out]
        return [each for each in self.known if each.name in (*(self.named or usual), *equipment)]
