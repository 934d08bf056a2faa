"""Fields of `gbvvc anonymize`."""

from gbvvc_jax.fields.rules import Field

FIELDS: dict[str, Field] = {}
