"""Leave one subject out."""

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.recipe import SplitSettings


def held_out(subjects: Subjects, settings: SplitSettings, seed: int) -> list[NDArray[np.intp]]:
    """Give each subject a fold of their own."""
    if settings.folds:
        raise InputError("split.kind=one_out makes a fold for each subject, so split.folds must be 0")
    return list(np.arange(len(subjects.ids))[:, None])
