"""Reading a column of dates as time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

_TIME_OF_DAY = re.compile(r"[T\s,]+\d\d?:\d\d.*")
_PART = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d]{3})[^\W\d]*")  # a number, or the start of a month's name
# No reading of a later group is tried if one of an earlier group fits.
_FORMATS = (
    ("%Y-%m-%d", "%Y-%b-%d", "%Y-%m", "%m-%Y", "%b-%Y"),
    ("%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y"),
    ("%d-%m-%y", "%m-%d-%y", "%d-%b-%y", "%b-%d-%y", "%b-%y"),
    ("%y-%m-%d",),
)
FEW_ODD = 0.2  # share of cells that may say something else, such as "not known"


def years(cells: Sequence[str]) -> NDArray[np.float64]:
    """Read dates as years with a fraction, [cells, readings], with NaN where a cell holds no date.

    A column that could be day first or month first has both readings. One of anything else has none.
    """
    parts = {cell: _PART.findall(_TIME_OF_DAY.sub("", cell)) for cell in {*cells}}
    spelt = {cell: "-".join(map("".join, own)) for cell, own in parts.items() if 2 <= len(own) <= 3}
    enough = max((1 - FEW_ODD) * sum(map(bool, cells)), 1)
    for formats in _FORMATS if sum(cell in spelt for cell in cells) >= enough else ():
        readings = [{cell: _year(text, form) for cell, text in spelt.items()} for form in formats]
        found = np.array([[own.get(cell, np.nan) for own in readings] for cell in cells])
        if (read := np.isfinite(found).sum(0)).max() >= enough:
            return found[:, read == read.max()]
    return np.empty((len(cells), 0))


def _year(text: str, form: str) -> float:
    with suppress(ValueError):
        date = datetime.strptime(text, form)
        return date.year + (date.timetuple().tm_yday - 1) / 366
    return np.nan
