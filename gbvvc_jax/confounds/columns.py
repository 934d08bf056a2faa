"""The covariates that settings name: a severity score, consequences of the condition, and confounds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.conditions import CODEC, CONDITIONS
from gbvvc_jax.confounds.covariate import SAMPLE_RATE
from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.support.text import listed

# The covariates that a corpus may have whatever its columns.
AMOUNTS = ("number of rows", "number of recordings", "recording length (s)")
FACTS = (*AMOUNTS, SAMPLE_RATE, *(each.name for each in CONDITIONS), CODEC)
NONE = "none"  # as `data.adjust`


@dataclass(frozen=True)
class NamedColumns:
    """Names of covariates, spelt as the corpus spells them."""

    severity: str = ""
    consequences: frozenset[str] = frozenset()  # they follow from the condition, and so are no confounds
    adjust: tuple[str, ...] | None = None  # None leaves the choice to `choice.py`


def named_columns(
    subjects: Subjects, positive: str, severity: str, consequences: str, adjust: str = ""
) -> NamedColumns:
    """Find the columns that the settings mean, and refuse any that these subjects cannot give.

    Args:
        subjects: The subjects, with their covariates.
        positive: The class that has the condition.
        severity: The setting `data.severity`.
        consequences: The setting `report.consequences`.
        adjust: The setting `data.adjust`.
    """

    def listed_in(text: str, field: str) -> tuple[str, ...]:
        wanted = filter(None, map(str.strip, text.split(",")))
        return tuple(find_covariate(subjects, name, field, (*subjects.varying, *FACTS)) for name in wanted)

    scale = _severity_column(subjects, positive, severity) if severity else ""
    following = frozenset(filter(None, (*listed_in(consequences, "report.consequences"), scale)))
    adjusted = () if adjust.strip().lower() == NONE else listed_in(adjust, "data.adjust") or None
    if both := sorted(following.intersection(adjusted or ())):
        raise InputError(
            f"data.adjust: {both[0]!r} follows from the condition, as report.consequences or data.severity "
            "says, so adjusting for it would hide the effect"
        )
    return NamedColumns(scale, following, adjusted)


def _severity_column(subjects: Subjects, positive: str, severity: str) -> str:
    name = find_covariate(subjects, severity, "data.severity")
    pairs = zip(subjects.covariates[name], subjects.labels, strict=True)
    cells = sorted({cell for cell, label in pairs if cell and label == positive})
    if words := [repr(cell) for cell, x in zip(cells, parse_numbers(cells), strict=True) if np.isnan(x)]:
        raise InputError(f"data.severity: {name!r} must hold numbers or nothing, not {listed(words, 3)}")
    if len(cells) < 2:
        raise InputError(
            f"data.severity: {name!r} does not vary in the positive class, {positive!r} (data.positive)"
        )
    return name


def parse_numbers(cells: Sequence[str]) -> NDArray[np.float64]:
    """Read cells as numbers, with NaN for each that is not a finite number."""
    spelt = (cell.strip().replace("\N{MINUS SIGN}", "-") for cell in cells)
    number = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?"
    return np.array([float(cell) if re.fullmatch(number, cell) else np.nan for cell in spelt])


def find_covariate(subjects: Subjects, wanted: str, field: str, facts: Sequence[str] = ()) -> str:
    """Return the covariate that `wanted` spells or, in a table without a header, numbers.

    Args:
        subjects: The subjects, with their covariates.
        wanted: What the user wrote.
        field: The setting in which they wrote it, for the error.
        facts: Further names to choose from.
    """

    def key(name: str) -> str:
        return label_key(re.sub(r"[-._]", "", name))

    choices = list(dict.fromkeys([*subjects.covariates, *facts]))
    spellings = {key(fact.partition("(")[0]): fact for fact in facts}  # without the unit
    spellings |= {spelling: name for name in choices[::-1] for spelling in (key(name), name)}
    for spelling in (wanted, key(wanted), key(f"column {wanted}")):
        if spelling in spellings:
            return spellings[spelling]
    known = f"there are {listed(choices, 24)}" if choices else "there are none"
    what = "a covariate" if facts else "a column with one value per subject"
    raise InputError(f"{field}: {wanted!r} is not {what} ({known})")
