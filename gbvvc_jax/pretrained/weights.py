"""Reading a pretrained model's description and weights."""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import xxhash

from gbvvc_jax.errors import InputError
from gbvvc_jax.pretrained.hub import MissingFileError, model_file
from gbvvc_jax.pretrained.layers import Weights

WEIGHTS = "model.safetensors"


def read_json(model: str, name: str) -> dict[str, Any]:
    """Read the JSON file `name` of a `model`, which is a folder or a name on the hub."""
    path = model_file(model, name)
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def read_weights(model: str, is_wanted: Callable[[str], bool] = bool) -> Weights:
    """Read a model's weights as float32.

    Args:
        model: A folder, or a name on the hub.
        is_wanted: Tells by its dotted name whether an array is read. By default, all are.

    Returns:
        The arrays, with matrices as [inputs, outputs] and kernels as [taps, inputs, outputs].
    """
    tree: Weights = {}
    for path in _weight_files(model):
        try:
            with safetensors.safe_open(path, "np") as file:
                for name in filter(is_wanted, file.keys()):
                    *parents, leaf = name.split(".")
                    node = tree
                    for parent in parents:
                        node = node.setdefault(parent, {})
                    node[leaf] = jax.device_put(np.ascontiguousarray(file.get_tensor(name).T, np.float32))
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged: {error}") from error
    return tree


def is_within(name: str, depth: int) -> bool:
    """Tell whether the array with this dotted `name` lies in no transformer layer after the first `depth`."""
    layer = re.search(r"\bencoder\.layers\.(\d+)\.", name)
    return not layer or int(layer[1]) < depth


def digest_of(weights: Any) -> str:
    """Return a digest of these arrays' values, which is the same wherever and however they were stored."""
    digest = xxhash.xxh3_128()
    for array in jax.tree.leaves(weights):
        digest.update(np.asarray(array).data)
    return digest.hexdigest()


def file_digest(model: str) -> str:
    """Return a digest of the files that hold a `model`'s weights, without loading them."""
    digest = xxhash.xxh3_128()
    for path in _weight_files(model):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)  # type: ignore[arg-type, return-value]
    return digest.hexdigest()


def _weight_files(model: str) -> list[Path]:
    try:
        return [model_file(model, WEIGHTS)]
    except MissingFileError as missing:
        try:
            parts = read_json(model, f"{WEIGHTS}.index.json")["weight_map"].values()
        except MissingFileError:
            raise InputError(
                f"{missing}. Weights in pytorch_model.bin are a pickle, which is never read: load the model "
                "in transformers, write a folder with save_pretrained, and name that folder"
            ) from None
    return [model_file(model, Path(name).name) for name in sorted({*parts})]
