"""The covariates that settings name: a severity score, and consequences of the condition."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.support.text import listed

# The covariates that any corpus has, whatever its columns.
FACTS = ("number of rows", "number of recordings", "recording length (s)", "sample rate (Hz)")


@dataclass(frozen=True)
class NamedColumns:
    """Names of covariates, spelt as the corpus spells them."""

    severity: str = ""
    consequences: frozenset[str] = frozenset()  # they follow from the condition, and so are no confounds


def named_columns(subjects: Subjects, positive: str, severity: str, consequences: str) -> NamedColumns:
    """Find the columns that the settings mean, and refuse any that these subjects cannot give.

    Args:
        subjects: The subjects, with their covariates.
        positive: The class that has the condition.
        severity: The setting `data.severity`.
        consequences: The setting `report.consequences`.
    """
    wanted = filter(None, map(str.strip, consequences.split(",")))
    found = frozenset(find_covariate(subjects, name, "report.consequences", FACTS) for name in wanted)
    if not severity:
        return NamedColumns("", found)
    name = find_covariate(subjects, severity, "data.severity")
    pairs = zip(subjects.covariates[name], subjects.labels, strict=True)
    cells = sorted({cell for cell, label in pairs if cell and label == positive})
    if words := [repr(cell) for cell, x in zip(cells, parse_numbers(cells), strict=True) if np.isnan(x)]:
        raise InputError(f"data.severity: {name!r} must hold numbers or nothing, not {listed(words, 3)}")
    if len(cells) < 2:
        raise InputError(
            f"data.severity: {name!r} does not vary in the positive class, {positive!r} (data.positive)"
        )
    return NamedColumns(name, found | {name})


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

    choices = [*subjects.covariates, *facts]
    spellings = {key(fact.partition("(")[0]): fact for fact in facts}  # without the unit
    spellings |= {spelling: name for name in choices[::-1] for spelling in (key(name), name)}
    for spelling in (wanted, key(wanted), key(f"column {wanted}")):
        if spelling in spellings:
            return spellings[spelling]
    known = f"there are {listed(choices)}" if choices else "there are none"
    raise InputError(f"{field}: {wanted!r} is not a column with one value per subject ({known})")
