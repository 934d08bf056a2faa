"""`Covariate`: something that is known of each subject besides their speech."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.support.numbers import Floats

SAMPLE_RATE = "sample rate (Hz)"
FEWEST_SHOWN = 5  # a smaller group could point to a person
MOST_LEVELS = 5  # a number with more values than this is cut into thirds
MOST_SHOWN = 8
_PATH = re.compile(r"^[~/\\]|[/\\].*[/\\.]|\.[a-z]\w{2,3}$")


class Kind(StrEnum):
    """Where a covariate comes from."""

    COLUMN = "column"  # of the user's table
    AMOUNT = "amount"  # how much was recorded
    EQUIPMENT = "equipment"  # a recording condition that only the equipment or the room can cause
    VOICE = "voice"  # a recording condition that the person's condition may truly change


def is_stated(name: str, kind: Kind) -> bool:
    """Tell whether a table or a file's header states a covariate, so that it is not measured from sound."""
    return kind in (Kind.COLUMN, Kind.AMOUNT) or name == SAMPLE_RATE


class Covariate(NamedTuple):
    """One value for each subject, such as their age, their site or their recordings' noise floor."""

    name: str
    text: NDArray[np.str_]  # [subjects], empty where missing
    numbers: Floats | None  # [subjects], NaN where missing; None for categories
    left_out: str = ""  # why it is not treated as a possible confound
    kind: Kind = Kind.COLUMN
    is_usual: bool = False  # like age, sex, a site, a device or a date
    # [subjects, parts], where one value does not say it all: the share of each task, or the noise in each
    # band. It is in units of the least difference between the classes that matters.
    profile: Floats | None = None
    has_pauses: NDArray[np.bool_] | None = None  # [subjects], if it takes pauses to measure it
    is_bound: NDArray[np.bool_] | None = None  # [subjects], where the sound never rests at the noise floor

    @staticmethod
    def of_numbers(name: str, numbers: Floats, kind: Kind = Kind.COLUMN) -> "Covariate":
        """Make a covariate of `numbers` [subjects], with NaN where one is missing."""
        return Covariate(
            name, np.where(np.isnan(numbers), "", np.char.mod("%.10g", numbers)), numbers, kind=kind
        )

    def among(self, chosen: NDArray) -> "Covariate":
        """Keep the subjects that `chosen` picks, as a mask or by position."""
        arrays = {name: x[chosen] for name, x in self._asdict().items() if isinstance(x, np.ndarray)}
        return self._replace(**arrays)

    @property
    def is_condition(self) -> bool:
        """Whether it is a recording condition."""
        return self.kind in (Kind.EQUIPMENT, Kind.VOICE)

    @property
    def varying_parts(self) -> list[Floats]:
        """The parts of its profile that are not the same for everybody."""
        parts = () if self.profile is None else self.profile.T
        return [part for part in parts if np.fmax.reduce(part) > np.fmin.reduce(part)]

    @property
    def varies(self) -> bool:
        """Whether it is not the same for everybody."""
        return len(set(self.text) - {""}) > 1 if self.profile is None else bool(self.varying_parts)

    @property
    def is_continuous(self) -> bool:
        """Whether it is a number with too many values to treat each as a group."""
        return self.numbers is not None and len(set(self.text) - {""}) > MOST_LEVELS

    def class_means(self, truth: NDArray[np.integer]) -> tuple[float | None, ...]:
        """Return the mean of its numbers in each class, with None where too few subjects have one."""
        by_class = () if self.numbers is None else (self.numbers[truth == each] for each in np.unique(truth))
        return tuple(float(np.nanmean(x)) if np.isfinite(x).sum() >= FEWEST_SHOWN else None for x in by_class)

    def levels(self) -> dict[str, NDArray[np.bool_]]:
        """Return who has each of the values that several subjects share."""
        shared = [level for level, count in Counter(self.text.tolist()).items() if level and count > 1]
        return {level: self.text == level for level in sorted(shared)}

    def groups(self) -> dict[str, NDArray[np.bool_]]:
        """Return who is in each third of a number, or else at each level."""
        if self.numbers is None or not self.is_continuous:
            return self.levels()
        thirds = np.nanquantile(self.numbers, [1 / 3, 2 / 3])
        # Round cuts are nobody's exact value.
        digits = 1 - int(np.floor(np.log10(np.nanstd(self.numbers)) + 0.5))
        cuts = np.unique(thirds.round(digits)).tolist()
        titles = [f"under {cuts[0]:g}", *[f"{cuts[0]:g} to under {cuts[-1]:g}"] * (len(cuts) - 1)]
        band = np.where(np.isnan(self.numbers), -1, np.digitize(self.numbers, cuts))
        bands = {name: band == n for n, name in enumerate([*titles, f"{cuts[-1]:g} or more"])}
        return {name: members for name, members in bands.items() if members.any()}


def complete(covariates: Sequence[Covariate], subjects: int) -> NDArray[np.bool_]:
    """Tell who has a value of every covariate. Two people whose ages are missing are not alike in age."""
    return np.all([np.ones(subjects, bool), *(each.text != "" for each in covariates)], 0)


def subgroups(covariate: Covariate, chosen: NDArray[np.intp]) -> dict[str, NDArray[np.bool_]]:
    """Return the groups among the `chosen` subjects that are large enough to be named in a report."""
    groups = {name: members[chosen] for name, members in covariate.groups().items()}
    largest = sorted(groups, key=lambda name: -groups[name].sum())[:MOST_SHOWN]
    shown = {
        f"group {number}" if _PATH.search(name) else name: members
        for number, (name, members) in enumerate(groups.items(), 1)
        if name in largest and members.sum() >= FEWEST_SHOWN
    }
    rest = ~np.any(list(shown.values()), 0)
    if rest.sum() >= FEWEST_SHOWN:
        shown["(other or missing)"] = rest
    return shown if len(shown) > 1 else {}
