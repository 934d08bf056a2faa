"""Reading a table that lists audio files into a `Manifest`."""

import math
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.notes import Note
from gbvvc_jax.corpus.people import read_people
from gbvvc_jax.corpus.sheet import AUDIO_SUFFIXES, PATH, Sheet
from gbvvc_jax.corpus.turns import check_turns
from gbvvc_jax.corpus.types import Manifest, Recording
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.data import DataSettings
from gbvvc_jax.support.text import listed

MOST_RECORDINGS = 500_000
CHANNEL = "audio_channel"
_START, _END = "start|begin", "end|stop"
_TIME = r"(seg|segment|utt|utterance|t|time)? ?({}) ?(time)?( s| ?secs?| ?seconds)?"
_UNCLEAR_TIME = (
    _TIME.format(f"{_START}|{_END}|onset|offset")
    + r" ?(ms|msecs?|milli\w*|mins?|minutes|samples?|frames?|idx|index)?|[tx] ?(min|max)|from|to"
)


def read_manifest(sheet: Sheet, roots: Sequence[Path], data: DataSettings, labelled: bool) -> Manifest:
    """Find the files, segments and subjects that a table lists. No audio is opened.

    Args:
        sheet: The table, with a row for each recording.
        roots: The folders at which relative paths may start. The first that has the file is used.
        data: The `data.*` settings.
        labelled: Whether the subjects need classes.

    Returns:
        The manifest. Problems with single rows are carried in it, so that all can be reported at once.
    """
    check_count(sheet.name, len(sheet))
    if unknown := [
        name for name in map(str.strip, data.ignore.split(",")) if name and not sheet.lookup(name)
    ]:
        raise InputError(
            f"data.ignore: {sheet.name} has no column {listed(unknown)}. It lists audio, and features "
            "extracted from audio cannot be ignored"
        )
    people = read_people(sheet, data, labelled)
    column = audio_column(sheet) or "path"
    cells = sheet.text(column)
    found = {cell: locate(cell, roots) for cell in set(cells)}
    missing = np.array([found[cell] is None for cell in cells])
    if data.skip_unreadable and not missing.all():
        if gone := sorted(set(cells[missing])):
            sheet.notes.append(Note.of(f"Dropped {len(gone)} of the files, as not found", ", ".join(gone)))
    else:
        sheet.report(
            missing, lambda row: f"no such file: {cells[row]}" if cells[row] else "no audio file is named"
        )
    if missing.all():
        sheet.problems.append(
            f"{sheet.name}: paths are taken from {roots[0]}, unless data.root names another folder. If this "
            f"is a table of features, set data.recording={column}"
        )
    ignored = sheet.find_all(data.ignore, "data.ignore")
    check_turns(sheet, people, ignored)
    bounds, channels = _segment_columns(sheet, ignored), _channels(sheet)
    start, end = _times(sheet, bounds[0], 0.0), _times(sheet, bounds[1], math.inf)
    if any(bounds) and bounds != ("start", "end"):
        sheet.notes.append(Note.of(f"Segments are cut by {' and '.join(map(repr, filter(None, bounds)))}"))
    backwards = (start < 0) | (end <= start)
    sheet.report(backwards, lambda row: f"a segment cannot run from {start[row]:g} s to {end[row]:g} s")

    usable = (people.subject >= 0) & (start >= 0) & (start < end)
    stops = [float(stop) if stop < math.inf else None for stop in end]
    recordings = [
        Recording(
            subject=int(people.subject[row]),
            name="",
            path=path,
            origin=sheet.where(row),
            start=float(start[row]),
            end=stops[row],
            channel=channels[row],
            row=row,
        )
        for row in np.flatnonzero(usable).tolist()
        if (path := found[cells[row]])
    ]
    recordings = _named(_without_repeats(recordings, sheet, labelled))
    others = [
        name for name in sheet.table.column_names if name not in (column, *bounds, sheet.lookup(CHANNEL))
    ]
    subjects = people.with_covariates(sheet, others, ignored)
    return Manifest(
        subjects,
        tuple(recordings),
        tuple(sheet.notes),
        tuple(sheet.problems),
        class_problems=people.class_problems,
        columns={name: partial(sheet.text, name) for name in others if name != people.subject_column},
        skips_unreadable=data.skip_unreadable,
        classes_are_folders=sheet.classes_are_folders,
    )


def audio_column(sheet: Sheet) -> str | None:
    """Return the column of `sheet` with a usual name for paths or, failing that, with audio files in it."""
    top = sheet.table.slice(0, 1).to_pylist()[0]
    with_audio = (name for name, cell in top.items() if str(cell).strip().lower().endswith(AUDIO_SUFFIXES))
    return sheet.find(PATH) or next(with_audio, None)


def check_count(name: str, recordings: int) -> None:
    """Refuse the corpus called `name` if its number of `recordings` is past the limit."""
    if recordings > MOST_RECORDINGS:
        raise InputError(
            f"{name} has more than {MOST_RECORDINGS:,} recordings, which is the limit: keep fewer"
        )


def locate(cell: str, roots: Sequence[Path]) -> Path | None:
    """Return the file that a table's `cell` names, under the first of the `roots` that has it, or None."""
    # The os.path functions never raise, whatever the cell holds.
    written = os.path.expanduser(cell.replace("\\", "/"))  # noqa: PTH111
    # macOS writes accents in file names decomposed.
    tried = (root / form for root in roots for form in (written, unicodedata.normalize("NFD", written)))
    return next((path.absolute() for path in tried if os.path.isfile(path)), None)  # noqa: PTH113


def _segment_columns(sheet: Sheet, ignored: set[str]) -> tuple[str | None, str | None]:
    """Return the columns of start and end times. Refuse unclear ones, or a whole file might be used."""
    names = [name for name in sheet.table.column_names if name not in ignored]

    def like(pattern: str) -> list[str]:
        return [name for name in names if re.fullmatch(pattern, re.sub(r"[\W_]+", " ", name.lower()).strip())]

    starts, ends, onsets, offsets = (like(_TIME.format(word)) for word in (_START, _END, "onset", "offset"))
    # Alone, "onset" may be that of an illness, and "offset" may mean a start.
    if onsets and offsets and not (starts or ends):
        starts, ends = onsets, offsets
    unclear = starts[1:] + ends[1:]
    if not (starts and ends):
        others = like(_UNCLEAR_TIME) + (like(r"(dur|duration|length)( ?m?s\w*)?") if starts or ends else [])
        unclear += [n for n in others if n not in starts + ends and np.isfinite(sheet.seconds(n)).any()]
    if unclear:
        raise InputError(
            f"{sheet.name}: it is unclear how {listed(unclear)} would cut the audio. Give segments as one "
            "column `start` and one `end`, in seconds, and add any other such column to data.ignore"
        )
    return next(iter(starts), None), next(iter(ends), None)


def _channels(sheet: Sheet) -> list[int | None]:
    if not (column := sheet.lookup(CHANNEL)):
        return [None] * len(sheet)
    cells = [label_key(cell) for cell in sheet.recorded(column)]
    wrong = np.array([bool(cell) and not cell.isdecimal() for cell in cells])
    sheet.report(wrong, lambda row: f"the channel is {cells[row]!r}, not a number counted from 0")
    return [int(cell) if cell.isdecimal() else None for cell in cells]


def _times(sheet: Sheet, column: str | None, default: float) -> NDArray[np.float64]:
    if not column:
        return np.full(len(sheet), default)
    cells = sheet.text(column)
    # For "to the end of the file", audformat writes NaT and R writes NA. A spreadsheet's error is refused.
    blanks = ("", "nat", "na", "n/a", "nan", "null") if default == math.inf else ("",)
    seconds = np.where([cell.casefold() in blanks for cell in cells], default, sheet.seconds(column))
    sheet.report(
        np.isnan(seconds),
        lambda row: (
            f"{column} is {cells[row]!r}, neither seconds (see data.decimal) nor a time like 0:01:02.5"
        ),
    )
    return seconds


def _without_repeats(recordings: list[Recording], sheet: Sheet, refuse_shared: bool) -> list[Recording]:
    """Merge a subject's overlapping segments and, with `refuse_shared`, report audio under two subjects.

    Audio that counted twice could be both trained and tested on.
    """
    by_file: dict[Path, list[Recording]] = {}
    for recording in recordings:
        by_file.setdefault(recording.path.resolve(), []).append(recording)
    kept: list[Recording] = []
    repeats = []
    for cuts in by_file.values():
        # Subject and channel -> position in `kept` of the segment that has not ended yet.
        running: dict[tuple[int, int | None], int] = {}
        for cut in sorted(cuts, key=lambda r: (r.start, _stop(r), r.subject, r.path)):
            track = cut.subject, cut.channel
            running = {track: i for track, i in running.items() if _stop(kept[i]) > cut.start}
            # Turns in a conversation may overlap a little.
            shared = [
                kept[i] for (s, _), i in running.items() if s != cut.subject and _mostly_shared(kept[i], cut)
            ]
            if shared and refuse_shared:
                where = shared[0].origin
                sheet.problems.append(f"{cut.origin}: the same recording is under another subject at {where}")
            elif track in running:
                own = kept[running[track]]
                kept[running[track]] = replace(own, end=max(own, cut, key=_stop).end)
                repeats.append(f"{cut.origin} with {own.origin}")
            else:
                running[track] = len(kept)
                kept.append(cut)
    if repeats:
        fact = "Duplicate or overlapping audio of a subject, kept once"
        sheet.notes.append(Note.of(fact, listed(repeats, 5)))
    return kept


def _stop(recording: Recording) -> float:
    return recording.end or math.inf


def _mostly_shared(earlier: Recording, later: Recording) -> bool:
    if len({earlier.channel, later.channel} - {None}) == 2:
        return False
    shorter = min(_stop(earlier) - earlier.start, _stop(later) - later.start)
    return 2 * (min(_stop(earlier), _stop(later)) - later.start) >= shorter


def _named(recordings: list[Recording]) -> list[Recording]:
    """Name each recording by its path below the folder that holds all of its subject's files."""
    named = []
    for _, group in groupby(sorted(recordings, key=lambda r: r.subject), lambda r: r.subject):
        own = [(recording, os.path.normpath(recording.path)) for recording in group]
        folder = os.path.commonpath([os.path.split(path)[0] for _, path in own])
        for recording, path in own:
            name = unicodedata.normalize("NFC", path[len(folder) :].replace(os.sep, "/").lstrip("/"))
            if recording.start or recording.end:
                name += f" {recording.start:.10g}-" + (f"{recording.end:.10g}" if recording.end else "end")
            name += "" if recording.channel is None else f" channel {recording.channel}"
            named.append(replace(recording, name=name))
    return sorted(named, key=lambda r: (r.subject, r.name))
