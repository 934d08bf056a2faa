"""What a field is, and the checks that fields share."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

NORM = "N"


class Rule(NamedTuple):
    expected: str
    holds: Callable[[Any], bool]


class Field(NamedTuple):
    default: bool | int | float | str
    meaning: str
    rule: Rule = Rule("", lambda _: True)


def at_least(low: float) -> Rule:
    return Rule(f"at least {low}", lambda value: low <= value < math.inf)


def between(low: float, high: float) -> Rule:
    return Rule(f"between {low} and {high}", lambda value: low <= value <= high)


def one_of(*choices: str) -> Rule:
    return Rule(f"one of {', '.join(choices)}", lambda value: value in choices)


def _has_one_group(pattern: str) -> bool:
    try:
        return not pattern or re.compile(pattern).groups == 1
    except re.error:
        return False


POSITIVE = Rule("above 0", lambda value: 0 < value < math.inf)
SEED = between(0, 2**31 - 1)
PATTERN = Rule("a regular expression with one group", _has_one_group)
LAYERS = Rule(
    "widths and N separated by commas, such as 128,N,64",
    lambda value: bool(re.fullmatch(rf"[1-9]\d{{0,3}}(,([1-9]\d{{0,3}}|{NORM}))*", value.replace(" ", ""))),
)
ADDRESS = Rule("host:port or auto", lambda value: bool(re.fullmatch(r"|auto|\S+:\d{1,5}", value)))
