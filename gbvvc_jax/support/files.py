"""Writing files: private to their owner, whole or not at all, and safe to open in a spreadsheet."""

import csv
import json
import os
import re
import tempfile
import wave
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.errors import InputError

PARTIAL_SUFFIX = ".partial"
# Text that a spreadsheet would run as a formula, also after apostrophes, so that escaping can be undone.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_LITTER = (".ds_store", ".localized", ".directory", "icon\r", "thumbs.db", "ehthumbs.db", "desktop.ini")


def private_folder(path: Path) -> Path:
    """Make the folder `path`, which only its owner can enter, and return it."""
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o700)
    return path


def is_system_file(path: Path) -> bool:
    """Return whether `path` is a file that file managers leave behind, such as `.DS_Store`."""
    return path.name.startswith("._") or path.name.lower() in _LITTER


def contents(folder: Path) -> list[Path]:
    """List what a `folder` holds, without file managers' own files. A missing folder holds nothing."""
    return [path for path in folder.glob("*") if not is_system_file(path)]


def lock(path: Path, when_taken: Callable[[], None]) -> AbstractContextManager[Any]:
    """Lock the file `path`. If another process has the lock, call `when_taken`, and then wait.

    Returns:
        A context manager that releases the lock. So does the end of the process.
    """
    import filelock  # reading a feature store does without it

    wanted = filelock.FileLock(path, mode=0o600)
    try:
        return wanted.acquire(blocking=False)
    except filelock.Timeout:
        pass
    when_taken()
    return wanted.acquire()


def unwritable(what: Path | str, error: Exception) -> OSError:
    """Return an `OSError` that names `what` could not be written, which a full disk's `error` does not."""
    reason = getattr(error, "strerror", None) or str(error).partition(" [")[0].rpartition(": ")[2]
    return OSError(f"cannot write {what}: {reason}. What was saved before is intact")


@contextmanager
def replacing(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a private file in this `mode`, which takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, partial = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=PARTIAL_SUFFIX)
    text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    try:
        with os.fdopen(handle, mode, **text) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        Path(partial).replace(path)
    except OSError as error:
        raise unwritable(path, error) from error
    finally:
        Path(partial).unlink(missing_ok=True)


def write_wav(path: Path, pieces: Iterable[NDArray[np.int16]], rate: int) -> None:
    """Write a bare 16-bit WAV file, which has no place for metadata.

    Args:
        path: The file to write or replace.
        pieces: Consecutive stretches of mono samples.
        rate: The sample rate in Hz.
    """
    with replacing(path, "wb") as file, wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        for piece in pieces:
            sound.writeframes(piece.tobytes())


def write_json(path: Path, value: Any) -> None:
    """Write `value` to `path` as indented JSON. NaN and infinity are not allowed."""
    with replacing(path) as file:
        file.write(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_versioned_json(path: Path, version: int) -> dict[str, Any]:
    """Read one of our JSON files from `path`, and refuse it unless its `format_version` is `version`."""
    try:
        value = json.loads(path.read_text(encoding="utf-8"))
        found = value["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or was not written by gbvvc: {error}") from error
    check_version(path, found, version)
    return value


def write_arrays(path: Path, arrays: Mapping[str, Any], version: int) -> None:
    """Write named `arrays` to the NumPy archive `path`, with `version` as its `format_version`."""
    # Before NumPy 2.2, savez takes `allow_pickle` for one more array.
    assert not any(np.asarray(array).dtype.hasobject for array in arrays.values()), "it would be pickled"
    with replacing(path, "wb") as file:
        np.savez(file, format_version=version, **arrays)


def read_arrays(path: Path, version: int) -> dict[str, NDArray[Any]]:
    """Read what `write_arrays` wrote to `path`, and refuse it unless its `format_version` is `version`."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        found = int(arrays.pop("format_version"))
        arrays.pop("allow_pickle", None)  # commit 55936fb stored this by accident before NumPy 2.2
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged or was not written by gbvvc: {error}") from error
    check_version(path, found, version)
    return arrays


def check_version(path: Path, found: Any, version: int) -> None:
    """Refuse the file `path` if the format version `found` in it is not the `version` that we read."""
    if found != version:
        raise InputError(
            f"{path} has format version {found}, this release reads {version}: upgrade gbvvc-jax"
        )


def escape_cell(text: str) -> str:
    """Put an apostrophe before `text` if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(text: str) -> str:
    """Undo `escape_cell`, so that the tables we export read back as they were."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a `header` and `rows` to `path`. No string can run as a formula, and None is an empty cell."""
    with replacing(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(escape_cell, header))
        writer.writerows(
            [escape_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        )
