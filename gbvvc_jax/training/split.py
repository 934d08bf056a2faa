"""Who is held out. To add a split, put a file that defines `held_out` into `splits/`."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.recipe import Recipe, SplitSettings
from gbvvc_jax.support.kinds import import_kind

FEWEST_TO_SET_ASIDE = 4  # subjects of each class


class Split(Protocol):
    """The function `held_out` of a file in `splits/`. It sees no features, and holds people out whole."""

    def __call__(self, subjects: Subjects, settings: SplitSettings, seed: int) -> Sequence[ArrayLike]:
        """Choose the subjects that each fold holds out. All the others train that fold.

        Args:
            subjects: Their IDs, labels and covariates. The permutation test passes shuffled labels.
            settings: The `split.*` settings. Raise `InputError` if they do not suit these subjects.
            seed: For any random choice. Neither it nor the labels may change the sizes of the folds.

        Returns:
            For each fold, positions in `subjects.ids`. Nobody may be in two folds.
        """


def make_folds(subjects: Subjects, settings: SplitSettings, seed: int) -> list[NDArray[np.intp]]:
    """Return the subjects that each fold holds out, by the split that `settings` choose."""
    kind = settings.kind or ("stratified" if settings.folds else "one_out")
    split: Split = import_kind("training.splits", kind).held_out
    folds = [np.sort(np.asarray(fold, np.intp)) for fold in split(subjects, settings, seed)]
    if not folds or not all(map(len, folds)) or np.bincount(np.concatenate(folds)).max() > 1:
        raise InputError(f"split.kind={kind} must hold somebody out in every fold, and nobody in two")
    return folds


def check_folds(subjects: Subjects, recipe: Recipe) -> None:
    """Refuse a recipe whose folds these subjects cannot fill."""
    classes = subjects.class_numbers
    for number, fold in enumerate(make_folds(subjects, recipe.split, recipe.seed), 1):
        if lacking := np.setdiff1d(classes[fold], np.delete(classes, fold)).tolist():
            label = subjects.classes[lacking[0]]
            raise InputError(f"fold {number} holds out all of class {label!r}, so none is left to train on")
    check_set_aside(subjects, recipe)


def check_set_aside(subjects: Subjects, recipe: Recipe) -> None:
    """Refuse to choose lambda or an epoch where a class has too few subjects to set some aside."""
    if recipe.dam.chooses and min(subjects.class_sizes.values()) < FEWEST_TO_SET_ASIDE:
        raise InputError(
            "dam.weights and dam.patience set subjects aside, so each class needs at least "
            f"{FEWEST_TO_SET_ASIDE}"
        )
