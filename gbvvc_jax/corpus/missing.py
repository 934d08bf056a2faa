"""Missing-value codes: numbers that stand for "not recorded", such as the -9 or -99 of SPSS files."""

import re

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.sheet import NONE, Sheet, codes_for
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.errors import InputError

FAR = 6  # standard deviations from the mean of a model's training rows
# Nines, eights or sevens, the numbers just below nines, and the lowest of 16 bits.
_CODE = re.compile(r"-([1789]|32768)|-?9+[6-9](\.9+)?|-(88+|77+)|888+|777+")
_CLASS_CODE = re.compile(r"[789]|77|88")


def missing_codes(text: str) -> tuple[str, ...]:
    """Split the `text` of `data.missing` into its codes, each spelt as by `label_key`."""
    return tuple(filter(None, map(label_key, text.split(","))))


def _is_usual_code(value: float, is_label: bool = False) -> bool:
    """Return whether people commonly write this number for "not recorded"."""
    return bool(_CODE.fullmatch(text := f"{value:.7g}") or (is_label and _CLASS_CODE.fullmatch(text)))


def check_codes(sheet: Sheet, column: str, values: NDArray | None = None, is_label: bool = False) -> None:
    """Add a problem to `sheet` if a common but undeclared code lies far outside a column's other values.

    Args:
        sheet: The table. Its `codes` are the declared ones.
        column: The name of the column to check.
        values: That column as numbers, if they have been read already.
        is_label: Whether it holds classes, where small numbers such as 9 are common codes too.
    """
    if NONE in codes_for(column, sheet.codes):
        return
    values = sheet.numbers(column) if values is None else values
    if not any(_is_usual_code(end.reduce(values), is_label) for end in (np.fmin, np.fmax)):
        return
    distinct = np.unique(values[np.isfinite(values)])
    codes = [x for x in [*distinct[:5].tolist(), *distinct[5:][-5:].tolist()] if _is_usual_code(x, is_label)]
    if len(others := np.setdiff1d(distinct, codes)) < 2:  # such as classes coded -1 and 1
        return
    if found := [code for code in codes if _is_far(code, others) or (is_label and code == -1)]:
        listed = ",".join(f"{code:.7g}" for code in found)
        advice = [_declaration(column, code) for code in found]
        sheet.problems.append(
            f"{sheet.where(int(np.isin(values, found).argmax()))}: column {column!r} holds {listed}, far "
            f"outside its other values. If that means not recorded, set "
            f"data.missing={','.join([*sheet.codes, *advice])}; if it is a real value, set "
            f"data.missing={','.join([*sheet.codes, NONE])}"
        )


def check_codes_against_training(table: Corpus, mean: NDArray, scale: NDArray, declared: str) -> None:
    """Refuse a common but undeclared code that lies far outside a model's training values.

    A few new rows cannot show that a value is extreme for its column, but the model's scaler can.

    Args:
        table: The new rows.
        mean: Each feature's mean in training.
        scale: Each feature's standard deviation in training.
        declared: The text of `data.missing`.
    """
    if not mean.any():  # the model does not standardize, so its scaler tells nothing
        return
    columns = zip(table.feature_names, table.features.T, mean.ravel(), scale.ravel(), strict=True)
    for name, values, usual, spread in columns:
        far = np.unique(values[np.abs(values - usual) > FAR * spread])
        code = next(filter(_is_usual_code, far.tolist()), None)
        if code and NONE not in codes_for(name, missing_codes(declared)):
            raise InputError(
                f"column {name!r} holds {code:.7g}, far outside the model's training values. If that means "
                f"not recorded, add {_declaration(name, code)} to data.missing; if it is real, add {NONE}"
            )


def _declaration(column: str, code: float) -> str:
    """Write a code for `data.missing`. A small one names its column, since elsewhere it may be real."""
    return f"{column}:{code:.7g}" if -1 <= code < 100 else f"{code:.7g}"


def _is_far(code: float, others: NDArray) -> bool:
    low, high = others[0], others[-1]
    if code > 0 or code > high:
        return bool(max(code - high, low - code) > high - low)
    if code == -1:  # -1 may be a point on a rating scale, so it counts only if there is no 0
        return bool(len(others) > 2 and low > 0 and low - code > others.std())
    return bool(low >= 0 or low - code > (high - low) / 2)
