"""Which voice a recording gets, from a pool of voice vectors."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from types import ModuleType
from typing import NamedTuple

import numpy as np

from gbvvc_jax.privacy.backends import cosine
from gbvvc_jax.privacy.metrics import Floats

FARTHEST, LARGEST_CLUSTERS = 200, 10


def clustering() -> ModuleType:
    """Import `sklearn.cluster`. That takes half a second, and the default settings do not need it."""
    from sklearn import cluster

    return cluster


class Target(NamedTuple):
    name: str  # what the evaluation groups by
    vector: tuple[float, ...]


class Pool:
    def __init__(self, names: Sequence[str], vectors: Floats) -> None:
        self.names, self.vectors = names, vectors

    def choose(self, strategy: str, source: Callable[[], Floats], random: np.random.Generator) -> Target:
        """Only `farthest` and `dense` ask for the source's vector, and so only their choice can leak her."""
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
        """Largest first. Where the voices form no two clusters, each is its own."""
        standard = self._standard(self.vectors)
        with warnings.catch_warnings(action="ignore"):
            likeness = cosine(standard, standard)
            labels = clustering().affinity_propagation(likeness, damping=0.9, random_state=0)[1]
        if len(set(labels)) < 2:
            labels = np.arange(len(labels))
        return sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len, reverse=True)
