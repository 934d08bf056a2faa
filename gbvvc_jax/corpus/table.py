"""A table of features to a `Corpus`."""

import math
import re
from collections.abc import Sequence

import numpy as np
from ml_collections import ConfigDict
from numpy.typing import NDArray

from gbvvc_jax.corpus.checks import size_problems
from gbvvc_jax.corpus.describe import listed
from gbvvc_jax.corpus.people import People, label_column, read_people
from gbvvc_jax.corpus.rows import distinct_rows
from gbvvc_jax.corpus.sheet import LABEL, MISSING, NUMBER_LIKE, PEOPLE, RECORDING, TIME, Sheet, key, numbered
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.errors import InputError, refuse

CHANCE = 0.01  # how often a table of unrelated columns may be taken to give the class or the person away
_DESCRIPTORS = (*(f"MFCC{n}" for n in range(13)), "Energy", "ZCR", "Centroid", "Rolloff", "Flatness", "Pitch")
_PAPER = {key(f"{kind} {name}"): f"{kind} {name}" for kind in ("Mean", "Std") for name in _DESCRIPTORS}
_NUMBERING, _TIME = "a row number or ID", "a time"
_NOT_FEATURES = {
    _NUMBERING: r"unnamed:\d+|indexlevel\d+|index|idx|#|no|id|rownames?"
    r"|(row|frame|segment|utterance|take|trial|session|visit)(id|no|number|index)?"
    rf"|({'|'.join(PEOPLE)})(id|#|no|nr|num|number|idx|index|code)?",
    _TIME: r".*timestamp.*|(frame|start|begin|end|stop)?time|date(time)?|seconds?|start|begin|end",
    "a covariate": "|".join(["age|sex|gender", *set().union(*LABEL)]),
}

Columns = dict[str, NDArray[np.float32]]


def read_table(
    sheet: Sheet, data: ConfigDict, labelled: bool, feature_names: Sequence[str] | None = None
) -> Corpus:
    people = read_people(sheet, data, labelled)
    recording = sheet.find(RECORDING, data.recording, "data.recording")
    cut = data.subject_pattern and len(set(sheet.text(people.subject_column))) > len(people.subjects.ids)
    if cut and not recording:  # such as S01_take2
        recording = people.subject_column
    if feature_names is None:
        label = people.label_column if labelled else label_column(sheet, data)
        columns, others = choose_features(sheet, data, {people.subject_column, label, recording})
    else:
        columns, others = _named_features(sheet, feature_names), []
    if not columns:
        refuse([*sheet.problems, f"{sheet.name} has neither features nor a `path` column of audio files"])
    refuse(size_problems(len(sheet), len(columns)))
    allowed = sheet.find_all(data.allow, "data.allow") if labelled or feature_names is None else set()
    if labelled:
        sheet.problems += _giveaways(sheet, people, columns, allowed)
    steady = _per_person(columns, people) if feature_names is None and not sheet.problems else []
    if facts := [name for name in steady if name not in allowed]:
        sheet.notes.append(f"Not a feature (one value per subject): {listed(facts)}.")
        columns, others = {n: values for n, values in columns.items() if n not in facts}, others + facts
    names = tuple(feature_names or (_PAPER.get(key(name), name) for name in columns))
    features = np.stack([columns.pop(name) for name in list(columns)]).T  # [rows, features]

    takes = sheet.text(recording) if recording else None
    if takes is not None:
        sheet.notes.append(f"Recordings are from {recording!r}.")
        sheet.report(takes == "", lambda _: f"column {recording!r} is empty")
    time = sheet.find(TIME) if recording else None
    moment, is_whole = _moments(sheet, time)
    take = None if takes is None else numbered(takes)[1]
    rows, number = distinct_rows(sheet, features, names, people.subject, take, moment, labelled)
    refuse(sheet.problems)

    heads = np.flatnonzero(np.diff(number, prepend=-1))
    second = np.arange(len(rows)) - heads[number]
    if is_whole:
        second = moment[rows].astype(int)  # keeps the gaps that dropped silence left
    elif recording and not time:  # count in the order of the lines, so that the user can find each
        second[np.lexsort((rows, number))] = second.copy()
    return Corpus(
        people.with_covariates(sheet, others),
        names,
        np.ascontiguousarray(features[rows]),
        people.subject[rows],
        number.astype(np.int32),
        second.astype(np.int32),
        sheet.places(rows) if takes is None else tuple(takes[rows[heads]]),
        rows_are_recordings=not recording,
        notes=tuple(sheet.notes),
    )


def _moments(sheet: Sheet, column: str | None) -> tuple[NDArray[np.float64], bool]:
    """What orders a recording's rows (times or, for dates, their rank), and whether it is whole times."""
    if not column:
        return np.zeros(len(sheet)), False
    seconds = sheet.seconds(column)
    if np.isnan(seconds).all():
        return numbered(sheet.text(column))[1].astype(float), False
    sheet.report(~np.isfinite(seconds), lambda _: f"column {column!r} holds no time")
    return seconds, bool(np.all((seconds == seconds.round()) & (np.abs(seconds) < 2**31)))


def _named_features(sheet: Sheet, names: Sequence[str]) -> Columns:
    if lacking := [name for name in names if key(name) not in sheet.columns]:
        raise InputError(f"{sheet.name} lacks the model's features {listed(lacking, 12)}")
    return {name: _feature(sheet, sheet.columns[key(name)]) for name in names}


def choose_features(sheet: Sheet, data: ConfigDict, taken: set[str | None]) -> tuple[Columns, list[str]]:
    """The features, and the columns that may be covariates."""
    ignored, allowed = sheet.find_all(data.ignore, "data.ignore"), sheet.find_all(data.allow, "data.allow")
    severity = sheet.lookup(data.severity) if data.severity else None
    columns: Columns = {}
    dropped: dict[str, list[str]] = {}
    for name in sheet.table.column_names:
        if name in taken:
            continue
        why = "in data.ignore" if name in ignored else "data.severity" if name == severity else None
        if not why and name not in allowed:
            why = next((why for why, names in _NOT_FEATURES.items() if re.fullmatch(names, key(name))), None)
        values = None if why else sheet.numbers(name)
        if values is not None and name not in allowed:
            why = _unlike_a_feature(sheet, name, values)
        if why:
            dropped.setdefault(why, []).append(name)
        else:
            columns[name] = _feature(sheet, name, values)
    sheet.notes += [f"Not a feature ({why}): {listed(names)}." for why, names in dropped.items()]
    return columns, [
        name for why, names in dropped.items() if why not in (_NUMBERING, _TIME) for name in names
    ]


def _unlike_a_feature(sheet: Sheet, name: str, values: NDArray[np.float64]) -> str | None:
    if np.isnan(values).any():
        given = ~sheet.matches(name, rf"^\s*({'|'.join(map(re.escape, MISSING))}|-|\.)\s*$")
        numbers = given & (~np.isnan(values) | sheet.matches(name, NUMBER_LIKE))
        return "empty" if not given.any() else "text" if numbers.sum() < given.sum() / 2 else None
    low, high = values.min(), values.max()
    if any(low > 1e9 * unit and high < 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9)):  # since 1970
        return _TIME
    room = len(values) * (2 if len(values) >= 30 else 1)  # rows may have been deleted since
    if high - low < room and np.all(values == values.round()) and len(np.unique(values)) == len(values):
        return _NUMBERING
    return None


def _feature(sheet: Sheet, name: str, values: NDArray[np.float64] | None = None) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        feature = (sheet.numbers(name) if values is None else values).astype(np.float32)

    def why(row: int) -> str:
        cell = str(sheet.table[name][row].as_py() or "").strip()
        found = f"column {name.removeprefix('column ')!r} holds {cell!r}"
        if re.fullmatch(r"[-+]?\d{1,3}[.,]\d+", cell):
            return f"{found}, whose decimal mark is in doubt: correct it, or set data.decimal"
        return f"{found}, not a finite number: correct it, or add the column to data.ignore"

    sheet.report(~np.isfinite(feature), why)
    return feature


def _per_person(columns: Columns, people: People) -> list[str]:
    """Columns that hold a fact about each subject, among others that measure her speech."""
    subject = people.subject
    own = np.zeros(len(people.subjects.ids) + 1, int)
    own[subject] = np.arange(len(subject))
    peer = own[subject]  # for each row, one of the same subject
    steady = {
        name: values
        for name, values in columns.items()
        if all(np.array_equal(values[:n], values[peer[:n]]) for n in (1000, None))  # most fail early
    }
    facts = [name for name, values in steady.items() if values.min() < values.max()]
    varying = [values for name, values in columns.items() if name not in steady]
    if not facts or len(facts) > len(varying):
        return []
    # Coarse values agree by chance, and a line that is there twice is no evidence.
    rows = np.unique(subject + 1j * sum(varying), return_index=True)[1]
    repeats = len(rows) - len(np.unique(subject))

    def chance(values: NDArray[np.float32]) -> float:
        counts = np.unique(values[rows], return_counts=True)[1]
        return float(np.dot(counts, counts - 1.0) / (len(rows) * (len(rows) - 1.0))) ** repeats

    return [name for name in facts if chance(columns[name]) < CHANCE]


def _giveaways(sheet: Sheet, people: People, columns: Columns, allowed: set[str]) -> list[str]:
    """Columns in which one threshold parts a class from the rest, with too many subjects for luck."""
    classes, labels = people.subjects.classes, people.subjects.labels
    row_class = np.append(people.subjects.class_numbers, np.int32(-1))[people.subject]
    contrasts = 1 if len(classes) == 2 else len(classes)
    found = {}
    for number, label in enumerate(classes[:contrasts]):
        # Of all orders of the subjects, two kinds put this class at one end.
        if math.comb(len(labels), labels.count(label)) < 2 * len(columns) * contrasts / CHANCE:
            continue
        inside, outside = row_class == number, (row_class != number) & (row_class >= 0)
        for name, values in columns.items():
            ours, theirs = values[inside], values[outside]
            if name not in allowed and (ours.max() < theirs.min() or theirs.max() < ours.min()):
                found[name] = label
    return [
        f"{sheet.name}: column {name.removeprefix('column ')!r} separates class {label!r} from the rest "
        "perfectly, so it probably gives the label away. Add it to data.ignore or, if it is truly "
        "measured from speech, to data.allow"
        for name, label in found.items()
    ]
