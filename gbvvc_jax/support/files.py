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
    """Make a folder that only its owner can enter."""
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o700)
    return path


def is_litter(path: Path) -> bool:
    """Whether a file manager leaves this behind in any folder that it shows."""
    return path.name.startswith("._") or path.name.lower() in _LITTER


def contents(folder: Path) -> list[Path]:
    """What a folder holds, litter aside. A missing one holds nothing."""
    return [path for path in folder.glob("*") if not is_litter(path)]


def lock(path: Path, when_taken: Callable[[], None]) -> AbstractContextManager[Any]:
    """Take a lock that dies with its process. If another has it, call `when_taken`, and then wait."""
    import filelock  # reading a feature store does without it

    wanted = filelock.FileLock(path, mode=0o600)
    try:
        return wanted.acquire(blocking=False)
    except filelock.Timeout:
        pass
    when_taken()
    return wanted.acquire()


def unwritable(what: Path | str, error: Exception) -> OSError:
    """Name the place, which a full disk's own error does not."""
    reason = getattr(error, "strerror", None) or str(error).partition(" [")[0].rpartition(": ")[2]
    return OSError(f"cannot write {what}: {reason}. What was saved before is intact")


@contextmanager
def replacing(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a private file that takes the place of `path` only once it is whole."""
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
    """Write mono samples as a bare WAV file, which has no place for a tag."""
    with replacing(path, "wb") as file, wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        for piece in pieces:
            sound.writeframes(piece.tobytes())


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_versioned_json(path: Path, version: int) -> dict[str, Any]:
    """Read a file of ours whose `format_version` this release understands."""
    try:
        value = json.loads(path.read_text(encoding="utf-8"))
        found = value["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or was not written by gbvvc: {error}") from error
    check_version(path, found, version)
    return value


def write_arrays(path: Path, arrays: Mapping[str, Any], version: int) -> None:
    # Before NumPy 2.2, savez takes `allow_pickle` for one more array.
    assert not any(np.asarray(array).dtype.hasobject for array in arrays.values()), "it would be pickled"
    with replacing(path, "wb") as file:
        np.savez(file, format_version=version, **arrays)


def read_arrays(path: Path, version: int) -> dict[str, NDArray[Any]]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        found = int(arrays.pop("format_version"))
        arrays.pop("allow_pickle", None)  # as 55936fb wrote it under such a NumPy
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged or was not written by gbvvc: {error}") from error
    check_version(path, found, version)
    return arrays


def check_version(path: Path, found: Any, version: int) -> None:
    if found != version:
        raise InputError(
            f"{path} has format version {found}, this release reads {version}: upgrade gbvvc-jax"
        )


def escape_cell(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(text: str) -> str:
    """Undo `escape_cell`, so that the tables we export read back as they were."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table in which every string stays text. `None` is an empty cell."""
    with replacing(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(escape_cell, header))
        writer.writerows(
            [escape_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        )
