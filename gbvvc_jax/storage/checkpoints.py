"""Checkpoints of unfinished runs. They are kept run by run, so any devices and processes can take them up."""

import json
import shutil
import uuid
from collections.abc import Container, Mapping
from pathlib import Path

import numpy as np
import tensorstore

from gbvvc_jax.errors import InputError
from gbvvc_jax.model.arrays import Arrays, with_prefix
from gbvvc_jax.support import files
from gbvvc_jax.training.trainer import Position, Progress

FORMAT_VERSION = 2
PREFIX = "wave-"
PARTS = ("state", "record")


def save(folder: Path, wave: Mapping[int, Progress]) -> Path:
    """Write one wave's checkpoint, which gets its name only once it is whole."""
    runs = list(wave.values())
    arrays = {"numbers": np.array(list(wave)), "position": np.array(runs[0].position)}
    for part in PARTS:
        each = [getattr(run, part) for run in runs]
        arrays |= {f"{part}.{name}": np.stack([own[name] for own in each]) for name in each[0]}
    path = files.private_folder(folder) / f"{PREFIX}{uuid.uuid4().hex}.npz"
    files.write_arrays(path, arrays, FORMAT_VERSION)
    return path


def discard(checkpoint: Path) -> None:
    """Delete a checkpoint."""
    if checkpoint.is_dir():  # renamed first, so that a half-deleted one is never read
        shutil.rmtree(checkpoint.rename(checkpoint.with_name(f"old-{uuid.uuid4().hex}")), ignore_errors=True)
    else:
        checkpoint.unlink(missing_ok=True)


def load(folder: Path, finished: Container[int]) -> dict[int, Progress]:
    """Return the furthest that each run not among `finished` has come, and clear all else away."""
    furthest: dict[int, Progress] = {}
    sources: dict[int, Path] = {}
    for checkpoint in sorted(folder.glob(f"{PREFIX}*")):
        for number, progress in _read(checkpoint).items():
            if number not in finished and (
                number not in furthest or furthest[number].position < progress.position
            ):
                furthest[number], sources[number] = progress, checkpoint
    for spent in {*folder.glob("*")} - {*sources.values()}:
        discard(spent)
    return furthest


def _read(checkpoint: Path) -> dict[int, Progress]:
    arrays = (
        _read_version_1(checkpoint) if checkpoint.is_dir() else files.read_arrays(checkpoint, FORMAT_VERSION)
    )
    if not arrays:
        return {}
    position, parts = (
        Position(*arrays["position"].tolist()),
        [with_prefix(f"{part}.", arrays) for part in PARTS],
    )
    return {
        number: Progress(position, *({name: x[slot] for name, x in part.items()} for part in parts))
        for slot, number in enumerate(arrays["numbers"].tolist())
    }


def _read_version_1(checkpoint: Path) -> Arrays:
    """A folder that Orbax wrote. Those of any process but the first hold no arrays."""
    store = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{checkpoint.absolute()}/"}}
    try:
        leaves = json.loads((checkpoint / "_METADATA").read_bytes())["tree_metadata"].values()
        if not tensorstore.KvStore.open(store).result().list().result():
            return {}
        names = [".".join(part["key"] for part in leaf["key_metadata"]) for leaf in leaves]
        opened = (tensorstore.open({"driver": "zarr", "kvstore": store, "path": name}) for name in names)
        return {name: array.result().read().result() for name, array in zip(names, opened, strict=True)}
    except (ValueError, KeyError, OSError) as error:
        raise InputError(f"{checkpoint} is damaged: delete it, and its folds start again") from error
