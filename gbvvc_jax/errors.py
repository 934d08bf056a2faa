"""The error whose message is meant for the user."""

from collections.abc import Sequence

MOST_LISTED = 200


class InputError(ValueError):
    """Something that the user can put right. The command line prints it without a traceback."""


class NoClassesError(InputError):
    """The data does not say who is in which class. Training needs that; extracting features does not."""


def refuse(problems: Sequence[str]) -> None:
    """Raise one `InputError` that lists all the `problems`. Do nothing if there are none."""
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        lines = [f"{len(problems)} problems:", *problems[:MOST_LISTED]]
        if len(problems) > MOST_LISTED:
            lines.append(f"... and {len(problems) - MOST_LISTED} more")
        raise InputError("\n  ".join(lines))
