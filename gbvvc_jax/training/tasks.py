"""What the heads on the encoder learn: the outcome that is predicted, and the nuisance that is unlearned.

Every method is traced by JAX, and takes the same three arguments:
    run: The run that is being trained, with the labels as that run sees them.
    outputs: The head's outputs [rows, width].
    subjects: Each row's subject, int [rows].
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from jax import Array

from gbvvc_jax.training.partition import Run


@dataclass(frozen=True)
class Task(ABC):
    """What one head learns. `width` is the number of its outputs."""

    width: int

    @abstractmethod
    def loss(self, run: Run, outputs: Array, subjects: Array) -> Array:
        """Return each row's loss [rows]."""

    @abstractmethod
    def is_right(self, run: Run, outputs: Array, subjects: Array) -> Array:
        """Return which rows the head gets right, bool [rows]."""


class Outcome(Task):
    """What the detectors predict of held-out subjects."""

    @abstractmethod
    def prediction(self, outputs: Array) -> Array:
        """Return what is recorded of held-out rows, [rows, width]."""


class Nuisance(Task):
    """What the encoder unlearns, and what the probes then try to find again."""

    @abstractmethod
    def groups(self, run: Run, subjects: Array) -> Array:
        """Return each row's group for the linear probe, int [rows], below `width`."""

    @abstractmethod
    def adversary_loss(self, run: Run, outputs: Array, subjects: Array) -> Array:
        """Return what the encoder learns to raise, [rows]."""
