"""Filling in the missing cells of a feature table."""

import numpy as np
from numpy.typing import NDArray


def fill_missing(rows: NDArray[np.floating]) -> tuple[NDArray, NDArray]:
    """Replace each NaN by the mean of its column. A column without any value gets 0.

    Args:
        rows: [rows, features], of training subjects only, so that nothing leaks from held-out ones.

    Returns:
        The filled rows, and the means [1, features].
    """
    means = rows.mean(0, np.float64, keepdims=True)
    if not np.isnan(means).any():
        return rows, means.astype(rows.dtype)
    known = ~np.isnan(rows)
    sums = rows.sum(0, np.float64, keepdims=True, where=known)
    means = (sums / np.maximum(known.sum(0, keepdims=True), 1)).astype(rows.dtype)
    return np.where(known, rows, means), means
