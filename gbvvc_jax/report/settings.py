"""A run's settings as a page may show them: without paths, or patterns that could spell an ID."""

import re
from collections.abc import Mapping
from typing import Any

from gbvvc_jax.fields.data import PUBLIC_MODELS
from gbvvc_jax.fields.settings import DEFAULTS

WITHHELD = "(withheld)"
_PRIVATE_FIELDS = re.compile(r"data\.(path|root|subjects|subject_pattern|.*sheet)|features\.store")
_ON_THE_HUB = re.compile(rf"hf:[\w.-]+/[\w.-]+|{PUBLIC_MODELS.pattern}")
_NOT_OF_THE_RUN = ("runtime.", "report.", "data.severity", "data.adjust", "audit.", "anonymize.", "assess.")


def shown_settings(config: Mapping[str, Any], public: bool) -> dict[str, str]:
    """Return values as text, by dotted name. What `config` lacks stands at its default.

    Args:
        config: The values that a run saved.
        public: Whether to withhold those that could name a person or a file.
    """
    values = {name: x for name, x in {**DEFAULTS, **config}.items() if not name.startswith(_NOT_OF_THE_RUN)}
    return {
        name: WITHHELD if public and x and (_PRIVATE_FIELDS.fullmatch(name) or is_a_path(x)) else str(x)
        for name, x in values.items()
    }


def is_a_path(value: Any) -> bool:
    """Tell whether a setting's `value` may be a path, and is not the name of a public model."""
    return bool(re.search(r"[/\\]", str(value))) and not _ON_THE_HUB.fullmatch(str(value))
