"""The interface of a feature set. To add one, put a file that defines `FEATURE_SET` into `sets/`.

`FEATURE_SET` is a `FeatureSet`, or a function that makes one from the `FeatureSettings`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.fields.data import FeatureSettings
from gbvvc_jax.support.kinds import import_kind


@dataclass(frozen=True)
class FeatureSet:
    """A way to turn audio into rows of numbers. Several threads call it at once.

    It needs `describe` or `rows`. Either can stand in for the other.

    Attributes:
        names: The name of each feature.
        rows: Takes one recording as blocks of mono samples at 16 kHz, z-scored over its subject's audio.
            Every block but the last is a whole number of seconds. Returns float32 [whole seconds, features].
        rows_of_each: Optional, and only for speed. Does the same for several recordings of one block each.
        describe: Takes clips of 0.1 to 10 s, as z-scored mono samples at 16 kHz. Returns float32
            [clips, features], with NaN for a value that a clip does not have. No clip may affect another.
        recorded: What stores and models must record of it, so that the same rows can be made again.
    """

    names: tuple[str, ...]
    rows: Callable[[Iterable[Samples]], Samples] | None = None
    rows_of_each: Callable[[Sequence[Samples]], list[Samples]] | None = None
    describe: Callable[[Sequence[Samples]], Samples] | None = None
    recorded: Mapping[str, str] = field(default_factory=dict)


def feature_set(name: str, settings: FeatureSettings | None = None) -> FeatureSet:
    """Return the feature set that `features.set` calls `name`, under these `settings` or the defaults."""
    found = import_kind("features.sets", name).FEATURE_SET
    return found if isinstance(found, FeatureSet) else found(settings or FeatureSettings())
