"""Config files and `ConfigDict`s: the form in which users give settings. Within, they are `Settings`."""

import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.settings import DEFAULTS, Settings

RECOMMENDED = "study"  # the config that stands where none is named

Config: TypeAlias = str | Path | ConfigDict  # a packaged config's name, a config file, or its value
Changes: TypeAlias = Mapping[str, Any] | None  # values by dotted name, such as {"split.folds": 10}


def defaults() -> ConfigDict:
    """Return the paper's settings, locked against misspelt fields. A config file starts from these."""
    return _nested(DEFAULTS)


def load_config(source: Config = RECOMMENDED, changes: Changes = None) -> ConfigDict:
    """Load a config, change it and check it.

    Args:
        source: The name of a packaged config such as "study", the path of a config file, or a `ConfigDict`.
        changes: New values by dotted name, such as `{"split.folds": 10}`.

    Returns:
        A locked `ConfigDict` with every field.

    Raises:
        InputError: A field is unknown, or its value is not allowed.
    """
    return _nested(load_settings(source, changes).flat())


def load_settings(source: Config = RECOMMENDED, changes: Changes = None) -> Settings:
    """Do what `load_config` does, and return the typed value that the rest of the package takes."""
    given = source if isinstance(source, ConfigDict) else _run_file(_find_file(str(source)))
    return Settings.of({**_flattened(given), **(changes or {})})


def packaged_configs() -> dict[str, Path]:
    """Return the file of each config that comes with the package, by its name."""
    package = Path(__file__).parent
    # A wheel carries configs/ inside the package; a checkout has it alongside.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {
        path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.rglob("*.py"))
    }


def _find_file(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    packaged = packaged_configs()
    stem = name.removeprefix("configs/").removesuffix(".py")
    if stem not in packaged:
        raise InputError(f"config {name!r} is neither a file nor one of {', '.join(packaged)}")
    return packaged[stem]


def _run_file(path: Path) -> ConfigDict:
    try:
        config = runpy.run_path(str(path))["get_config"]()
    except Exception as error:  # the user's own code, which can fail in any way
        raise InputError(f"{path}: get_config() failed: {str(error).partition(chr(10))[0]}") from error
    if not isinstance(config, ConfigDict):
        raise InputError(f"{path}: get_config() must return a ConfigDict")
    return config


def _nested(flat: Mapping[str, Any]) -> ConfigDict:
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        section, _, key = name.rpartition(".")
        (tree.setdefault(section, {}) if section else tree)[key] = value
    return ConfigDict(tree).lock()


def _flattened(config: ConfigDict) -> dict[str, Any]:
    flat = {}
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            flat.update({f"{key}.{name}": inner for name, inner in _flattened(value).items()})
        else:
            flat[key] = value
    return flat
