"""Checks for interviews, in which the interviewer's voice would be taken for the subject's."""

import csv
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.people import People
from gbvvc_jax.corpus.sheet import Sheet, key
from gbvvc_jax.errors import InputError
from gbvvc_jax.support.text import listed

_SPEAKER_COLUMN = re.compile(r"(speaker|spk|talker)(id|label|name|role|type)?|role|who|tier|isinterviewer")
_PERHAPS_SPEAKER_COLUMN = re.compile(r"speaker|role|turn|talker|party|source")
_INTERVIEWER = r"^\s*(interviewer|examiner|investigator|inv|clinician|therapist)\s*$"
_FIRST_BYTES = 2**16


def check_turns(sheet: Sheet, people: People, ignored: Collection[str]) -> None:
    """Add a problem to `sheet` if a column of speakers takes several values within one subject.

    Args:
        sheet: A manifest or a feature table.
        people: The subject of each of its rows.
        ignored: The columns in `data.ignore`, which are not checked.
    """
    for spelt, column in sheet.columns.items():
        names_speakers = _SPEAKER_COLUMN.fullmatch(spelt) or (
            _PERHAPS_SPEAKER_COLUMN.search(spelt) and sheet.matches(column, _INTERVIEWER).any()
        )
        if names_speakers and column != people.subject_column and column not in ignored:
            cells, first = sheet.recorded(column), dict[int, int]()
            for row in np.flatnonzero((cells != "") & (people.subject >= 0)).tolist():
                other = first.setdefault(people.subject[row], row)
                if cells[row] != cells[other] and label_key(cells[row]) != label_key(cells[other]):
                    sheet.problems.append(
                        f"{sheet.where(row)}: subject {people.subjects.ids[people.subject[row]]!r} has turns "
                        f"of both {cells[other]!r} and {cells[row]!r}. Keep only the subject's own turns or, "
                        f"if {column!r} does not say who is speaking, add it to data.ignore"
                    )
                    break


def check_transcripts(folder: Path, others: Sequence[str]) -> None:
    """Refuse a `folder` of whole recordings if any of the files `others` is a transcript of a dialogue."""
    for name in others:
        if len(speakers := _speakers(folder / name)) > 1:
            raise InputError(
                f"{folder}: {name} shows turns of {listed(sorted(speakers), 3)}, and whole recordings would "
                "count them all as the subject. Write a manifest of the subject's own turns, with `path`, "
                "`subject`, `start` and `end`"
            )


def _speakers(path: Path) -> set[str]:
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".rttm", ".cha") or not path.is_file():
        return set()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_FIRST_BYTES).rpartition("\n")[0]
    if suffix in (".rttm", ".cha"):
        return set(
            re.findall(r"(?m)^SPEAKER(?:\s+\S+){6}\s+(\S+)" if suffix == ".rttm" else r"(?m)^\*(\w+):", text)
        )
    header, *lines = csv.reader(text.split("\n"), delimiter=max("\t;,", key=text.partition("\n")[0].count))
    names = [key(name) for name in header]
    who = next((n for n, name in enumerate(names) if _SPEAKER_COLUMN.fullmatch(name)), None)
    is_timed = any(re.match("start|begin|onset", name) for name in names)
    # A table that names files is a manifest, not a transcript.
    if who is None or not is_timed or any(re.search("path|file", name) for name in names):
        return set()
    return {line[who].strip() for line in lines if len(line) > who} - {""}
