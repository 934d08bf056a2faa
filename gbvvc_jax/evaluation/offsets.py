"""Making the scores of different folds comparable, before they are pooled into one AUC.

A fold that holds out a case trains on one case fewer, and so scores everybody a little lower. Pooled as they
are, the scores rank cases below controls even where speech tells nothing. Each fold's model therefore also
scores the same reference rows, and what it adds to those is taken off its held-out subjects.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray


def fold_offsets(
    levels: ArrayLike, held_out: Sequence[NDArray[np.integer]]
) -> NDArray[np.float64]:  # [folds]
    """Return what is to be subtracted from each fold's scores.

    Folds that hold out as many of each class share an offset, so the rest of their differences adds no noise.
    If all folds do, every offset is 0.

    Args:
        levels: Each fold's mean score of the reference rows.
        held_out: For each fold, the class numbers of the subjects that it holds out.
    """
    classes = 1 + max(own.max() for own in held_out)
    kind = np.unique([np.bincount(own, minlength=classes) for own in held_out], axis=0, return_inverse=True)[
        1
    ]
    means = np.bincount(kind.ravel(), np.asarray(levels, float)) / np.bincount(kind.ravel())
    return (means - means.mean())[kind.ravel()]
