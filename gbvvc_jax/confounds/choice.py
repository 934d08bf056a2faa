"""Which covariates could confound, and which of them are adjusted for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.association import association, differing
from gbvvc_jax.confounds.columns import NamedColumns
from gbvvc_jax.confounds.conditions import CODEC, NO_PAUSES, UNITS
from gbvvc_jax.confounds.covariate import MOST_LEVELS, Covariate, Kind, is_stated
from gbvvc_jax.confounds.covariates import covariates
from gbvvc_jax.corpus import names
from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.errors import InputError

UNREADABLE = "neither numbers nor dates: write them like 61.5 or 2020-03-31"
_ABSENCE = re.compile(r"healthy.*|(normal)?[-_]?(controls?)?|hc|ctrl|none|no|not?[-_]?applicable|absent|0|-+")


@dataclass(frozen=True)
class Confounds:
    """Some subjects' covariates, and what the user said of them.

    Whatever depends on their classes takes these as `truth`, so that a fold can decide on its own subjects.
    """

    collected: Sequence[Covariate] = ()
    classes: Sequence[str] = ()
    columns: NamedColumns = field(default_factory=NamedColumns)

    @staticmethod
    def of(corpus: Corpus, columns: NamedColumns) -> "Confounds":
        """Collect a corpus's covariates, and refuse to adjust for one that it cannot give."""
        found = Confounds(covariates(corpus), corpus.subjects.classes, columns)
        lacking = (
            {} if corpus.recording_conditions else dict.fromkeys((*UNITS, CODEC), "not among these rows")
        )
        reasons = lacking | {each.name: each.left_out for each in found.known(corpus.subjects.class_numbers)}
        for name in columns.adjust or ():
            if reasons.get(name):
                raise InputError(f"data.adjust: {name!r} cannot be adjusted for ({reasons[name]})")
        return found

    def among(self, chosen: NDArray) -> "Confounds":
        """Keep the subjects that `chosen` picks, as a mask or by position."""
        return replace(self, collected=[each.among(chosen) for each in self.collected])

    def known(self, truth: NDArray[np.integer]) -> list[Covariate]:
        """Return those that vary or were measured, and those that are left out, with the reason."""
        judged = (
            _within_bounds(each)._replace(left_out=self._left_out(each, truth)) for each in self.collected
        )
        return [
            each for each in judged if each.left_out or each.varies or not is_stated(each.name, each.kind)
        ]

    def adjusted(self, truth: NDArray[np.integer]) -> list[Covariate]:
        """Choose the named covariates or else the usual ones, and the equipment that tells the class."""
        if self.columns.adjust == ():
            return []
        usable = [each for each in self.known(truth) if not each.left_out]
        equipment = differing([association(each, truth) for each in usable if each.kind is Kind.EQUIPMENT])
        # One that most subjects lack would cost most of the study. It still counts if it differs.
        usual = [each.name for each in usable if each.is_usual and (each.text != "").mean() >= 0.5]
        return [each for each in usable if each.name in (*(self.columns.adjust or usual), *equipment)]

    def _left_out(self, covariate: Covariate, truth: NDArray[np.integer]) -> str:
        if covariate.name in self.columns.consequences:
            return "named as a consequence"
        if covariate.has_pauses is not None:
            # Noise that drowns one class's pauses must not pass for a vowel, so one class with them will do.
            return NO_PAUSES * all(
                covariate.has_pauses[truth == each].mean() < 0.5 for each in np.unique(truth)
            )
        is_named = covariate.name in (self.columns.adjust or ())
        return (
            _why_left_out(covariate, truth, self.classes, is_named) if covariate.kind is Kind.COLUMN else ""
        )


def _within_bounds(covariate: Covariate) -> Covariate:
    """Lower a noise floor that is only an upper bound to the others' median, if it lies above that.

    Or a class that pauses less would seem to be noisier.
    """
    bound, numbers, profile = covariate.is_bound, covariate.numbers, covariate.profile
    if bound is None or numbers is None or profile is None or bound.all():
        return covariate
    numbers, profile = numbers.copy(), profile.copy()
    for values in (numbers, profile):
        values[bound] = np.minimum(values[bound], np.nanmedian(values[~bound], 0, keepdims=True))
    return covariate._replace(numbers=numbers, profile=profile)


def _why_left_out(
    covariate: Covariate, truth: NDArray[np.integer], classes: Sequence[str], is_named: bool
) -> str:
    """A score or a subtype tells the class because it follows from the condition. That is no confound."""
    values = [set(covariate.text[truth == label].tolist()) - {""} for label in np.unique(truth)]
    recorded = [own for own in values if own]
    if len(recorded) < (2 if is_named or covariate.is_usual else len(values)):
        return "not recorded in every class"
    is_shared = 2 * sum(map(np.sum, covariate.levels().values())) >= (covariate.text != "").sum()
    if (
        covariate.numbers is None
        and covariate.profile is None
        and covariate.is_usual
        and not (is_shared or names.is_site_or_device(covariate.name))
    ):
        return UNREADABLE
    if is_named:
        return ""
    fewest, most = min(recorded, key=len), max(recorded, key=len)
    if covariate.numbers is None and covariate.profile is None and not covariate.groups():
        return "different for every subject"
    fixed = label_key(min(fewest))
    is_absence = bool(_ABSENCE.fullmatch(fixed)) or fixed in map(label_key, classes)
    # An onset's site is a subtype, and a diagnosis's site is a place.
    if covariate.is_usual and not (names.is_subtype(covariate.name) and is_absence):
        return ""
    if covariate.numbers is not None and names.is_scale(covariate.name):
        return "named like a clinical scale"
    if len(fewest) > 1:
        return ""
    if covariate.numbers is not None and len(most) > MOST_LEVELS:
        return "fixed in one class and graded in another"
    # One ward for the controls and two for the cases looks the same, so the name or the value must tell.
    is_divided = len(most) > 1 and not fewest & most and covariate.numbers is None
    is_suggested = names.is_subtype(covariate.name) or names.is_scale(covariate.name)
    return "a subtype of one class" if is_suggested or (is_absence and is_divided) else ""
