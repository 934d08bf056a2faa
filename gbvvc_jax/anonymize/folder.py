"""The output folder: where it may lie, what it may hold, and how its files are written."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from gbvvc_jax.anonymize.key import Key
from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.sheet import key as spelling
from gbvvc_jax.corpus.types import Manifest
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.support import files
from gbvvc_jax.support.text import listed

MANIFEST = "manifest.csv"  # written last, so it marks the folder as finished
OWN_COLUMNS = ("path", "subject", "condition")
MOST_CLASSES = 4  # a column with more classes than this is published only on request
_CONTROLS = re.compile(r"(healthy|normal)[-_]?(controls?)?|controls?|hc")


def check_places(output: Path, key: Path, inputs: Iterable[Path]) -> None:
    """Refuse paths that would write into the input, or put an input or the key into what is shared.

    Args:
        output: The resolved path of the folder that will be shared.
        key: The resolved path of the private key.
        inputs: Every file and folder that is read.
    """
    if key.is_relative_to(output) or key.is_dir():
        raise InputError(f"anonymize.key must name a file outside the output folder, not {key}")
    if output.exists() and not output.is_dir():
        raise InputError(f"--output must name a folder, and {output} is a file")
    for given in map(Path.resolve, inputs):
        if given.is_relative_to(output):
            raise InputError(f"the output folder holds the input {given}: choose another")
        for path in (output, key):
            if path.is_relative_to(given):
                raise InputError(f"{path} would be written into the input {given}: choose a place outside it")


@contextmanager
def lock_key(key: Path) -> Iterator[None]:
    """Lock the key at the path `key` for the length of a `with` block. Refuse if another process has it."""
    key.parent.mkdir(parents=True, exist_ok=True)
    taken = f"another process is anonymizing with the key {key}"
    with files.lock(key.with_name(f".{key.name}.lock"), when_taken=lambda: refuse([taken])):
        yield


def tidy(output: Path, key: Key | None) -> None:
    """Remove half-written files from `output`, and refuse it if it holds files that `key` does not list."""
    ours = {MANIFEST, *(name for each in key.entries for name in (each.output, each.alias))} if key else set()
    partial = re.compile(rf"\.([^/]+)\.[^./]+{re.escape(files.PARTIAL_SUFFIX)}$")
    foreign = []
    for path in sorted(output.rglob("*") if key else output.glob("*")):
        name = path.relative_to(output).as_posix()
        if files.is_system_file(path):
            continue
        if partial.sub(r"\1", name) not in ours:
            foreign.append(name)
        elif name not in ours:
            path.unlink()
    if foreign:
        why = "that the key does not list" if key else "and there is no key to resume from"
        raise InputError(f"{output} holds {listed(foreign, 3)} {why}: choose an empty folder")


def kept_columns(manifest: Manifest, keep: Sequence[str]) -> dict[str, list[str]]:
    """Return the columns that `keep` names, each with one text for every recording of `manifest`.

    They may be the manifest's own or those of the table of subjects. A column that repeats the subjects' IDs
    or the files' names is refused.
    """
    owners = [recording.subject for recording in manifest.recordings]
    known = {name: [cells[n] for n in owners] for name, cells in manifest.subjects.covariates.items()}
    known |= {name: manifest.column(name) for name in manifest.columns}
    names = {spelling(name): name for name in known if spelling(name) not in OWN_COLUMNS}
    kept = {}
    for wanted in filter(None, map(str.strip, keep)):
        if spelling(wanted) == "condition" and any(manifest.subjects.labels):
            continue
        if not (name := names.get(spelling(wanted))):
            others = listed(list(names.values())) or "none"
            raise InputError(f"--keep: {wanted!r} is not among the columns that can be kept: {others}")
        if _holds_original_names(known[name], manifest):
            raise InputError(f"--keep: {name!r} holds the subjects' IDs or the files' names")
        kept[name] = known[name]
    return kept


def _holds_original_names(cells: Sequence[str], manifest: Manifest) -> bool:
    """Say whether the cells hold their subjects' IDs or their files' names.

    One ID is enough. A number or a file's name may match by chance, so most cells must then match.
    """

    def words(text: str) -> str:
        return " {} ".format(" ".join(re.findall(r"[^\W\d_]+|\d+", text.casefold())))

    named = []
    for cell, recording in zip(cells, manifest.recordings, strict=True):
        subject = manifest.subjects.ids[recording.subject]
        if words(subject) in words(cell) and len(subject) > 2 and not subject.isdecimal():
            return True
        named += [any(words(name) in words(cell) for name in (subject, recording.path.stem))] * bool(cell)
    return 2 * sum(named) > len(named)


def check_classes(manifest: Manifest, keep: Sequence[str]) -> None:
    """Refuse to publish classes of `manifest` that may be people's names, unless `keep` has "condition".

    That can happen because folders laid out as `<person>/<visit>` are read as classes and subjects.
    """
    classes = manifest.subjects.classes
    with_controls = len(classes) == 2 and any(_CONTROLS.fullmatch(label_key(name)) for name in classes)
    doubtful = not with_controls if manifest.classes_are_folders else len(classes) > MOST_CLASSES
    labels = [manifest.subjects.labels[recording.subject] for recording in manifest.recordings]
    if (
        (doubtful or _holds_original_names(labels, manifest))
        and any(classes)
        and "condition" not in map(spelling, keep)
    ):
        raise InputError(
            f"the output would show {len(classes)} classes: {listed(classes, 3)}. If these are people, "
            "list the audio in a manifest with `path` and `subject`. If not, give --keep=condition"
        )


def write_audio(path: Path, pieces: Iterable[Samples]) -> None:
    """Write `pieces` of 16 kHz audio to `path`, as one 16-bit WAV file."""
    files.write_wav(path, (np.round(32767 * piece.clip(-1, 1)).astype(np.int16) for piece in pieces), RATE)


def write_manifest(output: Path, key: Key, columns: dict[str, list[str]]) -> None:
    """Write the anonymized corpus's manifest, sorted by the random names.

    Args:
        output: The folder that will be shared.
        key: Gives each recording's file and alias.
        columns: Further columns by name, each in the order of the key's entries.
    """
    paths, aliases = [entry.output for entry in key.entries], [entry.alias for entry in key.entries]
    rows = zip(paths, aliases, *columns.values(), strict=True)
    files.write_csv(output / MANIFEST, ["path", "subject", *columns], sorted(rows))
