"""How rows were made from audio, as stores and models record it."""

from collections.abc import Mapping
from typing import Any

from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.data import FeatureSettings
from gbvvc_jax.fields.rules import parts
from gbvvc_jax.support.kinds import kind_names

# Raise it with any change to the rows that given audio yields: stores and models then detect the mismatch.
REVISION = 1
MODELS = ("wav2vec2", "whisper")  # settings that say only where a model lies. Its digest says which it is
DIGEST = "_digest"
_USUAL = vars(FeatureSettings())


def feature_settings(features: FeatureSettings, of_sets: Mapping[str, str]) -> dict[str, Any]:
    """Return the `features` settings as stores and models record them, with what their sets record.

    Later settings are left out at their defaults, so that the record equals one from commit 55936fb.
    """
    later = {
        name: x for name in ("drop_digital_silence", "rows") if (x := vars(features)[name]) != _USUAL[name]
    }
    first = {"revision": REVISION, "set": ",".join(features.sets), "drop_silence": features.drop_silence}
    return {**first, **later, **of_sets}


def differences(recorded: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Say how the rows of one record are made, wherever that is unlike those of an `other`."""
    ours, theirs = ({**_USUAL, **each} for each in (recorded, other))
    changed = [name for name in ours | theirs if name not in MODELS and ours.get(name) != theirs.get(name)]
    if "set" in changed:  # their layers and weights then differ as a matter of course
        changed = [name for name in changed if not name.startswith(MODELS)]
    return [
        f"other weights of {name.removesuffix(DIGEST)}"
        if name.endswith(DIGEST)
        else f"features.{name}={ours.get(name)}"
        for name in changed
    ]


def check_same_features(needed: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse rows that are made as `given` says, for a model that was trained on rows made as `needed`."""
    # Rows that exist already keep their digital silence, or stay without it.
    if changed := differences(
        {**needed, "drop_digital_silence": None}, {**given, "drop_digital_silence": None}
    ):
        raise InputError(f"the model needs features made with {' and '.join(changed)}")


def settings_to_repeat(recorded: Mapping[str, Any], asked: FeatureSettings) -> FeatureSettings:
    """Return the settings with which `extract` repeats what a corpus or a model has `recorded`.

    Only where a pretrained model lies is taken from the settings that were `asked` for, if they say so.
    """
    entries = {name: x for name, x in recorded.items() if name != "revision" and not name.endswith(DIGEST)}
    is_known = entries.keys() <= _USUAL.keys() and {*parts(recorded["set"])} <= {*kind_names("features.sets")}
    if recorded.get("revision") != REVISION or not is_known:
        raise InputError(
            "these features were defined by another release of gbvvc-jax: use it, or train again"
        )
    moved = {name: x for name in MODELS if name in entries and (x := vars(asked)[name]) != _USUAL[name]}
    return FeatureSettings(**entries | moved)
