"""How rows were made from audio, as stores and models record it."""

from collections.abc import Mapping
from typing import Any

from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.data import FeatureSettings
from gbvvc_jax.support.kinds import kind_names

# Raise it with any change to the rows that given audio yields: stores and models then detect the mismatch.
REVISION = 1


def feature_settings(features: FeatureSettings) -> dict[str, Any]:
    """Return the `features` settings as stores and models record them.

    `drop_digital_silence` is left out when it is off, so that the record equals one from commit 55936fb.
    """
    digital = {"drop_digital_silence": True} if features.drop_digital_silence else {}
    return {"revision": REVISION, "set": features.set, "drop_silence": features.drop_silence, **digital}


def settings_to_repeat(recorded: Mapping[str, Any]) -> FeatureSettings:
    """Return the settings with which `extract` repeats what a corpus or a model has `recorded`."""
    if recorded.get("revision") != REVISION or recorded["set"] not in kind_names("features.sets"):
        raise InputError(
            "these features were defined by another release of gbvvc-jax: use it, or train again"
        )
    return FeatureSettings(**{name: value for name, value in recorded.items() if name != "revision"})
