"""K folds, over which each class is spread evenly."""

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.recipe import SplitSettings

USUAL = 10  # the recommended number, so fewer subjects get a fold each and are not refused


def held_out(subjects: Subjects, settings: SplitSettings, seed: int) -> list[NDArray[np.intp]]:
    """Return the subjects of each of `split.folds` folds."""
    count, folds = len(subjects.ids), settings.folds
    if folds == USUAL:
        folds = min(folds, count)
    if not 2 <= folds <= count:
        raise InputError(f"split.folds must be from 2 to the number of subjects, {count}, not {folds}")
    return stratified_folds(subjects.class_numbers, folds, np.random.default_rng(seed))


def stratified_folds(classes: NDArray, folds: int, random: np.random.Generator) -> list[NDArray[np.intp]]:
    """Shuffle subjects who have these `classes`, and hand them to the folds in turn, class by class."""
    shuffled = random.permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    return [np.sort(by_class[fold::folds]) for fold in range(folds)]
