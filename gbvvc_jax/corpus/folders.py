"""Reading a folder of audio, or the feature folders of the WEMAC corpus, into a `Sheet`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from gbvvc_jax.corpus.formats import NoRowsError, read_sheet
from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.manifest import check_count
from gbvvc_jax.corpus.notes import Note
from gbvvc_jax.corpus.people import second_table_labels, split_notes
from gbvvc_jax.corpus.sheet import AUDIO_SUFFIXES, Sheet
from gbvvc_jax.corpus.turns import check_transcripts
from gbvvc_jax.errors import InputError, NoClassesError, refuse
from gbvvc_jax.fields.data import DataSettings
from gbvvc_jax.support.text import listed

_WEMAC_FILE = re.compile(r"([^.].*)_(VIDEO_\d+)\.csv", re.IGNORECASE)
_WEMAC_CLASSES = {"G": "VVG", "V": "noVVG"}


def list_audio(folder: Path, data: DataSettings, labelled: bool, classes: Sequence[str]) -> Sheet:
    """List the audio in `<class>/<subject>/` folders, or in `<subject>/` folders if no class is needed.

    Args:
        folder: The top of the corpus.
        data: The `data.*` settings.
        labelled: Whether the subjects need classes.
        classes: A trained model's classes. Without `labelled`, top folders are taken for classes only if
            they have these names.

    Returns:
        A row for each file, with `path`, `subject` and, if the folders give the class, `condition`.
    """
    files, others = walk(folder)
    if not files:
        raise InputError(f"{folder} holds no audio, manifest.csv, wav.scp or WEMAC features")
    parts = [file.split("/")[:-1] for file in files]
    needs_class = labelled and not second_table_labels(data)
    # With a pattern, no folder needs to name the subject.
    depth = int(needs_class) if data.subject_pattern else 2 if needs_class or max(map(len, parts)) > 1 else 1
    tops = {label_key(folders[0]) for folders in parts if folders}
    if depth == 2 and not labelled and not tops <= set(map(label_key, classes)):
        raise InputError(
            f"{folder}: which folder of {max(files, key=lambda file: file.count('/'))} is the subject? Set "
            "data.subject_pattern='^([^/]+)/' for the first, or '^([^/]+/[^/]+)/' for the second"
        )
    if shallow := [file for file, folders in zip(files, parts, strict=True) if len(folders) < depth]:
        layout = "<class>/" if data.subject_pattern else "<class>/<subject>/" if depth == 2 else "<subject>/"
        raise (NoClassesError if needs_class else InputError)(
            f"{folder}: whose recording is {listed(shallow, 3)}? Lay files out as {layout}*.wav, take IDs "
            "from their names with data.subject_pattern, or write a manifest"
        )
    columns = {"path": files, "subject": files if data.subject_pattern else [f[depth - 1] for f in parts]}
    notes: list[Note] = []
    if needs_class:
        columns["condition"] = [folders[0] for folders in parts]
    elif depth == 2:
        columns["subject"], notes = _subjects_across_folders(folder, parts, data.ids_per_class)
    check_transcripts(folder, others)
    sheet = Sheet.of(folder.name, columns, files)
    sheet.classes_are_folders = needs_class
    sheet.notes += notes
    if others:
        sheet.notes.append(Note.of("Skipped, as not audio", listed(others, 5)))
    return sheet


def _subjects_across_folders(
    folder: Path, parts: list[list[str]], ids_per_class: bool
) -> tuple[list[str], list[Note]]:
    """Return each file's subject ID, and notes. An ID under several top folders is split or refused."""
    top_folders: dict[str, set[str]] = {}
    for top, subject, *_ in parts:
        top_folders.setdefault(subject, set()).add(top)
    if not ids_per_class:
        refuse(
            [
                f"{folder}: {subject!r} is in both {listed(sorted(tops), 2)}. If these are two people, set "
                "data.ids_per_class=true; if the top folders are the people, data.subject_pattern='^([^/]+)/'"
                for subject, tops in top_folders.items()
                if len(tops) > 1
            ]
        )
    ids = [f"{top.casefold()}/{name}" if len(top_folders[name]) > 1 else name for top, name, *_ in parts]
    return ids, split_notes({subject: len(tops) for subject, tops in top_folders.items()})


def walk(folder: Path) -> tuple[list[str], list[str]]:
    """Return the audio files and the other files below `folder`, as relative paths. Skip hidden ones."""

    def unreadable(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    files: list[str] = []
    for top, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        here = Path(top)
        # Following a link to a parent folder would loop forever.
        above = [place.resolve() for place in (here, *here.parents)]
        folders[:] = [f for f in folders if not f.startswith(".") and (here / f).resolve() not in above]
        files += [(here / name).relative_to(folder).as_posix() for name in names if not name.startswith(".")]
        check_count(str(folder), len(files))
    audio = {file for file in files if file.lower().endswith(AUDIO_SUFFIXES)}
    return sorted(audio), sorted(set(files) - audio)


def wemac_files(folder: Path) -> list[Path]:
    """Return the WEMAC feature files in `folder` or, as the paper kept them, in its `features/librosa`."""
    for place in (folder / "features" / "librosa", folder / "librosa", folder):
        if files := sorted(path for path in place.glob("*") if _WEMAC_FILE.fullmatch(path.name)):
            return files
    return []


def join_wemac(files: list[Path], data: DataSettings, labelled: bool) -> Sheet:
    """Join WEMAC's feature files into one table of the seconds that contain speech.

    Args:
        files: What `wemac_files` found. The voice activity (VAD) files are taken from a `vad` folder
            nearby. Without one, every second is kept.
        data: The `data.*` settings.
        labelled: Whether the subjects need classes. The first letter of an ID gives the class.

    Returns:
        The features, with the columns `subject`, `recording` and, if it is needed, `condition`.
    """
    home = files[0].absolute().parent
    vad = next((place / "vad" for place in home.parents[:2] if (place / "vad").is_dir()), None)
    tables, places, problems, unvoiced = [], [], [], 0
    first: Sheet | None = None
    empty = []
    needs_class = labelled and not second_table_labels(data)
    for path in files:
        try:
            try:
                sheet = read_sheet(path, data)
            except NoRowsError:
                empty.append(path.name)
                continue
            first = first or sheet
            if set(sheet.columns) != set(first.columns):
                raise InputError(f"{path.name} does not have the same columns as {first.name}")
            rows = np.flatnonzero(_voiced(sheet, vad / path.name, data) if vad else np.ones(len(sheet)))
        except InputError as error:
            problems.append(str(error))
            continue
        subject, video = _WEMAC_FILE.findall(path.name)[0]
        added = {"subject": subject, "recording": video.upper()}
        if needs_class:
            added["condition"] = _WEMAC_CLASSES.get(subject[0].upper(), "")
        columns = {name: sheet.table[sheet.columns[k]].take(rows) for k, name in first.columns.items()}
        tables.append(pa.table({name: pa.repeat(cell, len(rows)) for name, cell in added.items()} | columns))
        places += [(sheet.where, row) for row in rows.tolist()]
        unvoiced += len(sheet) - len(rows)
    if not places:
        refuse(problems or [f"{vad} marks no second as speech" if first else f"{home} holds only headers"])
    by_vad = f"Dropped {unvoiced:,} seconds without speech, by the VAD files"
    notes = [Note.of(by_vad if vad else "No vad folder was found")]
    if empty:
        notes.append(Note.of("Skipped, with only a header", listed(empty, 5)))
    everyone = {_WEMAC_FILE.findall(path.name)[0][0] for path in files}
    table = pa.concat_tables(tables).combine_chunks()
    if lost := sorted(everyone - set(table["subject"].unique().to_pylist())):
        notes.append(Note.of("Left out, with no second of speech", listed(lost)))
    return Sheet(
        home.name, table, lambda row: places[row][0](places[row][1]), data.decimal, notes, problems, "subject"
    )


def _voiced(sheet: Sheet, path: Path, data: DataSettings) -> np.ndarray:
    """Return which rows of `sheet` the VAD file at `path` marks as speech, matching them by timestamp."""
    vad = read_sheet(path, data)
    if not (vad.lookup("timestamp") and vad.lookup("VAD") and sheet.lookup("timestamp")):
        raise InputError(f"{path} needs the columns timestamp and VAD, and its features a timestamp")

    def stamps(table: Sheet) -> list[float | str]:
        column = table.columns["timestamp"]
        return [
            c if np.isnan(s) else s for s, c in zip(table.seconds(column), table.text(column), strict=True)
        ]

    marks = dict(zip(stamps(vad), vad.numbers(vad.columns["vad"]), strict=True))
    voiced = np.array([marks.get(stamp, np.nan) for stamp in stamps(sheet)])
    if len(unknown := np.flatnonzero((voiced != 0) & (voiced != 1))):
        raise InputError(f"{sheet.where(int(unknown[0]))}: vad/{path.name} has no 0 or 1 for this timestamp")
    return voiced == 1
