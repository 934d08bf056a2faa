"""Lists and counts, as messages write them."""

from collections.abc import Sequence

MOST_NAMED = 100


def listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    """Join the first `most` names with commas, and say how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def counted(number: int, noun: str) -> str:
    """Write a number and its noun, in the plural where that is due: "2 recordings"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
