"""All settings as one typed value. Only a command holds it whole: each part gets its own section."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import reduce
from typing import Any

from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.analysis import AuditSettings, ReportSettings
from gbvvc_jax.fields.anonymization import AnonymizeSettings, AssessSettings
from gbvvc_jax.fields.data import CohortSettings, DataSettings, FeatureSettings
from gbvvc_jax.fields.execution import RuntimeSettings
from gbvvc_jax.fields.recipe import Recipe
from gbvvc_jax.fields.rules import Field

Attributes = tuple[str, ...]  # the way from `Settings` down to one value


@dataclass(frozen=True)
class Settings:
    """A checked config. Dotted names leave `recipe` out: `split.folds` is `recipe.split.folds` here."""

    data: DataSettings
    features: FeatureSettings
    cohort: CohortSettings
    recipe: Recipe
    runtime: RuntimeSettings
    report: ReportSettings
    audit: AuditSettings
    anonymize: AnonymizeSettings
    assess: AssessSettings

    @staticmethod
    def of(values: Mapping[str, Any]) -> "Settings":
        """Check `values`, given by dotted name and perhaps as text. All other settings get their defaults."""
        checked = DEFAULTS | {name: _checked(name, value) for name, value in values.items()}
        settings: Settings = _built(Settings, (), checked)
        _check_together(settings)
        return settings

    def flat(self) -> dict[str, Any]:
        """Return every value by its dotted name."""
        return {_dotted(path): reduce(getattr, path, self) for path, _ in _leaves(Settings)}

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """Return a checked copy with `changes`, given by dotted name."""
        return Settings.of({**self.flat(), **changes})


def _dotted(path: Attributes) -> str:
    return ".".join(path).removeprefix("recipe.")


def _leaves(section: Any, path: Attributes = ()) -> Iterator[tuple[Attributes, Field]]:
    for each in fields(section):
        if each.metadata:
            yield (*path, each.name), each.metadata["field"]
        else:
            yield from _leaves(each.type, (*path, each.name))


def _built(section: Any, path: Attributes, values: Mapping[str, Any]) -> Any:
    below = ((each, (*path, each.name)) for each in fields(section))
    return section(
        **{f.name: values[_dotted(own)] if f.metadata else _built(f.type, own, values) for f, own in below}
    )


FIELDS = {_dotted(path): field for path, field in _leaves(Settings)}
DEFAULTS = {name: field.default for name, field in FIELDS.items()}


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


def _check_together(settings: Settings) -> None:
    runtime, recipe = settings.runtime, settings.recipe
    if runtime.process >= runtime.processes:
        raise InputError(f"runtime.process must be below runtime.processes, not {runtime.process}")
    if runtime.processes > 1 and not runtime.coordinator:
        raise InputError("runtime.coordinator must be given when runtime.processes is above 1")
    if recipe.train.fewest_steps > min(recipe.train.most_steps, recipe.probe.most_steps):
        raise InputError("train.fewest_steps must not be above train.most_steps or probe.most_steps")
    if recipe.bottleneck.kind == "laplace" and recipe.bottleneck.width < 2:
        raise InputError(
            "bottleneck.width must be at least 2 for laplace, which keeps only a row's direction"
        )
