"""Numbers that stand for "not recorded", as SPSS's users write -9 or -99."""

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.describe import label_key
from gbvvc_jax.corpus.sheet import Sheet

NONE = "none"
_NEGATIVE = [-1, *(-int(digit * count) for digit in "789" for count in range(1, 6))]
_POSITIVE = [99, 999, 9999, 99999, 888, 8888]


def missing_codes(text: str) -> tuple[str, ...]:
    """Those of `data.missing`."""
    return tuple(filter(None, map(label_key, text.split(","))))


def check_codes(sheet: Sheet, column: str, values: NDArray | None = None, is_label: bool = False) -> None:
    """Add a problem if an undeclared, usual code lies far outside the column's other values."""
    if NONE in sheet.codes:
        return
    values = sheet.numbers(column) if values is None else values
    codes = [*_NEGATIVE, *_POSITIVE, *[9] * is_label]
    if np.fmin.reduce(values) not in codes and np.fmax.reduce(values) not in codes:
        return
    is_code = np.isin(values, codes)
    others = np.unique(values[~is_code & np.isfinite(values)])
    if len(others) < 2:  # such as classes coded -1 and 1
        return
    if found := [code for code in np.unique(values[is_code]).tolist() if _is_far(code, others)]:
        listed = ",".join(f"{code:g}" for code in found)
        sheet.problems.append(
            f"{sheet.where(int(np.isin(values, found).argmax()))}: column {column!r} holds {listed}, far "
            f"outside its other values. If that means not recorded, set "
            f"data.missing={','.join([*sheet.codes, listed])}; if it is a real value, set "
            f"data.missing={','.join([*sheet.codes, NONE])}"
        )


def _is_far(code: float, others: NDArray) -> bool:
    low, high = others[0], others[-1]
    if code > 0:
        return bool(code - high > high - low)
    if code == -1:  # it may be a step of a scale, so there must be no 0
        return bool(len(others) > 2 and low > 0 and low - code > others.std())
    return bool(low >= 0 or low - code > (high - low) / 2)
