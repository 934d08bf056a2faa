"""What was excluded and how the run was set up, without IDs, file names or paths."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from gbvvc_jax.config import FIELDS

WITHHELD = "(withheld)"
# Only what is known to be harmless is shown: a note's pattern, and what to keep of it.
_NOTES = {
    r"(Subjects are from .*, classes from (?:'[^']*'|\"[^\"]*\")) of .*": r"\1.",
    r"(?:Not a feature \(|Recordings are from |Segments are cut by |No vad folder ).*": r"\g<0>",
    r"(?:Not a covariate \(|Filled \d).*": r"\g<0>",
    r"Left out, as only .* has them: .*": "Left out subjects that only the second table has.",
    r"((?:Dropped \d|Split \d|Skipped, |Duplicate |Left out, with )[^:]*?)(?::.*|\.)": r"\1.",
    r".*: (skipped what is above line \d+\.)": r"In a table, \1",
}
_PRIVATE_FIELDS = re.compile(r"data\.(path|root|subjects|subject_pattern|.*sheet)|features\.store")
_NOT_OF_THE_RUN = ("runtime.", "report.", "data.severity", "audit.", "anonymize.", "assess.")


def public_notes(notes: Sequence[str]) -> list[str]:
    shown = []
    for note in notes:
        matches = ((re.fullmatch(pattern, note, re.DOTALL), kept) for pattern, kept in _NOTES.items())
        shown.append(next((match.expand(kept) for match, kept in matches if match), f"A note {WITHHELD}."))
    return shown


def settings(config: Mapping[str, Any], public: bool) -> dict[str, str]:
    """A run's flat config as text, with the default of any field that came with a later release."""
    values = {name: field.default for name, field in FIELDS.items()} | dict(config)

    def shown(name: str, value: Any) -> str:
        private = value and (_PRIVATE_FIELDS.fullmatch(name) or re.search(r"[/\\]", str(value)))
        return WITHHELD if public and private else str(value)

    return {
        name: shown(name, value) for name, value in values.items() if not name.startswith(_NOT_OF_THE_RUN)
    }
