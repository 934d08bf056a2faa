"""Configs: the defaults, config files, and changes by dotted name, all checked."""

import difflib
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from gbvvc_jax.errors import InputError
from gbvvc_jax.fields import anonymization, experiment, privacy, reporting

FIELDS = experiment.FIELDS | reporting.FIELDS | privacy.FIELDS | anonymization.FIELDS
RECOMMENDED = "fast"  # the config that stands where none is named


def defaults() -> ConfigDict:
    """The paper's settings, locked against misspelt fields. A config file starts from these."""
    return _nested({name: field.default for name, field in FIELDS.items()})


def _nested(flat: Mapping[str, Any]) -> ConfigDict:
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        section, _, key = name.rpartition(".")
        (tree.setdefault(section, {}) if section else tree)[key] = value
    return ConfigDict(tree).lock()


def flatten(config: ConfigDict) -> dict[str, Any]:
    """Values by dotted name."""
    flat = {}
    for key, value in config.items():
        if isinstance(value, ConfigDict):
            flat.update({f"{key}.{name}": inner for name, inner in flatten(value).items()})
        else:
            flat[key] = value
    return flat


def load_config(
    source: str | Path | ConfigDict = RECOMMENDED, changes: Mapping[str, Any] | None = None
) -> ConfigDict:
    """A checked config from a file, a packaged config's name or a ConfigDict, with changes by dotted name."""
    given = source if isinstance(source, ConfigDict) else _run_file(_find_file(str(source)))
    values = {**flatten(defaults()), **flatten(given), **(changes or {})}
    config = _nested({name: _checked(name, value) for name, value in values.items()})
    runtime = config.runtime
    if runtime.process >= runtime.processes:
        raise InputError(f"runtime.process must be below runtime.processes, not {runtime.process}")
    if runtime.processes > 1 and not runtime.coordinator:
        raise InputError("runtime.coordinator must be given when runtime.processes is above 1")
    if config.train.fewest_steps > min(config.train.most_steps, config.probe.most_steps):
        raise InputError("train.fewest_steps must not be above train.most_steps or probe.most_steps")
    if config.bottleneck.kind == "laplace" and config.bottleneck.width < 2:
        raise InputError(
            "bottleneck.width must be at least 2 for laplace, which keeps only a row's direction"
        )
    return config


def packaged_configs() -> dict[str, Path]:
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


def _checked(name: str, value: Any) -> Any:
    if name not in FIELDS:
        close = difflib.get_close_matches(name, FIELDS, n=1)
        raise InputError(f"unknown config field {name}" + (f"; did you mean {close[0]}?" if close else ""))
    default, _, rule = FIELDS[name]
    kind = type(default)
    if isinstance(value, list | tuple) and kind is str:
        value = ",".join(map(str, value))
    if value is None:
        raise InputError(f"{name} must not be None; its default is {default!r}")
    try:
        parsed = {"true": True, "false": False}[str(value).lower()] if kind is bool else kind(str(value))
    except (KeyError, ValueError):
        expected = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise InputError(f"{name} must be {expected}, not {value!r}") from None
    if not rule.holds(parsed):
        raise InputError(f"{name} must be {rule.expected}, not {parsed!r}")
    return parsed
