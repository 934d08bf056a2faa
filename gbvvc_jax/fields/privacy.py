"""Fields of the privacy audit."""

from gbvvc_jax.fields.rules import Field

FIELDS: dict[str, Field] = {}
