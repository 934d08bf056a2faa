"""The paper's nuisance: who is speaking."""

from dataclasses import dataclass

from jax import Array

from gbvvc_jax.model.losses import cross_entropy, entropy_bits, mask_absent
from gbvvc_jax.training.partition import Run
from gbvvc_jax.training.tasks import Nuisance


@dataclass(frozen=True)
class Speaker(Nuisance):
    """The head has a logit for each subject, and only those who train a run count in it."""

    adversary: str  # the setting `dam.adversary`

    def loss(self, run: Run, outputs: Array, subjects: Array) -> Array:
        """Return the cross-entropy among the run's training speakers."""
        return cross_entropy(mask_absent(outputs, run.known), subjects)

    def is_right(self, run: Run, outputs: Array, subjects: Array) -> Array:
        """Tell whether the likeliest training speaker is the row's own."""
        return mask_absent(outputs, run.known).argmax(1) == subjects

    def groups(self, run: Run, subjects: Array) -> Array:
        """Make each subject a group."""
        return subjects

    def adversary_loss(self, run: Run, outputs: Array, subjects: Array) -> Array:
        """Return the head's entropy, among all or among its class's speakers, or its cross-entropy."""
        candidates = run.known[None]
        if self.adversary == "class_entropy":
            candidates &= run.label[subjects][:, None] == run.label[None]
        logits = mask_absent(outputs, candidates)
        return cross_entropy(logits, subjects) if self.adversary == "cross_entropy" else entropy_bits(logits)
