"""The feature store: a `Corpus` on disk. Reading needs only NumPy and tensorstore, and no write access."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gbvvc_jax.corpus.types import Corpus, Manifest, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.recorded import differences
from gbvvc_jax.features.stored_notes import note_details, stored_notes
from gbvvc_jax.support import files
from gbvvc_jax.support.terminal import say

FORMAT_VERSION = 1
MARK = "gbvvc-store.json"  # written first: the folder is ours
COMPLETE = "corpus.json"  # written last: the arrays are whole
LOCK = ".gbvvc-store.lock"
CACHE = "cache"  # extraction's own; reading does not need it
ARRAYS = ("features", "subject", "recording", "second")
IN_MEMORY = ("values_as_given",)
LATER = ("recording_conditions", "varying")  # left out if empty, so that older checksums hold
CHUNK_ROWS = 65_536


def is_store(path: Path) -> bool:
    """Return whether `path` is a feature store, complete or not."""
    return (path / MARK).is_file()


def read_store(path: Path) -> Corpus:
    """Read the corpus in the store at `path`. Refuse a store that is incomplete or damaged."""
    if not is_store(path):
        raise InputError(f"{path} is not a feature store")
    files.read_versioned_json(path / MARK, FORMAT_VERSION)
    if not (path / COMPLETE).is_file():
        raise InputError(f"the feature store {path} is incomplete: run the command that made it again")
    saved = files.read_versioned_json(path / COMPLETE, FORMAT_VERSION)
    try:
        arrays = {name: _open_array(path / name).read().result() for name in ARRAYS}
        fields = {**_with_tuples(saved["corpus"]), "feature_settings": saved["corpus"]["feature_settings"]}
        fields["notes"] = stored_notes(fields["notes"], saved.get("note_details"))
        corpus = Corpus(subjects=Subjects(**fields.pop("subjects")), **fields, **arrays)
        if _checksum(corpus) != saved["checksum"]:  # a missing chunk reads as zeros
            raise ValueError("wrong checksum")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the feature store {path} is damaged: copy or extract it again") from error
    return corpus


def why_not_to_overwrite(
    path: Path, settings: Mapping[str, Any] | None, source: Manifest | Corpus, is_asked: bool
) -> str:
    """Say why a store should not be overwritten with other rows.

    Args:
        path: The store.
        settings: How the new rows are made, from `feature_settings`. None for a table.
        source: The recordings or rows that would replace the stored ones.
        is_asked: Whether the user asked to write the store, as opposed to a run that does so in passing.
            The new rows may then lack some recordings, or take their classes from another column.

    Returns:
        A phrase to follow "The store ...". It is empty if the new rows would only bring the store up to
        date, or if there is no readable store.
    """
    try:
        stored = read_store(path)
    except InputError:
        return ""
    before, now = stored.feature_settings or {}, settings or {}
    if bool(before) != bool(now):
        return f"holds rows from {'audio' if before else 'a table'}"
    if changed := differences(before, now):
        return f"was made with {' and '.join(changed)}"
    if isinstance(source, Corpus) and {*stored.feature_names} - {*source.feature_names}:
        return "holds other features"
    others = len(stored.named_recordings() - source.named_recordings())
    if 2 * others > len(stored.recording_names):
        return "holds mostly other recordings"
    if others and not is_asked:
        return "holds further recordings, which `gbvvc features` would remove"
    classes = [{*each.subjects.labels} - {""} for each in (stored, source)]
    is_relabelled = (
        stored.read_with.get("label") != source.read_with.get("label") or not classes[0] & classes[1]
    )
    if classes[0] and is_relabelled and not is_asked:
        return "has other classes, or another data.label"
    return ""


def read_subjects(path: Path) -> Subjects | None:
    """Read only the subjects of the store at `path`. Return None if it is incomplete."""
    if not (path / COMPLETE).is_file():
        return None
    saved = files.read_versioned_json(path / COMPLETE, FORMAT_VERSION)
    return Subjects(**_with_tuples(saved["corpus"]["subjects"]))


def write_store(path: Path, corpus: Corpus) -> None:
    """Make `path` a store of `corpus`, in place of whatever corpus it held."""
    with writing(path):
        shutil.rmtree(path / CACHE, ignore_errors=True)
        save(path, corpus)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Lock the store at `path` for writing during the block. It is made if `path` is missing or empty."""
    if holds_other_files(path):
        raise InputError(f"{path} is not a feature store and is not empty: choose another features.store")
    waiting = f"Waiting for another process that is writing {path}"
    with files.lock(files.private_folder(path) / LOCK, when_taken=lambda: say(waiting)):
        if not is_store(path):
            files.write_json(path / MARK, {"format_version": FORMAT_VERSION})
        files.read_versioned_json(path / MARK, FORMAT_VERSION)
        for abandoned in path.glob(f".*{files.PARTIAL_SUFFIX}"):
            abandoned.unlink()
        yield


def holds_other_files(path: Path) -> bool:
    """Return whether `path` holds something other than a feature store."""
    # The folder is listed first, since another writer may make it a store meanwhile.
    filled = any(not entry.name.startswith((LOCK, f".{MARK}.")) for entry in files.contents(path))
    return path.is_file() or (filled and not is_store(path))


def save(path: Path, corpus: Corpus) -> None:
    """Write `corpus` to the store at `path`, unless it is there already. Call this within `writing`."""
    checksum = _checksum(corpus)
    try:
        if _checksum(read_store(path)) == checksum:
            return
    except InputError:
        pass
    (path / COMPLETE).unlink(missing_ok=True)
    for name in ARRAYS:
        shutil.rmtree(path / name, ignore_errors=True)
        _write_array(path / name, getattr(corpus, name))
    saved = {"format_version": FORMAT_VERSION, "checksum": checksum, "corpus": _description(corpus)}
    files.write_json(path / COMPLETE, saved | {"note_details": note_details(corpus.notes)})


def _open_array(path: Path, **options: Any) -> Any:
    import tensorstore  # it takes most of a second, and a finished run is shown without it

    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": f"{path.resolve()}/"}}
    return tensorstore.open({**spec, **options}).result()


def _write_array(path: Path, array: np.ndarray) -> None:
    chunk_shape = np.maximum([min(len(array), CHUNK_ROWS), *array.shape[1:]], 1).tolist()
    grid = {"name": "regular", "configuration": {"chunk_shape": chunk_shape}}
    # Left to itself, tensorstore may cut a chunk into one piece for each row.
    codecs = [{"name": "bytes", "configuration": {"endian": "little"}}]
    metadata = {"shape": array.shape, "data_type": array.dtype.name, "chunk_grid": grid, "codecs": codecs}
    try:
        _open_array(path, create=True, metadata=metadata).write(array).result()
    except ValueError as error:  # how tensorstore reports a full disk
        raise files.unwritable(path, error) from error
    for entry in (path, *path.rglob("*")):
        entry.chmod(0o700 if entry.is_dir() else 0o600)


def _description(corpus: Corpus) -> dict[str, Any]:
    """Return all that is stored of a corpus besides its arrays."""

    def stored(value: Corpus | Subjects) -> dict[str, Any]:
        attributes = ((name, x) for name, x in vars(value).items() if name not in (*ARRAYS, *IN_MEMORY))
        return {name: x for name, x in attributes if name not in LATER or x}

    return stored(corpus) | {"subjects": stored(corpus.subjects), "notes": [*map(str, corpus.notes)]}


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(inner) for key, inner in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def _checksum(corpus: Corpus) -> str:
    digest = hashlib.sha256(json.dumps(_description(corpus)).encode())
    for name in ARRAYS:
        digest.update(np.ascontiguousarray(getattr(corpus, name)).data)
    return digest.hexdigest()
