"""Reading whatever `data.path` names into a `Manifest` of audio or a `Corpus` of features."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gbvvc_jax.corpus.folders import join_wemac, list_audio, wemac_files
from gbvvc_jax.corpus.formats import read_sheet, sheet_from_frame, with_index_as_columns
from gbvvc_jax.corpus.kaldi import list_kaldi
from gbvvc_jax.corpus.manifest import audio_column, locate, read_manifest
from gbvvc_jax.corpus.names import LABEL
from gbvvc_jax.corpus.sheet import AUDIO_SUFFIXES, PATH, RECORDING, SUBJECT, Sheet, key
from gbvvc_jax.corpus.table import read_table
from gbvvc_jax.corpus.types import Corpus, Manifest
from gbvvc_jax.errors import InputError, NoClassesError
from gbvvc_jax.fields.data import DataSettings
from gbvvc_jax.support.text import listed

if TYPE_CHECKING:
    import pandas as pd

FEWEST_FEATURES = 8  # columns of fractions that make a table with file names a table of features


def read_source(
    data: DataSettings,
    *,
    labelled: bool = True,
    feature_names: Sequence[str] | None = None,
    classes: Sequence[str] = (),
) -> Manifest | Corpus:
    """Read `data.path`: a table, a folder of audio, a Kaldi directory, WEMAC's features or one audio file.

    Args:
        data: The `data.*` settings.
        labelled: Whether the subjects need classes. If not, classes are neither read nor checked.
        feature_names: The columns that a trained model takes.
        classes: That model's classes, which folders may be named after.

    Returns:
        A `Manifest` for audio, which carries its problems to be reported later, or a `Corpus` for a table of
        features, whose problems are raised here.
    """
    path = Path(data.path).expanduser()
    if not path.exists():
        raise InputError(f"data.path: no such file or folder: {path}")
    if path.is_dir():
        if (path / "wav.scp").exists():
            # Kaldi's paths start at the recipe, which holds data/<this folder>.
            roots = _roots(data, path, *path.absolute().parents[:2], Path())
            return read_manifest(list_kaldi(path, data, labelled), roots, data, labelled)
        if files := wemac_files(path):
            return read_table(join_wemac(files, data, labelled), data, labelled, feature_names)
        if data.subject_pattern or not (path / "manifest.csv").exists():
            if data.root:
                raise InputError(f"data.root is for the paths in a manifest, and {path} is a folder of audio")
            return read_manifest(list_audio(path, data, labelled, classes), [path], data, labelled)
        path /= "manifest.csv"
    if path.suffix.lower() in AUDIO_SUFFIXES:
        if labelled:
            raise NoClassesError(f"data.path: {path} is one recording; training needs a manifest or a folder")
        sheet = Sheet.of(path.name, {"path": [path.name], "subject": [path.stem]}, [path.name])
        return read_manifest(sheet, [path.parent], data, labelled)
    return _read_either(read_sheet(path, data), path.parent, data, labelled, feature_names)


def read_frame(
    frame: "pd.DataFrame",
    data: DataSettings,
    *,
    labelled: bool = True,
    feature_names: Sequence[str] | None = None,
) -> Manifest | Corpus:
    """Read a DataFrame exactly as if it were a file in the working directory.

    Args:
        frame: A manifest or a feature table.
        data: The `data.*` settings.
        labelled: Whether the subjects need classes.
        feature_names: The columns that a trained model takes.

    Returns:
        What `read_source` would return for that file.
    """
    return _read_either(sheet_from_frame(frame, data), Path.cwd(), data, labelled, feature_names)


def values_as_given(frame: "pd.DataFrame", data: DataSettings) -> dict[str, dict[str, Any]]:
    """Find what a DataFrame holds where we read text, so that results can be merged with it.

    Args:
        frame: A manifest or a feature table.
        data: The settings that it is read with.

    Returns:
        For `subject`, `condition` and `recording`, as far as the frame has them: our text -> its own value.
    """
    frame = with_index_as_columns(frame)
    header = sheet_from_frame(frame.head(1), data)
    found = {}
    for name, usual, wanted in (
        ("subject", SUBJECT, data.subject),
        ("condition", LABEL, data.label),
        ("recording", RECORDING, data.recording),
    ):
        with suppress(InputError):  # the reader refuses an unclear column, if it needs that one
            if column := header.find(usual, wanted):
                values = frame.iloc[:, header.table.column_names.index(column)].drop_duplicates()
                texts = sheet_from_frame(values.reset_index(drop=True).to_frame(name), data).text(name)
                found[name] = dict(zip(texts, values.tolist(), strict=True))
    return found


def _roots(data: DataSettings, *usual: Path) -> list[Path]:
    """Return the folders at which relative paths start: `data.root`, or else the `usual` ones."""
    if not data.root:
        return [*usual]
    if not (root := Path(data.root).expanduser()).is_dir():
        raise InputError(f"data.root: no such folder: {root}")
    return [root]


def _read_either(
    sheet: Sheet, root: Path, data: DataSettings, labelled: bool, feature_names: Sequence[str] | None
) -> Manifest | Corpus:
    (root,) = _roots(data, root)
    if _lists_audio(sheet, root, data, feature_names):
        return read_manifest(sheet, [root], data, labelled)
    return read_table(sheet, data, labelled, feature_names)


def _lists_audio(sheet: Sheet, root: Path, data: DataSettings, feature_names: Sequence[str] | None) -> bool:
    """Tell a manifest from a table of features that names the files they came from."""
    if data.recording or (feature_names and all(key(name) in sheet.columns for name in feature_names)):
        return False
    if not (column := audio_column(sheet)):
        return False
    ignored = {sheet.lookup(name) for name in ("start", "end", *data.ignore.split(","))}
    numbers = ((name, sheet.numbers(name)) for name in sheet.table.column_names if name not in ignored)
    measured = list(islice((name for name, x in numbers if np.any(x[np.isfinite(x)] % 1)), FEWEST_FEATURES))
    is_there = any(locate(cell, [root]) for cell in sorted(set(sheet.text(column)))[:100])
    is_wide = len(measured) == FEWEST_FEATURES
    if not sheet.find(PATH):  # such as our own tables' `recording`
        return not measured or (is_there and not is_wide)
    if is_there and is_wide:
        raise InputError(
            f"{sheet.name} has both audio files and measurements ({listed(measured)}, ...). To use the "
            f"measurements, set data.recording={column}; to use the audio, add them to data.ignore"
        )
    return not is_wide
