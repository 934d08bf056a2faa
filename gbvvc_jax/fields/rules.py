"""How a setting is declared, and the checks of values that settings share."""

import math
import re
from collections.abc import Callable
from dataclasses import field
from typing import Any, NamedTuple, TypeVar

from gbvvc_jax.support.kinds import kind_names

Value = TypeVar("Value", bool, int, float, str)

NORM = "N"  # in a list of layers, a batch normalization


class Rule(NamedTuple):
    """A check of a setting's value."""

    expected: str  # the valid values, in words for an error message
    holds: Callable[[Any], bool]


class Field(NamedTuple):
    """One setting's default, help text and check. The default also gives its type."""

    default: bool | int | float | str
    meaning: str
    rule: Rule


ANYTHING = Rule("", lambda _: True)


def setting(default: Value, meaning: str, rule: Rule = ANYTHING) -> Value:
    """Declare an attribute of a settings dataclass.

    Args:
        default: Its value unless it is set, which also gives its type.
        meaning: Its description in `--helpfull`.
        rule: The check that a value must pass.

    Returns:
        A dataclass field, with the `Field` in its metadata.
    """
    return field(default=default, metadata={"field": Field(default, meaning, rule)})


def at_least(low: float) -> Rule:
    """Return a rule that accepts finite numbers from `low` up."""
    return Rule(f"at least {low}", lambda value: low <= value < math.inf)


def between(low: float, high: float) -> Rule:
    """Return a rule that accepts numbers from `low` to `high`, both included."""
    return Rule(f"between {low} and {high}", lambda value: low <= value <= high)


def one_of(*choices: str) -> Rule:
    """Return a rule that accepts only these `choices`."""
    return Rule(f"one of {', '.join(choices)}", lambda value: value in choices)


def a_file_in(package: str) -> Rule:
    """Return a rule that accepts the name of any module in `gbvvc_jax.<package>`.

    A new feature set or split is then only a new file there, and needs no edit to the settings.
    """
    return one_of(*kind_names(package))


def optional(rule: Rule) -> Rule:
    """Return a rule that accepts an empty value, and whatever `rule` accepts."""
    return Rule(f"empty, or {rule.expected}", lambda value: not value or rule.holds(value))


def several(rule: Rule) -> Rule:
    """Return a rule that accepts different values, separated by commas, each of which `rule` accepts."""

    def holds(text: str) -> bool:
        return len({*parts(text)}) == len(parts(text)) and all(map(rule.holds, parts(text)))

    return Rule(f"{rule.expected}, or several of them separated by commas", holds)


def parts(text: str) -> list[str]:
    """Return the comma-separated parts of `text`, without the spaces around them."""
    return [part.strip() for part in text.split(",")]


def numbers(text: str) -> list[float]:
    """Return the comma-separated numbers in `text`, which may be empty."""
    return [float(part) for part in text.split(",")] if text else []


def _are_weights(text: str) -> bool:
    try:
        weights = numbers(text)
    except ValueError:
        return False
    return len(set(weights)) == len(weights) != 1 and all(0 <= weight <= 1 for weight in weights)


def _has_one_group(pattern: str) -> bool:
    try:
        return not pattern or re.compile(pattern).groups == 1
    except re.error:
        return False


POSITIVE = Rule("above 0", lambda value: 0 < value < math.inf)
SHARE = Rule("above 0 and below 1", lambda value: 0 < value < 1)
FOLD_COUNT = Rule("0, or at least 2", lambda value: value == 0 or value >= 2)
STEPS = between(1, 10**6)
WEIGHTS = Rule("two or more different numbers from 0 to 1, such as 0.2,0.5,1", _are_weights)
DEPTHS = several(Rule("the number of a layer", lambda text: bool(re.fullmatch("0|[1-9][0-9]?", text))))
SEED = between(0, 2**31 - 1)
PATTERN = Rule("a regular expression with one group", _has_one_group)
LAYERS = Rule(
    "widths and N separated by commas, such as 128,N,64",
    lambda value: bool(re.fullmatch(rf"[1-9]\d{{0,3}}(,([1-9]\d{{0,3}}|{NORM}))*", value.replace(" ", ""))),
)
ADDRESS = Rule("host:port or auto", lambda value: bool(re.fullmatch(r"|auto|\S+:\d{1,5}", value)))
