"""Finding the subject of each row of a table, and each subject's label and covariates."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.checks import class_problems, subject_count_problems
from gbvvc_jax.corpus.covariates import add_covariates
from gbvvc_jax.corpus.formats import read_sheet
from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.missing import check_codes, missing_codes
from gbvvc_jax.corpus.names import LABEL
from gbvvc_jax.corpus.notes import Note, Topic
from gbvvc_jax.corpus.sheet import PATH, RECORDING, SUBJECT, Sheet, Texts, key, numbered
from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.errors import InputError, NoClassesError, refuse
from gbvvc_jax.fields.data import DataSettings
from gbvvc_jax.fields.rules import parts
from gbvvc_jax.support.text import listed

# What Kaldi's recipes and their like put around the ID of a speaker's altered copy.
_ALTERATION = r"(?:sp(?:eed)?[01]\.\d+|rev\d+|reverb|nois[ey]|music|babble|aug(?:mented)?\d*|copy)"
_ALTERED = re.compile(rf"^({_ALTERATION}[-_])+|([-_]{_ALTERATION})+$")
_VARIES = (
    "The outcome varies within a person, and a study needs one class for each: correct the label, or keep "
    "each person's rows of one class"
)
_NUMBERED_ANEW = ". Only if each class's folder numbers its own people anew, set data.ids_per_class=true"


class People(NamedTuple):
    """The subjects of a table, and which of them each row belongs to."""

    subjects: Subjects  # with the second table's covariates
    subject: NDArray[np.int32]  # [rows], position in `subjects.ids`; -1 if the row is left out or refused
    subject_column: str
    label_column: str | None
    class_problems: tuple[str, ...] = ()  # why these classes cannot be trained on
    owner: NDArray[np.int32] | None = None  # like `subject`, but set for rows without features too

    def with_covariates(self, sheet: Sheet, columns: Iterable[str], ignored: Container[str]) -> Subjects:
        """Return the subjects with the covariates that the main table gives them.

        Args:
            sheet: The main table. Notes and problems are added to it.
            columns: The candidates.
            ignored: Columns that are not checked for missing-value codes.
        """
        ids = np.array([*self.subjects.ids, ""], object)[self.subject if self.owner is None else self.owner]
        others = [name for name in columns if name not in (self.subject_column, self.label_column)]
        if self.label_column and "___" in self.label_column:  # REDCap's other boxes of the same question
            others = [name for name in others if name.split("___")[0] != self.label_column.split("___")[0]]
        subjects = add_covariates(self.subjects, sheet, ids, others)
        for name in others if any(subjects.labels) else ():
            if name in subjects.covariates and name not in ignored:
                check_codes(sheet, name)
        return subjects


def read_people(sheet: Sheet, data: DataSettings, labelled: bool) -> People:
    """Find each row's subject, and each subject's class.

    Args:
        sheet: The main table. Notes and problems are added to it.
        data: The `data.*` settings. `data.subjects` may name a second table, with a row per subject.
        labelled: Whether to read classes and the second table. If not, every label is empty.

    Returns:
        The subjects, and the one that each row belongs to.
    """
    column, sheet.codes = _subject_column(sheet, data), missing_codes(data.missing)
    sheet.adjusted = frozenset(filter(None, map(sheet.lookup, parts(data.adjust))))
    ids = _ids(sheet, column, data.subject_pattern)
    if not labelled:
        if data.ids_per_class and (label := label_column(sheet, data)):
            ids = _prefixed_with_class(sheet, ids, label)
        known, subject = _numbered_ids(ids)
        return People(Subjects(known, ("",) * len(known)), subject, column, None)
    count = len(set(ids) - {""})
    refuse(subject_count_problems(count))
    if not data.subject and key(column) in ("id", "recordid") and count == len(ids):
        raise InputError(
            f"{sheet.name}: no two rows share an {column!r}, so it may number rows, not people. Set "
            f"data.subject to the column of people ({column} itself, if each person has one row)"
        )

    second = _second_table(data)
    holder = second if second and _second_label(second, data) else sheet
    what = f"column {data.label!r}" if data.label else "column of classes"
    label = label_column(holder, data) or sheet.lacks(
        what, "data.label", InputError if data.label else NoClassesError
    )
    own_label = sheet.lookup(label)
    if data.ids_per_class and own_label:
        ids = _prefixed_with_class(sheet, ids, own_label)
    columns = f"Subjects are from {column!r}, classes from {label!r}"
    if sheet.classes_are_folders and holder is sheet:
        columns = "Subjects and classes are the folders"
    sheet.notes.append(Note(f"{columns} of {holder.name}.", f"{columns}."))

    sources = [(sheet, ids), *([_joined(second, sheet, ids, data)] if second else [])]
    labels = _labels(sources, label, sheet)
    known, subject = _numbered_ids(np.array([i if i in labels else "" for i in ids], object))
    subjects = Subjects(known, tuple(labels[i] for i in known))
    for table, theirs in sources[1:]:
        others = [name for name in table.table.column_names if name not in (table.subject_column, label)]
        subjects = add_covariates(subjects, table, theirs, others)
        for name in subjects.covariates:
            check_codes(table, name)
        sheet.problems += table.problems
        sheet.notes += [note for note in table.notes if note.topic is Topic.UNUSED_COVARIATE]
    sheet.problems += similar_id_problems(sheet, known, subject)
    too_few = tuple(f"{holder.name}: {problem}" for problem in class_problems(subjects) if known)
    return People(subjects, subject, column, own_label, too_few)


def label_column(sheet: Sheet, data: DataSettings) -> str | None:
    """Return the column of `sheet` that `data.label` names, or else one with a usual name, or None."""
    return sheet.lookup(data.label) if data.label else sheet.find(LABEL, flag="data.label")


def second_table_labels(data: DataSettings) -> bool:
    """Return whether classes come from `data.subjects`, so that folders and IDs need not give them."""
    second = _second_table(data)
    return bool(second and _second_label(second, data))


def _second_table(data: DataSettings) -> Sheet | None:
    if not data.subjects:
        return None
    second = read_sheet(Path(data.subjects).expanduser(), data, "subjects_sheet")
    column = second.columns.get(key(data.subject)) or second.find(SUBJECT, flag="data.subject")
    if not column:
        raise InputError(f"{second.name} has no column of subjects: name it `subject`")
    return replace(second, subject_column=column, codes=missing_codes(data.missing))


def _second_label(second: Sheet, data: DataSettings) -> str | None:
    return None if data.label.isdecimal() else label_column(second, data)  # numbers count data.path's columns


def _subject_column(sheet: Sheet, data: DataSettings) -> str:
    column = sheet.subject_column or sheet.find(SUBJECT, data.subject, "data.subject")
    if not column and data.subject_pattern:
        column = sheet.find((*PATH, *RECORDING, {"name"}))
    return column or sheet.lacks("column of subjects, and rows are never taken for people", "data.subject")


def _take_ids(pattern: str, cells: Texts) -> list[str]:
    """Extract the first group of `pattern` from each cell.

    Only the last part of a path is searched, unless the pattern has a slash or matches no last part.
    """
    whole = [cell.replace("\\", "/") for cell in cells]
    found = [re.search(pattern, cell.rpartition("/")[2]) for cell in whole]
    if "/" in pattern or not any(found):
        found = [re.search(pattern, cell) or last for cell, last in zip(whole, found, strict=True)]
    return [(match[1] or "").strip() if match else "" for match in found]


def _ids(sheet: Sheet, column: str, pattern: str = "") -> Texts:
    """Return each row's subject ID. It is empty where a problem is reported."""
    cells, number = numbered(sheet.text(column))
    taken = _take_ids(pattern, cells) if pattern else cells
    ids = np.array(["" if re.search(r"[\0-\x1f]", i) else i for i in taken], object)[number]

    def why(row: int) -> str:
        if taken[number[row]]:
            return f"the ID {taken[number[row]]!r} holds a line break or another control character"
        cell = cells[number[row]]
        hint = " (to search folders, put a / in it)" if "/" in cell and "/" not in pattern else ""
        return f"data.subject_pattern finds no ID in {cell!r}{hint}" if cell else "no subject ID"

    sheet.report(ids == "", why)
    return ids


def _numbered_ids(ids: Texts) -> tuple[tuple[str, ...], NDArray[np.int32]]:
    distinct, number = numbered(ids)
    return tuple(filter(None, distinct)), number - np.int32("" in distinct[:1])


def split_notes(classes: Mapping[str, int]) -> list[Note]:
    """Return a note on the IDs that `data.ids_per_class` split. `classes` counts the classes of each ID."""
    if not (shared := sorted(i for i, count in classes.items() if count > 1)):
        return []
    fact = (
        f"Split {len(shared)} of {len(classes)} IDs into {sum(classes[i] for i in shared)} subjects, since "
        "data.ids_per_class says that they are different people"
    )
    return [Note.of(fact, listed(shared, 10), Topic.SPLIT_IDS)]


def _prefixed_with_class(sheet: Sheet, ids: Texts, column: str) -> Texts:
    """Put the class before each ID that is in several."""
    labels = sheet.recorded(column)
    pairs = set(zip(ids, labels, strict=True))
    classes = Counter(i for i, _ in {(i, label_key(label)) for i, label in pairs if i and label})
    sheet.notes += split_notes(classes)
    names = {(i, label): f"{label_key(label)}/{i}" if classes[i] > 1 else i for i, label in pairs}
    return np.array([names[pair] for pair in zip(ids, labels, strict=True)], object)


def _joined(second: Sheet, sheet: Sheet, ids: Texts, data: DataSettings) -> tuple[Sheet, Texts]:
    """Return the second table and its rows' IDs, which are empty for subjects whom the first lacks."""
    theirs = _ids(second, second.subject_column)
    ours, first = _first_rows(ids), _first_rows(theirs)
    spelt = {label_key(i).lstrip("0"): i for i in first}
    for subject in sorted(ours.keys() - first.keys() - {""}):
        close = spelt.get(label_key(subject).lstrip("0"))
        hint = f", which has {close!r}: IDs must be spelt alike" if close else ""
        sheet.problems.append(f"{sheet.where(ours[subject])}: {subject!r} is not in {second.name}{hint}")
    if absent := sorted(first.keys() - ours.keys() - {""}):
        text = f"Left out, as only {second.name} has them: {listed(absent, 10)}."
        sheet.notes.append(Note(text, "Left out subjects that only the second table has."))
    theirs = np.array([i if i in ours else "" for i in theirs], object)
    earlier = [first[i] if i else row for row, i in enumerate(theirs)]
    cells = np.array([[label_key(c) for c in second.text(name)] for name in second.table.column_names])
    second.report(
        (cells != cells[:, earlier]).any(axis=0),
        lambda row: f"{theirs[row]!r} has other values at {second.where(earlier[row])}: keep one line each",
    )
    return second, theirs


def _first_rows(cells: Iterable) -> dict:
    first: dict = {}
    for row, cell in enumerate(cells):
        first.setdefault(cell, row)
    return first


def _labels(sources: Iterable[tuple[Sheet, Texts]], label: str, main: Sheet) -> dict[str, str]:
    """Return the class of every subject who has exactly one, in its most common spelling.

    It is enough that one of a subject's rows gives the class.
    """
    places: dict[str, dict[str, str]] = {}  # subject -> spelling -> where it is first given
    empty: dict[str, str] = {}
    coded = set()
    for sheet, ids in sources:
        if column := sheet.lookup(label):
            check_codes(sheet, column, is_label=True)
            for (subject, spelt), row in _first_rows(zip(ids, sheet.text(column), strict=True)).items():
                if subject and sheet.is_code(column, spelt):
                    coded.add(subject)
                elif subject and sheet.is_missing(column, spelt):
                    empty.setdefault(
                        subject, f"{sheet.where(row)}: {subject!r} has no class in column {column!r}"
                    )
                elif subject:
                    places.setdefault(subject, {}).setdefault(" ".join(spelt.split()), sheet.where(row))
    main.problems += [problem for subject, problem in empty.items() if subject not in places.keys() | coded]
    if unknown := sorted(coded - places.keys()):
        main.notes.append(Note.of("Left out, with a class in data.missing", listed(unknown, 10)))
    counts = Counter(spelt for given in places.values() for spelt in given)
    spelling = {label_key(spelt): spelt for spelt in sorted(counts, key=lambda s: (counts[s], s))}
    labels, varying = {}, []
    for subject, given in places.items():
        if len(classes := {label_key(spelt): f"{spelt!r} at {at}" for spelt, at in given.items()}) == 1:
            labels[subject] = spelling[next(iter(classes))]
        else:
            varying.append(f"subject {subject!r} has two labels: {' and '.join(list(classes.values())[:2])}")
    if varying:
        main.problems += [
            *varying[:-1],
            f"{varying[-1]}. {_VARIES}{_NUMBERED_ANEW * main.classes_are_folders}",
        ]
    return labels


def _normalized_id(subject: str) -> tuple[str, ...]:
    """Return an ID without case, accents, separators, leading zeros and the affixes of an augmented copy."""
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", subject.casefold()) if not "\u0300" <= c <= "\u036f"
    )
    plain = _ALTERED.sub("", re.sub(r"^(\d+)[.,]0+$", r"\1", plain)).removeprefix("sub-")
    parts = re.findall(r"\d+|\D+", plain)
    bare = (
        part.lstrip("0") or "0" if part.isdecimal() else re.sub(r"[-_.\s#'\u200b-\u2015\ufeff]", "", part)
        for part in parts
    )
    return tuple(filter(None, bare)) or (subject,)


def similar_id_problems(sheet: Sheet, ids: tuple[str, ...], subject: NDArray[np.int32]) -> list[str]:
    """Find IDs that are probably one person, who would then be both trained and tested on.

    Args:
        sheet: The table, to say where each ID occurs.
        ids: The distinct subject IDs.
        subject: Each row's position in `ids`, [rows].

    Returns:
        A message for each pair of IDs that differ only in spelling, or as augmented copies do.
    """
    first: dict[tuple[str, ...], int] = {}
    pairs = [(first.setdefault(_normalized_id(i), n), n) for n, i in enumerate(ids)]

    def how(pair: tuple[int, int]) -> str:
        if any(_ALTERED.search(ids[n].casefold()) for n in pair):
            return "are altered copies of one speaker: list the original recordings only"
        return (
            "differ only in case or spacing, or in accents or leading zeros: spell one person alike, or give "
            "two people distinct IDs"
        )

    return [
        " and ".join(f"{ids[n]!r} at {sheet.where(int(np.argmax(subject == n)))}" for n in pair)
        + f" {how(pair)}"
        for pair in pairs
        if pair[0] != pair[1]
    ]
