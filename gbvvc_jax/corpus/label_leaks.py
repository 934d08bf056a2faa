"""Finding columns of a feature table that reveal the class or the subject without measuring speech."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.names import is_speech
from gbvvc_jax.corpus.people import People

CHANCE = 0.01  # the accepted rate of false alarms, in a table whose columns reveal nothing
MOST_ROWS_CHECKED = 20_000  # a sample is enough for the checks that tolerate a few exceptions
FEW_VALUES = 5  # a column with no more distinct values is treated as a set of categories
MOST_FACTS = 30  # by which constant columns may outnumber the others, if only those are named as speech

Values = NDArray[np.float32]  # [rows], NaN where missing
Columns = Mapping[str, Values]


def constant_within(columns: Columns, group: NDArray[np.integer]) -> list[str]:
    """Find the columns that describe a group of rows, such as a subject, and do not measure speech.

    Args:
        columns: The candidate features, by name.
        group: Each row's subject, visit or recording, [rows].

    Returns:
        The names of the columns that are constant within every group, beyond chance, but not overall.
    """

    def is_steady(values: Values, group: NDArray[np.integer]) -> bool:
        known = ~np.isnan(values)
        own = np.zeros(group.max() + 2, values.dtype)
        own[group[known]] = values[known]
        return np.array_equal(own[group[known]], values[known])

    alike = [name for name, x in columns.items() if all(is_steady(x[:n], group[:n]) for n in (1000, None))]
    facts = [name for name in alike if np.nanmin(columns[name]) < np.nanmax(columns[name])]
    varying = [values for name, values in columns.items() if name not in alike]
    # If most columns are constant within groups, they are the features, unless the names say otherwise.
    names_disagree = any(is_speech(name) for name in columns if name not in alike) and not any(
        map(is_speech, facts)
    )
    if not facts or len(facts) > (MOST_FACTS if names_disagree else 0) + len(varying):
        return []
    # Coarse values agree by chance, and a line that is there twice is no evidence.
    rows = np.unique(group + 1j * sum(map(np.nan_to_num, varying)), return_index=True)[1]
    repeats = len(rows) - len(np.unique(group))

    def chance(values: Values) -> float:
        counts = np.unique(values[rows], return_counts=True, equal_nan=False)[1]
        return float(np.dot(counts, counts - 1.0) / (len(rows) * (len(rows) - 1.0))) ** repeats

    return [name for name in facts if chance(columns[name]) < CHANCE]


def separating(people: People, columns: Columns) -> dict[str, str]:
    """Find the `columns` in which one threshold separates a class of the `people` from the rest.

    A class with so few subjects that this could happen by chance is not checked.

    Returns:
        For each such column, a phrase that says what it does.
    """
    return {
        name: f"separates class {label!r} from the rest perfectly"
        for name, label in _separated_classes(people, columns, _apart, 0, slice(None))
    }


def nearly_separating(people: People, columns: Columns) -> dict[str, str]:
    """Find the `columns` that nearly separate a class of the `people` from the rest.

    A copy of the label, or a score of it, may have a few wrong cells or be recorded for one class only.

    Returns:
        For each such column, a phrase that says what it does.
    """
    rows = slice(None, None, -(-len(people.subject) // MOST_ROWS_CHECKED))
    gaps = {name: np.isnan(x).astype(np.float32) for name, x in columns.items() if np.isnan(x).any()}
    # Chance must allow for a few subjects on the wrong side, unless each subject has several rows.
    wrong = 0.1 * (len(people.subject) < 3 * len(people.subjects.ids))
    nearly = _separated_classes(people, columns, _nearly_apart, wrong, rows)
    one_sided = _separated_classes(people, gaps, _mostly_missing, wrong, rows)
    return {
        name: f"separates class {label!r} from the rest in all but a few rows" for name, label in nearly
    } | {
        name: f"is nearly always empty either in class {label!r} or in the rest" for name, label in one_sided
    }


def _separated_classes(
    people: People, columns: Columns, apart: Callable[[Values, Values], bool], wrong: float, rows: slice
) -> Iterator[tuple[str, str]]:
    """Yield each column and class whose values lie `apart` from those of the other classes."""
    classes, labels = people.subjects.classes, people.subjects.labels
    row_class = np.append(people.subjects.class_numbers, np.int32(-1))[people.subject[rows]]
    contrasts = 1 if len(classes) == 2 else len(classes)
    # Of all orders of the subjects, this many put a class at one end, if a share `wrong` may be misplaced.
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
    """Return whether one class lacks nearly all values, and far more than the other. 1 marks a gap."""
    return bool(high.mean() >= 0.9 and high.mean() - low.mean() > 0.5)


def _nearly_apart(low: Values, high: Values) -> bool:
    """Return whether `low` lies below `high`, but for a few values.

    A true measure may nearly separate the classes, as pitch does the sexes, so continuous values must also
    leave a wide gap.
    """
    if low.mean() >= high.mean():
        return False
    low, high = np.sort(low), np.sort(high)[::-1]
    values = np.union1d(low, high)
    spared = 0.1 if len(values) <= FEW_VALUES else 0.05
    gap = high[-1 - int(spared * len(high))] - low[-1 - int(spared * len(low))]
    if len(values) <= FEW_VALUES or (values == values.round()).all():
        return bool(gap > 0)
    return bool(gap > np.mean([abs(x[len(x) // 4] - x[3 * len(x) // 4]) for x in (low, high)]))
