"""Reading a table of features into a `Corpus`."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus import label_leaks
from gbvvc_jax.corpus import names as kinds
from gbvvc_jax.corpus.checks import class_problems, size_problems
from gbvvc_jax.corpus.missing import check_codes
from gbvvc_jax.corpus.names import PAPER_FEATURES, NotAFeature
from gbvvc_jax.corpus.notes import Note
from gbvvc_jax.corpus.people import People, label_column, read_people
from gbvvc_jax.corpus.rows import distinct_rows
from gbvvc_jax.corpus.sheet import NUMBER_LIKE, RECORDING, TIME, Sheet, key, numbered
from gbvvc_jax.corpus.turns import check_turns
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.fields.data import DataSettings
from gbvvc_jax.support.text import listed

_PAPER = {key(name): name for name in PAPER_FEATURES}

Columns = dict[str, NDArray[np.float32]]


def read_table(
    sheet: Sheet, data: DataSettings, labelled: bool, feature_names: Sequence[str] | None = None
) -> Corpus:
    """Read a table of features, and refuse it with all of its problems at once if it has any.

    Args:
        sheet: The table.
        data: The `data.*` settings.
        labelled: Whether the data is for training. Classes are then read, duplicates are dropped, and
            columns that leak the label are refused.
        feature_names: The columns that a trained model takes. Without them, the features are chosen here.

    Returns:
        The sorted rows. Missing cells are NaN.
    """
    people = read_people(sheet, data, labelled)
    sheet.problems += people.class_problems
    recording = sheet.find(RECORDING, data.recording, "data.recording")
    cut = data.subject_pattern and len(set(sheet.text(people.subject_column))) > len(people.subjects.ids)
    if cut and not recording:  # such as S01_take2
        recording = people.subject_column
    if feature_names is None:
        label = people.label_column if labelled else label_column(sheet, data)
        columns, others = choose_features(sheet, data, {people.subject_column, label, recording})
        check_turns(sheet, people, sheet.find_all(data.ignore, "data.ignore"))
    else:
        columns, others = _named_features(sheet, feature_names), {}
    if not columns:
        refuse([*sheet.problems, f"{sheet.name} has neither features nor a `path` column of audio files"])
    refuse(size_problems(len(sheet), len(columns)))
    if feature_names is None:
        allowed = sheet.find_all(data.allow, "data.allow")
        _leave_out_leaks(sheet, people, recording, columns, others, allowed, labelled)
    sheet.notes += [
        Note.of(f"Not a feature ({why}): {', '.join(name for name in others if others[name] is why)}")
        for why in dict.fromkeys(others.values())
    ]
    names = tuple(feature_names or (_PAPER.get(key(name), name) for name in columns))
    features = np.stack([columns.pop(name) for name in list(columns)]).T  # [rows, features]

    people = _without_empty_rows(sheet, people, features, labelled)

    takes = sheet.text(recording) if recording else None
    if takes is not None:
        sheet.notes.append(Note.of(f"Recordings are from {recording!r}"))
        sheet.report((takes == "") & (people.subject >= 0), lambda _: f"column {recording!r} is empty")
    time = sheet.find(TIME) if recording else None
    moment, is_whole = _moments(sheet, time, people.subject >= 0)
    take = None if takes is None else numbered(takes)[1]
    rows, number = distinct_rows(sheet, features, names, people.subject, take, moment, labelled)
    facts = [name for name, why in others.items() if why not in (NotAFeature.ROW_NUMBER, NotAFeature.TIME)]
    ignored = [name for name in facts if others[name] == NotAFeature.IGNORED]
    # What tells a subject's recordings apart may be a task or a session, which other subjects share.
    if (
        recording
        and data.recording
        and take is not None
        and 2 * (take.max() + 1) <= number.max(initial=0) + 1
    ):
        facts, ignored = [*facts, recording], [*ignored, recording]
    subjects = people.with_covariates(sheet, facts, ignored)
    refuse(sheet.problems)
    features = np.ascontiguousarray(features[rows])
    if count := int(np.isnan(features).sum()):
        incomplete = [name for name, own in zip(names, np.isnan(features).sum(0), strict=True) if own]
        fact = f"Filled {count:,} missing cells of {features.size:,} with the training subjects' means"
        sheet.notes.append(Note.of(f"{fact}: {listed(incomplete)}"))

    heads = np.flatnonzero(np.diff(number, prepend=-1))
    second = np.arange(len(rows)) - heads[number]
    if is_whole:
        second = moment[rows].astype(int)  # keeps the gaps that dropped silence left
    elif recording and not time:  # count in the order of the lines, so that the user can find each
        second[np.lexsort((rows, number))] = second.copy()
    return Corpus(
        subjects,
        names,
        features,
        people.subject[rows],
        number.astype(np.int32),
        second.astype(np.int32),
        sheet.places(rows) if takes is None else tuple(takes[rows[heads]]),
        rows_are_recordings=not recording,
        notes=tuple(sheet.notes),
    )


def _without_empty_rows(
    sheet: Sheet, people: People, features: NDArray[np.float32], labelled: bool
) -> People:
    """Leave out the rows that have no feature at all.

    Such a row, as the first of a form often is, may still give its subject's class and covariates.
    """
    empty = np.isnan(np.fmax.reduce(features, axis=1)) & (people.subject >= 0)
    if not empty.any() or sheet.problems:
        return people
    fact = f"Dropped {empty.sum():,} of the rows, with every feature missing"
    sheet.notes.append(Note.of(fact, listed(sheet.places(np.flatnonzero(empty)), 5)))
    ids = people.subjects.ids
    present = np.isin(np.arange(len(ids)), people.subject[~empty])
    if absent := [subject for subject, there in zip(ids, present, strict=True) if not there]:
        sheet.notes.append(Note.of("Left out, with no features", listed(absent, 10)))
    subjects = people.subjects.among(present.tolist())
    refuse(
        [f"{sheet.name} has no row with a feature"]
        if not present.any()
        else class_problems(subjects) * labelled
    )
    owner = np.append(np.where(present, present.cumsum() - 1, -1), -1).astype(np.int32)[people.subject]
    return people._replace(subjects=subjects, subject=np.where(empty, np.int32(-1), owner), owner=owner)


def _moments(sheet: Sheet, column: str | None, used: NDArray[np.bool_]) -> tuple[NDArray[np.float64], bool]:
    """Return what orders a recording's rows (times, or the ranks of dates), and if it is whole seconds."""
    if not column:
        return np.zeros(len(sheet)), False
    seconds = sheet.seconds(column)
    if np.isnan(seconds).all():
        return numbered(sheet.text(column))[1].astype(float), False
    seconds[~used] = 0
    sheet.report(~np.isfinite(seconds), lambda _: f"column {column!r} holds no time")
    return seconds, bool(np.all((seconds == seconds.round()) & (np.abs(seconds) < 2**31)))


def _named_features(sheet: Sheet, names: Sequence[str]) -> Columns:
    if lacking := [name for name in names if key(name) not in sheet.columns]:
        raise InputError(f"{sheet.name} lacks the model's features {listed(lacking, 12)}")
    return {name: _feature(sheet, sheet.columns[key(name)]) for name in names}


def choose_features(
    sheet: Sheet, data: DataSettings, taken: set[str | None]
) -> tuple[Columns, dict[str, NotAFeature]]:
    """Decide from their names and values which columns are features.

    Args:
        sheet: The table. Problems with the features' cells are added to it.
        data: The `data.*` settings, of which `ignore`, `allow` and `severity` apply.
        taken: Columns that have another role, such as the subject's. They are in neither result.

    Returns:
        Each feature's values [rows] by its name, and for each other column why it is not a feature.
    """
    ignored, allowed = sheet.find_all(data.ignore, "data.ignore"), sheet.find_all(data.allow, "data.allow")
    severity = sheet.lookup(data.severity) if data.severity else None
    columns: Columns = {}
    others: dict[str, NotAFeature] = {}
    for name in sheet.table.column_names:
        if name in taken:
            continue
        why = NotAFeature.IGNORED if name in ignored else NotAFeature.SEVERITY if name == severity else None
        if not why and name not in allowed and name in sheet.adjusted:
            why = NotAFeature.COVARIATE
        if not why and name not in allowed:
            why = kinds.why_not_a_feature(name)
        values = None if why else sheet.numbers(name)
        if values is not None and (name not in allowed or np.isnan(values).all()):
            why = _unlike_a_feature(sheet, name, values)
        if why:
            others[name] = why
        else:
            columns[name] = _feature(sheet, name, values)
    return columns, others


def _unlike_a_feature(sheet: Sheet, name: str, values: NDArray[np.float64]) -> NotAFeature | None:
    if np.isnan(values).any():
        given = ~sheet.gaps(name, values)
        numbers = given & (~np.isnan(values) | sheet.matches(name, NUMBER_LIKE))
        if 2 * numbers.sum() < given.sum():
            return NotAFeature.TEXT
        if 3 * given.sum() < len(given):
            return NotAFeature.MOSTLY_EMPTY if given.any() else NotAFeature.EMPTY
        if not len(values := values[~np.isnan(values)]):
            return None
    low, high = values.min(), values.max()
    if any(low > 1e9 * unit and high < 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9)):  # Unix timestamps
        return NotAFeature.TIME
    room = len(values) * (2 if len(values) >= 30 else 1)  # rows may have been deleted since
    if high - low < room and np.all(values == values.round()) and len(np.unique(values)) == len(values):
        return NotAFeature.ROW_NUMBER
    return None


def _feature(sheet: Sheet, name: str, values: NDArray[np.float64] | None = None) -> NDArray[np.float32]:
    """Return a column as float32, with NaN where a cell is missing. Report cells that are not numbers."""
    values = sheet.numbers(name) if values is None else values
    check_codes(sheet, name, values)
    with np.errstate(over="ignore"):
        feature = values.astype(np.float32)

    def why(row: int) -> str:
        cell = str(sheet.table[name][row].as_py() or "").strip()
        found = f"column {name.removeprefix('column ')!r} holds {cell!r}"
        if re.fullmatch(r"[-+]?\d{1,3}[.,]\d+", cell):
            return f"{found}, whose decimal mark is in doubt: correct it, or set data.decimal"
        return f"{found}, not a finite number: correct it, or add the column to data.ignore"

    if (wrong := ~np.isfinite(feature)).any():
        sheet.report(wrong & ~sheet.gaps(name, values), why)
    return feature


def _leave_out_leaks(
    sheet: Sheet,
    people: People,
    recording: str | None,
    columns: Columns,
    others: dict[str, NotAFeature],
    allowed: set[str],
    labelled: bool,
) -> None:
    """Move facts about a subject or a visit from `columns` to `others`, and report leaks of the label."""

    def refuse_each(found: Mapping[str, str]) -> None:
        sheet.problems += [
            f"{sheet.name}: column {name.removeprefix('column ')!r} {how}, so it probably gives the label "
            f"away. Add it to data.ignore or, if it is truly measured from speech, to data.allow"
            for name, how in found.items()
            if name not in allowed
        ]

    if labelled:
        refuse_each(label_leaks.separating(people, columns))
    if sheet.problems:
        return
    groups = [(NotAFeature.PER_SUBJECT, people.subject.astype(np.intp))]
    units = {
        name: NotAFeature.PER_VISIT
        for name, why in others.items()
        if why in (NotAFeature.VISIT, NotAFeature.TIME)
    }
    for name, unit in (units | ({recording: NotAFeature.PER_RECORDING} if recording else {})).items():
        pairs = people.subject * np.int64(len(sheet)) + sheet.kinds(name)
        distinct, group = np.unique(pairs, return_inverse=True)
        groups += [(unit, group)] * (len(distinct) < len(group))
    for unit, group in groups:
        for name in label_leaks.constant_within(columns, group):
            # A whole recording can have measures too, such as its speech rate. Scales are whole numbers.
            is_measure = unit is NotAFeature.PER_RECORDING and (
                kinds.is_speech(name) or np.nansum(columns[name] % 1)
            )
            if name not in allowed and not is_measure:
                others[name] = unit
                del columns[name]
    if labelled:
        refuse_each(label_leaks.nearly_separating(people, columns))
