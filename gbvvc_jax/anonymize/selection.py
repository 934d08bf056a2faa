"""Choosing a recording's target voice from a pool of voices."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from types import ModuleType
from typing import NamedTuple

import numpy as np

from gbvvc_jax.privacy.backends import cosine
from gbvvc_jax.support.numbers import Floats

FARTHEST, LARGEST_CLUSTERS = 200, 10


def clustering() -> ModuleType:
    """Import and return `sklearn.cluster`. That takes half a second, and the defaults do not need it."""
    from sklearn import cluster

    return cluster


class Target(NamedTuple):
    """The voice that one recording is converted to."""

    name: str  # the assessment groups clips by it
    vector: tuple[float, ...]  # a `voice_vector`, or the McAdams coefficient alone


class Pool:
    """The available target voices: their `names`, and their `vectors` [voices, width]."""

    def __init__(self, names: Sequence[str], vectors: Floats) -> None:
        self.names, self.vectors = names, vectors

    def choose(self, strategy: str, source: Callable[[], Floats], random: np.random.Generator) -> Target:
        """Choose the target voice of one recording.

        Args:
            strategy: The setting `anonymize.selection`.
            source: Computes the vector of the recording's own voice. Only `farthest` and `dense` call it,
                so only their choice can reveal the speaker.
            random: The source of this recording's random choices.

        Returns:
            One of the voices, the mean of several, or a random vector within their range.
        """
        if strategy == "random_vector":
            return Target("random vector", tuple(random.uniform(self.vectors.min(0), self.vectors.max(0))))
        if strategy in ("constant", "random_speaker"):
            return self._blend([0 if strategy == "constant" else int(random.integers(len(self.names)))])
        likeness = cosine(self._standard(source()[None]), self._standard(self.vectors))[0]
        if strategy == "farthest":
            members = np.argsort(likeness)[: min(FARTHEST, len(likeness) // 2)]
        else:
            others = [cluster for cluster in self._clusters if likeness.argmax() not in cluster]
            members = others[random.integers(min(LARGEST_CLUSTERS, len(others)))]
        return self._blend(random.choice(members, (len(members) + 1) // 2, replace=False).tolist())

    def _blend(self, members: list[int]) -> Target:
        name = self.names[members[0]] if len(members) == 1 else "blend"
        return Target(name, tuple(self.vectors[sorted(members)].mean(0)))

    def _standard(self, vectors: Floats) -> Floats:
        return (vectors - self.vectors.mean(0)) / (self.vectors.std(0) + 1e-9)

    @cached_property
    def _clusters(self) -> list[np.ndarray]:
        """The clusters of voices, largest first. If there are fewer than two, each voice is its own."""
        standard = self._standard(self.vectors)
        with warnings.catch_warnings(action="ignore"):
            likeness = cosine(standard, standard)
            labels = clustering().affinity_propagation(likeness, damping=0.9, random_state=0)[1]
        if len(set(labels)) < 2:
            labels = np.arange(len(labels))
        return sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len, reverse=True)
