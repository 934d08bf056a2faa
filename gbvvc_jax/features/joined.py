"""The feature sets that `features.set` names, side by side, for rows of either kind."""

from collections.abc import Iterable, Sequence

import numpy as np

from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.features.feature_set import FeatureSet, feature_set
from gbvvc_jax.features.windows import z_scored
from gbvvc_jax.fields.data import FeatureSettings


class JoinedSets:
    """The sets that `settings` name. Their pretrained models are loaded, and downloaded if need be.

    Attributes:
        names: The names of all their features.
        recorded: What stores and models must record of them.
    """

    def __init__(self, settings: FeatureSettings):
        self._sets = [feature_set(name, settings) for name in settings.sets]
        self.names = tuple(name for each in self._sets for name in each.names)
        self.recorded = {name: value for each in self._sets for name, value in each.recorded.items()}

    def of_clips(self, clips: Sequence[Samples]) -> Samples:
        """Return a row for each z-scored clip, [clips, features]."""
        return np.hstack([_of_clips(each, clips) for each in self._sets], dtype=np.float32)

    def of_seconds(self, recordings: Sequence[Iterable[Samples]]) -> list[Samples]:
        """Return [whole seconds, features] for each recording's blocks. Several must have one block each."""
        if len(self._sets) == 1:
            return _of_seconds(self._sets[0], recordings)
        held = [list(blocks) for blocks in recordings]
        return [np.hstack(own) for own in zip(*(_of_seconds(each, held) for each in self._sets), strict=True)]


def _of_seconds(features: FeatureSet, recordings: Sequence[Iterable[Samples]]) -> list[Samples]:
    if features.rows_of_each and len(recordings) > 1:
        return features.rows_of_each([block for blocks in recordings for block in blocks])
    if features.rows:
        return [features.rows(blocks) for blocks in recordings]

    def of_block(block: Samples) -> Samples:
        seconds = block[: len(block) // RATE * RATE].reshape(-1, RATE)
        return _of_clips(features, [*map(z_scored, seconds)])

    return [np.concatenate([*map(of_block, blocks)]) for blocks in recordings]


def _of_clips(features: FeatureSet, clips: Sequence[Samples]) -> Samples:
    if not clips:
        return np.empty((0, len(features.names)), np.float32)
    if features.describe:
        return features.describe(clips)
    return np.array([np.concatenate(_of_seconds(features, _covering(clip))).mean(0) for clip in clips])


def _covering(clip: Samples) -> list[list[Samples]]:
    """Return overlapping seconds that leave none of `clip` out. A clip under a second is repeated."""
    starts = np.linspace(0, max(len(clip) - RATE, 0), -(-len(clip) // RATE)).astype(int)
    return [[np.resize(clip[start : start + RATE], RATE)] for start in starts]
