"""Sorting a table's rows so that the order of its lines does not matter, and finding duplicates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.notes import Note
from gbvvc_jax.corpus.sheet import Sheet
from gbvvc_jax.support.text import listed

Rows = NDArray[np.intp]


def distinct_rows(
    sheet: Sheet,
    features: NDArray[np.float32],
    names: Sequence[str],
    subject: NDArray[np.int32],
    recording: NDArray[np.int32] | None,
    moment: NDArray[np.float64],
    for_training: bool,
) -> tuple[Rows, Rows]:
    """Sort the rows by subject, recording, time and values, and drop duplicates for training.

    Args:
        sheet: The table. Notes and problems are added to it.
        features: Its values, [rows, features].
        names: The name of each feature.
        subject: Each row's subject, [rows]. Rows with -1 are left out.
        recording: Each row's recording, [rows], or None if each row is a recording of its own.
        moment: What orders the rows within a recording, [rows].
        for_training: Whether to drop a subject's duplicates, and report rows that two subjects share.

    Returns:
        The positions of the rows to keep, in order, and the number of each one's recording.
    """
    digest = _digests(features)
    take = np.zeros_like(subject) if recording is None else recording
    rows = np.lexsort((digest, features[:, 0], moment, take, subject))
    rows = rows[subject[rows] >= 0]
    if not len(rows):
        return rows, rows
    if not for_training:
        return rows, np.cumsum(_changes(rows, subject, take) | (recording is None)) - 1

    # A line that is there twice.
    fresh = _changes(rows, subject, take, moment, digest)
    copies, originals = rows[~fresh], rows[fresh][np.cumsum(fresh) - 1][~fresh]
    rows = rows[fresh]

    # A recording that is there under two names.
    starts = _changes(rows, subject, take) | (recording is None)
    group, heads = np.cumsum(starts) - 1, rows[starts]
    content = np.add.reduceat(digest[rows], np.flatnonzero(starts))
    original = _first_alike(_mix(content) + subject[heads].astype(np.uint64))
    is_copy = original != np.arange(len(heads))
    copies, originals = np.append(copies, heads[is_copy]), np.append(originals, heads[original[is_copy]])
    if dropped := (~fresh).sum() + is_copy[group].sum():
        pairs = [
            f"{sheet.where(a)} repeats {sheet.where(b)}" for a, b in zip(copies[:3], originals, strict=False)
        ]
        fact = f"Duplicate rows of a subject, kept once ({dropped:,} dropped)"
        sheet.notes.append(Note.of(fact, listed(pairs) + " and others" * (len(copies) > len(pairs))))
    rows, group = rows[~is_copy[group]], group[~is_copy[group]]

    silent = np.fmin.reduce(features, axis=1) == np.fmax.reduce(features, axis=1)
    if "Std Energy" in names:
        silent |= features[:, names.index("Std Energy")] < 1e-6
    _report_shared(sheet, features, digest, subject, rows[~silent[rows]], group[~silent[rows]])
    return rows, np.unique(group, return_inverse=True)[1]


def _report_shared(
    sheet: Sheet, features: NDArray, digest: NDArray, subject: NDArray, rows: Rows, group: Rows
) -> None:
    """Report the recordings most of whose rows also occur under another subject."""
    first, last = rows[_first_alike(digest[rows])], rows[::-1][_first_alike(digest[rows[::-1]])][::-1]
    shared = subject[first] != subject[last]
    if not shared.any():
        return
    # Rows of a few coarse values can be equal by chance.
    pairs = len(rows) * (len(rows) - 1.0)
    counts = (np.unique(column[rows], return_counts=True)[1] for column in features.T)
    chance = np.prod([np.dot(count, count - 1.0) / pairs for count in counts])
    matches = np.bincount(group, shared)
    copied = (2 * matches > np.bincount(group)) & (pairs * chance**matches < 0.1)
    copies = np.flatnonzero(shared & copied[group])
    copies = copies[np.unique(group[copies], return_index=True)[1]]  # one row of each recording
    is_first = subject[first] == subject[rows]
    later, earlier = np.where(is_first, last, rows)[copies], first[copies]
    source = dict(zip(later.tolist(), earlier.tolist(), strict=True))
    sheet.report(
        np.isin(np.arange(len(subject)), later),
        lambda row: f"the same recording is under another subject at {sheet.where(source[row])}",
    )


def _changes(rows: Rows, *columns: NDArray) -> NDArray[np.bool_]:
    """Return which `rows` differ from the one before, in any of the `columns`."""
    return np.append(True, np.any([column[rows[1:]] != column[rows[:-1]] for column in columns], axis=0))


def _first_alike(values: NDArray[np.uint64]) -> Rows:
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return first[inverse]


def _mix(bits: NDArray) -> NDArray:
    bits = (bits ^ (bits >> 31)) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> 29)


def _digests(features: NDArray[np.float32]) -> NDArray[np.uint64]:
    digest = np.ones(len(features), np.uint64)
    for column in features.T:
        # Adding 0 turns -0 into 0.
        digest = _mix(digest + np.nan_to_num(column + 0, nan=np.inf).view(np.uint32))
    return digest
