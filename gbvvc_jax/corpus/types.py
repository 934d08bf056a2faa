"""What every input form becomes: a `Manifest` of recordings, then a `Corpus` of feature rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.notes import Note
from gbvvc_jax.support.text import counted, listed


@dataclass(frozen=True)
class Subjects:
    """The people in a corpus, sorted by ID so that the order of a file's lines never matters."""

    ids: tuple[str, ...]
    labels: tuple[str, ...]  # one spelling per class; empty strings where labels were not asked for
    covariates: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # column -> text per subject
    # Columns that vary within subjects, such as the task: how often each subject has each value.
    varying: Mapping[str, tuple[Mapping[str, int], ...]] = field(default_factory=dict)

    @property
    def classes(self) -> tuple[str, ...]:
        """The distinct labels, sorted."""
        return tuple(sorted(set(self.labels)))

    @property
    def class_sizes(self) -> dict[str, int]:
        """The number of subjects in each class."""
        return {label: self.labels.count(label) for label in self.classes}

    def among(self, kept: Sequence[bool]) -> "Subjects":
        """Return the subjects for whom `kept` is true, with their labels and covariates."""

        def columns(cells: Mapping[str, tuple[Any, ...]]) -> dict[str, tuple[Any, ...]]:
            return {name: tuple(compress(values, kept)) for name, values in cells.items()}

        ids, labels = tuple(compress(self.ids, kept)), tuple(compress(self.labels, kept))
        return Subjects(ids, labels, columns(self.covariates), columns(self.varying))

    @property
    def class_numbers(self) -> NDArray[np.int32]:
        """Each subject's class as a position in `classes`, [subjects]."""
        return np.unique(self.labels, return_inverse=True)[1].astype(np.int32)


@dataclass(frozen=True)
class Recording:
    """An audio file, or a segment of one."""

    subject: int  # position in `Subjects.ids`
    name: str  # unique within the subject, and the same wherever the corpus lies on disk
    path: Path
    origin: str  # where the user listed it, for messages: "manifest.csv line 7"
    start: float = 0.0  # seconds
    end: float | None = None
    channel: int | None = None  # counted from 0; None mixes them all
    row: int = field(default=0, compare=False)  # its row in the table that lists it


@dataclass(frozen=True)
class Manifest:
    """A list of recordings and their subjects, before any audio is decoded."""

    subjects: Subjects
    recordings: tuple[Recording, ...]  # sorted by subject, then name
    notes: tuple[Note, ...] = ()  # what was dropped or assumed, a sentence each
    problems: tuple[str, ...] = ()  # input errors; extraction adds its own and raises them all at once
    class_problems: tuple[str, ...] = ()  # those that matter only for training, such as a class of one
    synthetic: bool = False
    read_with: Mapping[str, Any] = field(default_factory=dict)  # the `data` fields that were set
    # Further columns of the user's table. Each is read only if `column` is asked for it.
    columns: Mapping[str, Callable[[], NDArray[np.object_]]] = field(default_factory=dict, compare=False)
    skips_unreadable: bool = False  # unreadable files are listed and left out, not refused
    classes_are_folders: bool = False  # the labels are folders' names, so they may be people's names

    def file_numbers(self) -> tuple[int, ...]:
        """Number each recording's file. A subject's segments of one file share a number."""
        seen: dict[tuple[int, Path], int] = {}
        return tuple(seen.setdefault((each.subject, each.path), len(seen)) for each in self.recordings)

    def column(self, name: str) -> list[str]:
        """Return each recording's text in the column `name`, which is one of `columns`."""
        return self.columns[name]()[[recording.row for recording in self.recordings]].tolist()

    def named_recordings(self) -> set[tuple[str, str]]:
        """Return the subject ID and the name of each recording."""
        return {(self.subjects.ids[each.subject], each.name) for each in self.recordings}


@dataclass(frozen=True)
class Corpus:
    """Rows of features, with the subject and the recording that each comes from.

    Rows are sorted by subject, recording and time. Every subject and recording has at least one.
    """

    subjects: Subjects
    feature_names: tuple[str, ...]
    features: NDArray[np.float32]  # [rows, features], finite, or NaN where a value is missing
    subject: NDArray[np.int32]  # [rows], position in `subjects.ids`
    recording: NDArray[np.int32]  # [rows], position in `recording_names`
    second: NDArray[np.int32]  # [rows], counted within the recording
    recording_names: tuple[str, ...]
    # For audio, per recording: `seconds`, `sample_rate`, and `file` (see `Manifest.file_numbers`).
    recording_facts: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    feature_settings: Mapping[str, Any] | None = None  # how audio became rows; None for a table
    rows_are_recordings: bool = False  # a table without a recording column
    notes: tuple[Note, ...] = ()
    synthetic: bool = False
    read_with: Mapping[str, Any] = field(default_factory=dict)  # the `data` fields that were set
    # For audio, per recording: what `audio/conditions.py` measures, by key. None where it could not.
    recording_conditions: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    # If a DataFrame was read: its own value for each text of `subject`, `condition` and `recording`.
    values_as_given: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, compare=False)

    def __repr__(self) -> str:
        classes = ", ".join(f"{n} in {label!r}" for label, n in self.subjects.class_sizes.items() if label)
        return (
            f"<{'Synthetic corpus' if self.synthetic else 'Corpus'} of "
            f"{counted(len(self.subjects.ids), 'subject')}{f' ({classes})' if classes else ''}, "
            f"{counted(len(self.recording_names), 'recording')}, {counted(len(self.features), 'row')} and "
            f"{counted(len(self.feature_names), 'feature')}: {listed(self.feature_names, 4)}>"
        )

    def named_recordings(self) -> set[tuple[str, str]]:
        """Return the subject ID and the name of each recording."""
        pairs = zip(self.recording_owners(), self.recording_names, strict=True)
        return {(self.subjects.ids[n], name) for n, name in pairs}

    def recording_owners(self) -> NDArray[np.int32]:
        """Return each recording's subject, as a position in `subjects.ids`."""
        return self.subject[np.unique(self.recording, return_index=True)[1]]

    def rows_by_subject(self) -> list[slice]:
        """Return the slice of rows that belongs to each subject, in the order of `subjects.ids`."""
        bounds = np.searchsorted(self.subject, np.arange(len(self.subjects.ids) + 1)).tolist()
        return [slice(start, stop) for start, stop in pairwise(bounds)]
