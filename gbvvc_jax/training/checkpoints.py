"""Orbax checkpoints of unfinished runs. They are kept run by run, so any devices can take them up."""

import logging
import shutil
import uuid
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gbvvc_jax import files
from gbvvc_jax.errors import InputError
from gbvvc_jax.training.trainer import Position, Progress

FORMAT_VERSION = 1
PREFIX = "wave-"
PARTS = ("state", "record")


def save(folder: Path, wave: Mapping[int, Progress]) -> Path:
    """Write one wave's checkpoint, which gets its name only once it is whole."""
    runs = list(wave.values())
    tree = {
        "format_version": np.array(FORMAT_VERSION),
        "numbers": np.array(list(wave)),
        "position": np.array(runs[0].position),
        **jax.tree.map(lambda *x: np.stack(x), *({"state": run.state, "record": run.record} for run in runs)),
    }
    name = uuid.uuid4().hex
    partial = files.private_folder(folder).absolute() / f"{name}{files.PARTIAL_SUFFIX}"
    try:
        # Orbax's threads print pages of tracebacks when they run out of room.
        if shutil.disk_usage(folder).free < 2 * sum(array.nbytes for array in jax.tree.leaves(tree)):
            raise OSError("the disk is full")
        _checkpointer().save(partial / "checkpoint", tree)
        return (partial / "checkpoint").rename(folder / f"{PREFIX}{name}")
    except (OSError, ValueError) as error:  # tensorstore reports a full disk as a ValueError
        raise files.unwritable(f"a checkpoint in {folder}", error) from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def discard(checkpoint: Path) -> None:
    """Rename it first, so that a half-deleted checkpoint is never read."""
    shutil.rmtree(checkpoint.rename(checkpoint.with_name(f"old-{uuid.uuid4().hex}")), ignore_errors=True)


def load(folder: Path, finished: Container[int]) -> dict[int, Progress]:
    """The furthest that each unfinished run has come. All else in the folder is cleared away."""
    furthest: dict[int, Progress] = {}
    sources: dict[int, Path] = {}
    for checkpoint in sorted(folder.glob(f"{PREFIX}*")):
        for number, progress in _read(checkpoint).items():
            if number not in finished and (
                number not in furthest or furthest[number].position < progress.position
            ):
                furthest[number], sources[number] = progress, checkpoint
    for spent in {*folder.glob("*/")} - {*sources.values()}:
        discard(spent)
    return furthest


def _read(checkpoint: Path) -> dict[int, Progress]:
    try:
        tree = _checkpointer().restore(checkpoint.absolute())
    except (ValueError, OSError) as error:
        raise InputError(f"{checkpoint} is damaged: delete it, and its folds start again") from error
    files.check_version(checkpoint, int(tree["format_version"]), FORMAT_VERSION)
    position = Position(*tree["position"].tolist())
    return {
        number: Progress(position, *({name: x[slot] for name, x in tree[part].items()} for part in PARTS))
        for slot, number in enumerate(tree["numbers"].tolist())
    }


def _checkpointer() -> Any:
    """Each process saves alone. Orbax takes a second to import, and a short run never needs it."""
    import orbax.checkpoint as ocp

    logging.getLogger("absl").setLevel(logging.CRITICAL)
    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(me, {me}, barrier_sync_key_prefix=f"process{me}")
    return ocp.Checkpointer(
        ocp.PyTreeCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone
    )
