"""Reading the embeddings of the user's own speaker verifier, from a table with a line for each recording."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from gbvvc_jax.corpus.formats import read_sheet
from gbvvc_jax.corpus.manifest import audio_column
from gbvvc_jax.corpus.names import LABEL
from gbvvc_jax.corpus.sheet import SUBJECT
from gbvvc_jax.corpus.types import Recording
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.fields.data import DataSettings
from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.support.text import listed


def read_outside(path: Path, recordings: Sequence[Recording]) -> Floats:
    """Read an embedding for each of the `recordings` from the table at `path`, as [recordings, width].

    A line belongs to the recording whose path ends with the line's path.
    """
    if not path.is_file():
        raise InputError(f"--embeddings: no such file: {path}")
    if len({recording.path for recording in recordings}) < len(recordings):
        raise InputError("--embeddings needs a file for each recording, and this corpus has segments")
    sheet = read_sheet(path, DataSettings())
    if not (column := audio_column(sheet)):
        raise InputError(f"{path} needs a column `path`, which names each recording's file")
    labels = (column, sheet.find(SUBJECT), sheet.find(LABEL))
    numbers = {name: sheet.numbers(name) for name in sorted(sheet.table.column_names) if name not in labels}
    # A saved index would tell the attacker which lines are neighbours.
    numbers = {name: own for name, own in numbers.items() if np.isfinite(own).any() and not _is_index(own)}
    if not numbers:
        raise InputError(f"{path} has no column of numbers")
    values = np.column_stack([*numbers.values()])
    sheet.report(
        np.isfinite(values).sum(1) < len(numbers), lambda _: "a cell of the embedding is not a number"
    )
    refuse(sheet.problems)

    lines: dict[tuple[str, ...], list[int]] = {}
    for row, cell in enumerate(sheet.text(column)):
        lines.setdefault(_parts(cell), []).append(row)
    found = []
    for recording in recordings:
        parts = _parts(str(recording.path))
        found.append(next((lines[parts[n:]] for n in range(len(parts)) if parts[n:] in lines), []))
    uses = np.bincount([row for rows in found for row in rows], minlength=len(sheet))
    if unclear := [
        str(each.path) for each, rows in zip(recordings, found, strict=True) if uses[rows].sum() != 1
    ]:
        raise InputError(
            f"{path} must have one line of its own for each recording, but has none, several or a shared "
            f"one for {listed(unclear, 3)}"
        )
    return values[[rows[0] for rows in found]]


def _is_index(values: Floats) -> bool:
    return len(values) > 2 and bool((np.diff(np.sort(values)) == 1).all())


def _parts(path: str) -> tuple[str, ...]:
    parts = PurePosixPath(unicodedata.normalize("NFC", path).replace("\\", "/")).parts
    return tuple(part for part in parts if part != "..")
