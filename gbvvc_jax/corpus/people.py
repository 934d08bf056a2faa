"""Whose row each is: subjects, their labels and their covariates."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from gbvvc_jax.corpus.checks import MOST_SUBJECTS, class_problems
from gbvvc_jax.corpus.describe import label_key, listed
from gbvvc_jax.corpus.formats import read_sheet
from gbvvc_jax.corpus.sheet import LABEL, MISSING, PATH, RECORDING, SUBJECT, Sheet, Texts, key, numbered
from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.errors import InputError, refuse


class People(NamedTuple):
    subjects: Subjects
    subject: NDArray[np.int32]  # [rows], position in `subjects.ids`; -1 for a row with a problem
    subject_column: str
    label_column: str | None


def read_people(sheet: Sheet, data: ConfigDict, labelled: bool) -> People:
    """Find each row's subject. Problems and notes are added to the sheet's."""
    column = _subject_column(sheet, data)
    ids = _ids(sheet, column, data.subject_pattern)
    if not labelled:
        known, subject = _numbered_ids(ids)
        return People(Subjects(known, ("",) * len(known)), subject, column, None)
    if not data.subject and key(column) == "id" and len(set(ids)) == len(ids):
        raise InputError(
            f"{sheet.name}: no two rows share an {column!r}, so it may number rows, not people. Set "
            f"data.subject to the column of people ({column} itself, if each person has one row)"
        )

    second = read_sheet(Path(data.subjects).expanduser(), data, "subjects_sheet") if data.subjects else None
    holder = second if second and _label_column(second, data) else sheet
    label = _label_column(holder, data) or sheet.lacks(f"column {data.label or 'of classes'!r}", "data.label")
    own_label = sheet.lookup(label)
    sheet.notes.append(f"Subjects are from {column!r}, classes from {label!r}.")
    if data.ids_per_class and own_label:
        ids = _told_apart(ids, sheet.text(own_label))

    sources = [(sheet, ids, {column})]
    if second:
        sources.append(_joined(second, sheet, ids, data))
    labels = _labels([(source, people) for source, people, _ in sources], label, sheet.problems)
    known, subject = _numbered_ids(np.array([i if i in labels else "" for i in ids], object))
    sheet.problems += _lookalikes(sheet, known, subject)
    covariates: dict[str, tuple[str, ...]] = {}
    for source, people, taken in sources:
        others = [c for c in source.table.column_names if c not in taken and key(c) != key(label)]
        covariates |= _covariates(source, people, known, others)
    subjects = Subjects(known, tuple(labels[i] for i in known), covariates)
    if len(known) > MOST_SUBJECTS:
        refuse(class_problems(subjects))
    if known:
        sheet.problems += [f"{holder.name}: {problem}" for problem in class_problems(subjects)]
    return People(subjects, subject, column, own_label)


def _subject_column(sheet: Sheet, data: ConfigDict) -> str:
    column = sheet.find(SUBJECT, data.subject, "data.subject")
    if not column and data.subject_pattern:
        column = sheet.find((*PATH, *RECORDING, {"name"}))
    return column or sheet.lacks("column of subjects, and rows are never taken for people", "data.subject")


def _label_column(sheet: Sheet, data: ConfigDict) -> str | None:
    return sheet.lookup(data.label) if data.label else sheet.find(LABEL, flag="data.label")


def take_id(pattern: str, cell: str) -> str:
    """The pattern's group in a cell or, if the cell is a path, in its last part."""
    cell = cell.replace("\\", "/")
    match = re.search(pattern, cell) or re.search(pattern, cell.rpartition("/")[2])
    return (match[1] or "").strip() if match else ""


def _ids(sheet: Sheet, column: str, pattern: str = "") -> Texts:
    ids = cells = sheet.text(column)
    if pattern:
        distinct, number = numbered(cells)
        ids = np.array([take_id(pattern, cell) for cell in distinct], object)[number]
    sheet.report(
        ids == "",
        lambda row: f"data.subject_pattern finds no ID in {cells[row]!r}" if cells[row] else "no subject ID",
    )
    return ids


def _numbered_ids(ids: Texts) -> tuple[tuple[str, ...], NDArray[np.int32]]:
    distinct, number = numbered(ids)
    return tuple(filter(None, distinct)), number - np.int32("" in distinct[:1])


def _told_apart(ids: Texts, labels: Texts) -> Texts:
    """Put the class before each ID that is in several."""
    pairs = set(zip(ids, labels, strict=True))
    classes = Counter(i for i, _ in {(i, label_key(label)) for i, label in pairs})
    names = {(i, label): f"{label_key(label)}/{i}" if i and classes[i] > 1 else i for i, label in pairs}
    return np.array([names[pair] for pair in zip(ids, labels, strict=True)], object)


def _joined(second: Sheet, sheet: Sheet, ids: Texts, data: ConfigDict) -> tuple[Sheet, Texts, set[str]]:
    """The second table, with the IDs of those in the first and blanks for the rest."""
    column = (not data.subject_pattern and second.lookup(data.subject)) or second.find(SUBJECT)
    if not column or data.subject.isdecimal():
        column = second.find(SUBJECT) or second.lookup("column 1")
    if not column:
        raise InputError(f"{second.name} has no column of subjects: name it `subject`")
    theirs = _ids(second, column)
    sheet.problems += second.problems
    ours, listed_there = _first_rows(ids), set(theirs)
    for subject in sorted(set(ours) - listed_there - {""}):
        close = [i for i in listed_there if label_key(i).lstrip("0") == label_key(subject).lstrip("0")]
        hint = f", which has {close[0]!r}: IDs must be spelt alike" if close else ""
        sheet.problems.append(f"{sheet.where(ours[subject])}: {subject!r} is not in {second.name}{hint}")
    if absent := sorted(listed_there - set(ours) - {""}):
        sheet.notes.append(f"Left out, as only {second.name} has them: {listed(absent, 10)}.")
    theirs = np.array([i if i in ours else "" for i in theirs], object)
    first = _first_rows(theirs)
    for name in second.table.column_names:
        cells = second.text(name)
        for row in np.flatnonzero(cells != cells[[first[i] for i in theirs]]):
            if theirs[row] and name != _label_column(second, data):
                sheet.problems.append(
                    f"{second.where(row)}: {theirs[row]!r} has another {name!r} at {second.where(first[theirs[row]])}"
                )
    return second, theirs, {column}


def _first_rows(cells: Iterable) -> dict:
    first: dict = {}
    for row, cell in enumerate(cells):
        first.setdefault(cell, row)
    return first


def _labels(sources: Iterable[tuple[Sheet, Texts]], label: str, problems: list[str]) -> dict[str, str]:
    """The class of every subject who has exactly one, in its most common spelling."""
    places: dict[str, dict[str, str]] = {}  # subject -> spelling -> where it is first given
    for sheet, ids in sources:
        if column := sheet.lookup(label):
            for (subject, spelt), row in _first_rows(zip(ids, sheet.text(column), strict=True)).items():
                if subject and spelt.casefold() in MISSING:
                    problems.append(f"{sheet.where(row)}: {subject!r} has no class in column {column!r}")
                elif subject:
                    places.setdefault(subject, {}).setdefault(" ".join(spelt.split()), sheet.where(row))
    counts = Counter(spelt for given in places.values() for spelt in given)
    spelling = {label_key(spelt): spelt for spelt in sorted(counts, key=lambda s: (counts[s], s))}
    labels = {}
    for subject, given in places.items():
        if len(classes := {label_key(spelt): f"{spelt!r} at {at}" for spelt, at in given.items()}) == 1:
            labels[subject] = spelling[next(iter(classes))]
        else:
            problems.append(
                f"subject {subject!r} has two labels: {' and '.join(list(classes.values())[:2])}. If this is "
                "one person, correct the label; if two people share the ID, set data.ids_per_class=true"
            )
    return labels


def _lookalikes(sheet: Sheet, ids: tuple[str, ...], subject: NDArray[np.int32]) -> list[str]:
    """One person under two spellings would be tested on a model that trained on her."""
    first: dict[str, int] = {}
    pairs = [(first.setdefault("".join(i.casefold().split()), n), n) for n, i in enumerate(ids)]
    return [
        " and ".join(f"{ids[n]!r} at {sheet.where(int(np.argmax(subject == n)))}" for n in pair)
        + " differ only in case or spacing: spell one person alike, or give two people distinct IDs"
        for pair in pairs
        if pair[0] != pair[1]
    ]


def _covariates(
    sheet: Sheet, ids: Texts, known: tuple[str, ...], columns: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """The columns that hold one value per subject, each value in one spelling."""
    covariates, people = {}, set(known)
    for column in columns:
        # The top rows rule out nearly every feature, and spare reading it as text.
        for part in (replace(sheet, table=sheet.table.select([column]).slice(0, 500)), sheet):
            given = {(i, cell) for i, cell in set(zip(ids, part.text(column), strict=False)) if i in people}
            given = {(i, cell) for i, cell in given if cell.casefold() not in MISSING}
            values = {i: label_key(cell) for i, cell in given}
            if any(values[i] != label_key(cell) for i, cell in given):
                break
        else:
            cells = sorted((cell for _, cell in given), reverse=True)
            spelling = {label_key(cell): re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", cell) for cell in cells}
            if values:
                covariates[column] = tuple(spelling[values[i]] if i in values else "" for i in known)
    return covariates
