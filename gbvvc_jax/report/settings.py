"""A run's settings as a page may show them: without paths, or patterns that could spell an ID."""

import re
from collections.abc import Mapping
from typing import Any

from gbvvc_jax.fields.settings import DEFAULTS

WITHHELD = "(withheld)"
_PRIVATE_FIELDS = re.compile(r"data\.(path|root|subjects|subject_pattern|.*sheet)|features\.store")
_NOT_OF_THE_RUN = ("runtime.", "report.", "data.severity", "audit.", "anonymize.", "assess.")


def shown_settings(config: Mapping[str, Any], public: bool) -> dict[str, str]:
    """Return values as text, by dotted name. What `config` lacks stands at its default.

    Args:
        config: The values that a run saved.
        public: Whether to withhold those that could name a person or a file.
    """

    def shown(name: str, value: Any) -> str:
        private = value and (_PRIVATE_FIELDS.fullmatch(name) or re.search(r"[/\\]", str(value)))
        return WITHHELD if public and private else str(value)

    values = {**DEFAULTS, **config}
    return {name: shown(name, x) for name, x in values.items() if not name.startswith(_NOT_OF_THE_RUN)}
