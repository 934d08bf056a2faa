"""Packages in which each file is one kind of a thing, such as one feature set. Nothing else lists them."""

import importlib
import pkgutil
from types import ModuleType


def kind_names(package: str) -> list[str]:
    """Return the names of the files in `gbvvc_jax.<package>`, without importing any of them."""
    folders = importlib.import_module(f"gbvvc_jax.{package}").__path__
    return sorted(module.name for module in pkgutil.iter_modules(folders))


def import_kind(package: str, name: str) -> ModuleType:
    """Import the file `name` of `gbvvc_jax.<package>`."""
    return importlib.import_module(f"gbvvc_jax.{package}.{name}")
