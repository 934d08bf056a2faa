"""K folds, over which each class is spread evenly."""

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.recipe import SplitSettings

USUAL = 10  # the recommended number, so fewer subjects get a fold each and are not refused


def held_out(subjects: Subjects, settings: SplitSettings, seed: int) -> list[NDArray[np.intp]]:
    """Shuffle the subjects, and hand them to `split.folds` folds in turn, one class after another."""
    count, folds = len(subjects.ids), settings.folds
    if folds == USUAL:
        folds = min(folds, count)
    if not 2 <= folds <= count:
        raise InputError(f"split.folds must be from 2 to the number of subjects, {count}, not {folds}")
    shuffled = np.random.default_rng(seed).permutation(count)
    by_class = shuffled[np.argsort(subjects.class_numbers[shuffled], kind="stable")]
    return [np.sort(by_class[fold::folds]) for fold in range(folds)]
