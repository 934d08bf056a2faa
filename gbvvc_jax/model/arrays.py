"""Trees of arrays as flat dictionaries with dotted names, the form in which they are stored."""

from collections.abc import Mapping
from typing import Any

import jax
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def flatten(tree: Any) -> Arrays:
    """Flatten a `tree` of arrays into a dictionary of NumPy arrays, with their dotted paths as names."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(jax.device_get(tree))}


def with_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Return the `arrays` whose names start with `prefix`, with that prefix removed."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def unflatten_like(template: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    """Undo `flatten`: put the flat `arrays` back into the structure of `template`."""
    return jax.tree.map_with_path(lambda path, _: arrays[_name(path)], template)
