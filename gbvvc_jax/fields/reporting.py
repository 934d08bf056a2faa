"""Fields of statistics and the report."""

from gbvvc_jax.fields.rules import Field

FIELDS: dict[str, Field] = {}
