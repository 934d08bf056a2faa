"""Filling in and standardizing features on the host."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.imputation import fill_missing


class Scaler(NamedTuple):
    """What is done to each feature. Each array is [1, features]."""

    mean: NDArray[np.float32]  # subtracted from each row
    scale: NDArray[np.float32]  # which then divides it
    fill: NDArray[np.float32]  # for missing cells

    @staticmethod
    def of(rows: NDArray[np.float32], standardize: bool = True) -> "Scaler":
        """Fit it to `rows` [rows, features]. Without `standardize`, it only fills in."""
        filled, fill = fill_missing(rows)
        if not standardize:
            return Scaler(np.zeros_like(fill), np.ones_like(fill), fill)
        scale = filled.std(0, np.float64, keepdims=True).astype(np.float32)
        return Scaler(fill, np.where(np.ptp(filled, 0) > 0, scale, np.float32(1)), fill)

    def __call__(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Apply it to `rows` [rows, features]."""
        return (np.where(np.isnan(rows), self.fill, rows) - self.mean) / self.scale
