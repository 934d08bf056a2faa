"""Columns of a feature table that tell the class or the person without measuring speech."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.names import is_speech
from gbvvc_jax.corpus.people import People

CHANCE = 0.01  # how often a table of unrelated columns may be taken to give the class or the person away
MOST_LOOKED_AT = 20_000  # rows, where a few exceptions do not matter
FEW_VALUES = 5
MOST_FACTS = 30

Values = NDArray[np.float32]  # [rows], NaN where missing
Columns = Mapping[str, Values]


def steady(columns: Columns, group: NDArray[np.integer]) -> list[str]:
    """Columns that hold one value for each group of rows, among others that measure speech."""

    def is_steady(values: Values, group: NDArray[np.integer]) -> bool:
        known = ~np.isnan(values)
        own = np.zeros(group.max() + 2, values.dtype)
        own[group[known]] = values[known]
        return np.array_equal(own[group[known]], values[known])

    alike = [name for name, x in columns.items() if all(is_steady(x[:n], group[:n]) for n in (1000, None))]
    facts = [name for name in alike if np.nanmin(columns[name]) < np.nanmax(columns[name])]
    varying = [values for name, values in columns.items() if name not in alike]
    # Where most columns are steady, they are the features, unless the names say otherwise.
    is_odd = any(is_speech(name) for name in columns if name not in alike) and not any(map(is_speech, facts))
    if not facts or len(facts) > (MOST_FACTS if is_odd else 0) + len(varying):
        return []
    # Coarse values agree by chance, and a line that is there twice is no evidence.
    rows = np.unique(group + 1j * sum(map(np.nan_to_num, varying)), return_index=True)[1]
    repeats = len(rows) - len(np.unique(group))

    def chance(values: Values) -> float:
        counts = np.unique(values[rows], return_counts=True, equal_nan=False)[1]
        return float(np.dot(counts, counts - 1.0) / (len(rows) * (len(rows) - 1.0))) ** repeats

    return [name for name in facts if chance(columns[name]) < CHANCE]


def separating(people: People, columns: Columns) -> dict[str, str]:
    """By column, how one threshold parts a class from the rest, with too many subjects for luck."""
    return {
        name: f"separates class {label!r} from the rest perfectly"
        for name, label in _found(people, columns, _apart, 0, slice(None))
    }


def nearly_separating(people: People, columns: Columns) -> dict[str, str]:
    """The label or a score of it may have a few wrong cells, or be recorded for one class only."""
    rows = slice(None, None, -(-len(people.subject) // MOST_LOOKED_AT))
    gaps = {name: np.isnan(x).astype(np.float32) for name, x in columns.items() if np.isnan(x).any()}
    # With several rows each, a subject is not nearly right by luck.
    wrong = 0.1 * (len(people.subject) < 3 * len(people.subjects.ids))
    nearly = _found(people, columns, _nearly_apart, wrong, rows)
    one_sided = _found(people, gaps, _mostly_missing, wrong, rows)
    return {
        name: f"separates class {label!r} from the rest in all but a few rows" for name, label in nearly
    } | {
        name: f"is nearly always empty either in class {label!r} or in the rest" for name, label in one_sided
    }


def _found(
    people: People, columns: Columns, apart: Callable[[Values, Values], bool], wrong: float, rows: slice
) -> Iterator[tuple[str, str]]:
    classes, labels = people.subjects.classes, people.subjects.labels
    row_class = np.append(people.subjects.class_numbers, np.int32(-1))[people.subject[rows]]
    contrasts = 1 if len(classes) == 2 else len(classes)
    # Of all orders of the subjects, this many put a class at one end, but for the `wrong` share.
    lucky = 2 * len(columns) * contrasts * math.comb(len(labels), int(wrong * len(labels)))
    for number, label in enumerate(classes[:contrasts]):
        if math.comb(len(labels), labels.count(label)) < lucky * round(1 / CHANCE):
            continue
        inside, outside = row_class == number, (row_class != number) & (row_class >= 0)
        for name, values in columns.items():
            ours, theirs = (x[~np.isnan(x)] for x in (values[rows][inside], values[rows][outside]))
            # A handful of values can lie apart by luck.
            is_filled = 2 * len(ours) > inside.sum() and 2 * len(theirs) > outside.sum()
            if is_filled and (apart(ours, theirs) or apart(theirs, ours)):
                yield name, label


def _apart(low: Values, high: Values) -> bool:
    return bool(low.max() < high.min())


def _mostly_missing(low: Values, high: Values) -> bool:
    """Of two classes' gaps, which are 1 where a cell is missing."""
    return bool(high.mean() >= 0.9 and high.mean() - low.mean() > 0.5)


def _nearly_apart(low: Values, high: Values) -> bool:
    """A measure may nearly part the classes, as pitch does the sexes, so fractions need a wide gap."""
    if low.mean() >= high.mean():
        return False
    low, high = np.sort(low), np.sort(high)[::-1]
    values = np.union1d(low, high)
    spared = 0.1 if len(values) <= FEW_VALUES else 0.05
    gap = high[-1 - int(spared * len(high))] - low[-1 - int(spared * len(low))]
    if len(values) <= FEW_VALUES or (values == values.round()).all():
        return bool(gap > 0)
    return bool(gap > np.mean([abs(x[len(x) // 4] - x[3 * len(x) // 4]) for x in (low, high)]))
