"""Coarsening the columns of a shared manifest, until each combination of their values fits several people."""

from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.covariates import of_cells
from gbvvc_jax.corpus import dates
from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.types import Manifest
from gbvvc_jax.errors import InputError
from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.support.text import counted, listed

ANY = "any"  # the title of a column's only band
MOST_CUTS = 20  # that are tried in one column


class Published(NamedTuple):
    """Columns as they may be shared."""

    columns: dict[str, list[str]]  # one text for each recording
    notes: list[str]  # for the user: what was changed, and who stands out


@dataclass(frozen=True)
class _Column:
    """One kept column. Each array is [recordings]."""

    name: str
    cells: NDArray[np.str_]  # empty where missing
    numbers: Floats | None  # years for a date, and None for categories
    is_date: bool
    is_personal: bool  # others may know all of a person's values, unlike the tasks that they were given
    cuts: tuple[float, ...] | None = None  # between its bands. With None, the cells stay as they are

    @staticmethod
    def of(name: str, cells: Sequence[str]) -> "_Column":
        usual = {label_key(cell): cell for cell, _ in Counter(cells).most_common()[::-1]}
        read, is_date = of_cells(name, cells), bool(dates.years(cells).size)
        spelt = np.array([usual[label_key(cell)] for cell in cells])
        numbers = read.numbers if any(cells) else None
        return _Column(name, spelt, numbers, is_date, read.is_usual or read.is_continuous)

    def cut_at(self, cut: float) -> "_Column":
        return replace(self, cuts=tuple(sorted((*(self.cuts or ()), cut))))

    def text(self) -> NDArray[np.str_]:
        if self.cuts is None or self.numbers is None:
            return self.cells
        band = np.where(np.isnan(self.numbers), -1, np.digitize(self.numbers, self.cuts))
        titles = []
        for number, (low, high) in enumerate(zip((None, *self.cuts), (*self.cuts, None), strict=True)):
            own = np.unique(self.cells[band == number])
            titles.append(str(own[0]) if len(own) == 1 else self._title(low, high))
        return np.array([*titles, ""])[band]

    def _title(self, low: float | None, high: float | None) -> str:
        below, above = ("before", "or later") if self.is_date else ("under", "or more")
        if high is None:
            return ANY if low is None else f"{low:.10g} {above}"
        return f"{below} {high:.10g}" if low is None else f"{low:.10g} to {below} {high:.10g}"

    def possible_cuts(self) -> list[float]:
        """Return round numbers, which are nobody's exact value. Those nearest the median come first."""
        if self.numbers is None:
            return []
        known = np.sort(self.numbers[np.isfinite(self.numbers)])
        spread = np.ptp(np.quantile(known, [0.05, 0.95])) or np.ptp(known) or 1
        least = max(spread / MOST_CUTS, 1 if self.is_date or not (known % 1).any() else 0)
        steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
        step = steps[steps >= least][0]
        cuts = np.unique([float(f"{cut:.10g}") for cut in np.floor(known / step + 1e-9) * step])
        cuts = cuts[cuts > known[0]]
        imbalance = np.abs(np.searchsorted(known, cuts) - len(known) / 2)
        return cuts[np.argsort(imbalance, kind="stable")][:MOST_CUTS].tolist()


def banded(manifest: Manifest, kept: Mapping[str, list[str]], smallest: int) -> Published:
    """Put numbers and dates into bands, so that `smallest` people of a class share each combination.

    The class counts, since it is published too. Where it has fewer people, all of them must be alike.

    Args:
        manifest: The recordings that are shared.
        kept: The columns that were asked for, with one text for each recording.
        smallest: The setting `anonymize.smallest_group`.

    Returns:
        The columns, with exact values if these single nobody out. If no bands will do, they are refused.
    """
    owner = np.array([recording.subject for recording in manifest.recordings])
    label, columns = manifest.subjects.class_numbers[owner], [_Column.of(*each) for each in kept.items()]

    def exposed(some: Sequence[_Column], least: int = smallest) -> int:
        sizes = _group_sizes(owner, label, some)
        return len(np.unique(owner[sizes < np.minimum(least, _group_sizes(owner, label, []))]))

    if smallest == 1:
        alone = exposed(columns, 2)
        return Published(
            {**kept}, [f"The kept columns single out {counted(alone, 'subject')}."] * bool(alone)
        )
    if exposed(columns):
        columns = [each if each.numbers is None else replace(each, cuts=()) for each in columns]
        if count := exposed(columns):
            names = [each.name for each in columns if exposed([each])]
            names = names or [each.name for each in columns if each.cuts is None]
            raise _refusal(names, f"would put {counted(count, 'subject')} into a group", smallest)
        columns = _cut_finely(columns, lambda finer: not exposed(finer))
        if lost := [each.name for each in columns if each.cuts == () and ANY in each.text()]:
            raise _refusal(lost, "cannot be cut into even two bands without a group", smallest)
    notes = [
        f"{each.name!r} is given in bands, so that {smallest} people share each combination of the columns."
        for each in columns
        if (each.text() != each.cells).any()
    ]
    return Published({each.name: each.text().tolist() for each in columns}, notes)


def _cut_finely(columns: list[_Column], is_safe: Callable[[list[_Column]], bool]) -> list[_Column]:
    """Give the columns one more cut each, in turn. One that fails would fail later too."""
    waiting = deque((number, iter(each.possible_cuts())) for number, each in enumerate(columns))
    while waiting:
        number, cuts = waiting.popleft()
        tries = ([*columns[:number], columns[number].cut_at(cut), *columns[number + 1 :]] for cut in cuts)
        if finer := next(filter(is_safe, tries), None):
            columns = finer
            waiting.append((number, cuts))
    return columns


def _refusal(names: Sequence[str], why: str, smallest: int) -> InputError:
    return InputError(
        f"--keep: {listed([*map(repr, names)])} {why} of fewer than {smallest} people who are alike in class "
        "and in the kept columns, where they could be recognized. Keep fewer columns, merge rare values, or "
        "lower anonymize.smallest_group (1 turns this check off)"
    )


def _group_sizes(
    owner: NDArray[np.integer], label: NDArray[np.integer], columns: Sequence[_Column]
) -> NDArray[np.intp]:
    """Count the people who could have each recording's line. An empty cell fits everybody."""
    levels = np.column_stack([label + 1, *(_levels(each, owner) for each in columns)])
    is_given, sizes = levels > 0, np.zeros(len(owner), np.intp)
    for given in np.unique(is_given, axis=0):
        group = np.unique(levels[:, given], axis=0, return_inverse=True)[1].ravel()
        people = np.bincount(np.unique(np.column_stack([group, owner]), axis=0)[:, 0])
        own = (is_given == given[None]).all(1)
        sizes[own] = people[group[own]]
    return sizes


def _levels(column: _Column, owner: NDArray[np.integer]) -> NDArray[np.intp]:
    """Number the values from 1, with 0 for none. A person's values count as a set: an alias links them."""
    level = np.unique(np.append("", column.text()), return_inverse=True)[1][1:]
    if not column.is_personal:
        return level
    values: dict[int, set[int]] = {}
    for person, value in zip(owner.tolist(), level.tolist(), strict=True):
        values.setdefault(person, set()).add(value)
    numbers = {frozenset[int](): 0}
    own = {person: numbers.setdefault(frozenset(each - {0}), len(numbers)) for person, each in values.items()}
    return np.array([own[person] for person in owner.tolist()])
