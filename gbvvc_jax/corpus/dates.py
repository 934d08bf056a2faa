"""Reading a column of dates as time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

_DATE = re.compile(r"(\d{1,4})[-/. ](\d{1,2}|[A-Za-z]{3})(?:[-/. ](\d{1,4}))?(?:[T ]\d\d?:\d\d.*)?")
# No reading of a later group is tried if one of an earlier group fits.
_FORMATS = (
    ("%Y-%m-%d", "%Y-%m"),
    ("%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y"),
    ("%d-%m-%y", "%m-%d-%y", "%d-%b-%y", "%y-%m-%d"),
)
FEW_ODD = 0.2  # share of cells that may say something else, such as "not known"


def years(cells: Sequence[str]) -> NDArray[np.float64]:
    """Read dates as years with a fraction, [cells, readings], with NaN where a cell holds no date.

    A column that could be day first or month first has both readings. One of anything else has none.
    """
    spelt = {
        cell: "-".join(filter(None, match.groups()))
        for cell in {*cells}
        if (match := _DATE.fullmatch(cell.strip()))
    }
    if spelt and sum(cell in spelt for cell in cells) >= (1 - FEW_ODD) * sum(map(bool, cells)):
        for formats in _FORMATS:
            readings = [{cell: _year(text, form) for cell, text in spelt.items()} for form in formats]
            found = np.array([[own.get(cell, np.nan) for own in readings] for cell in cells])
            read = np.isfinite(found).sum(0)
            if read.max() >= (1 - FEW_ODD) * sum(map(bool, cells)):
                return found[:, read == read.max()]
    return np.empty((len(cells), 0))


def _year(text: str, form: str) -> float:
    with suppress(ValueError):
        date = datetime.strptime(text, form)
        return date.year + (date.timetuple().tm_yday - 1) / 366
    return np.nan
