"""The interface of a feature set. To add one, put a file that defines `FEATURE_SET` into `sets/`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.support.kinds import import_kind


@dataclass(frozen=True)
class FeatureSet:
    """A way to turn each second of a recording into a row of numbers. Several threads call it at once.

    Attributes:
        names: The name of each feature.
        rows: Takes one recording as blocks of mono samples at 16 kHz, z-scored over its subject's audio.
            Every block but the last is a whole number of seconds. Returns float32 [whole seconds, features].
        rows_of_each: Optional, and only for speed. Does the same for several recordings of one block each.
    """

    names: tuple[str, ...]
    rows: Callable[[Iterable[Samples]], Samples]
    rows_of_each: Callable[[Sequence[Samples]], list[Samples]] | None = None


def feature_set(name: str) -> FeatureSet:
    """Return the feature set that `features.set` calls `name`."""
    found: FeatureSet = import_kind("features.sets", name).FEATURE_SET
    return found
