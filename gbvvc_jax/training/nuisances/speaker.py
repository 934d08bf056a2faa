"""The paper's nuisance: who is speaking."""

from dataclasses import dataclass

from jax import Array

from gbvvc_jax.model.losses import among, cross_entropy, entropy_bits
from gbvvc_jax.training.partition import Run
from gbvvc_jax.training.tasks import Nuisance


@dataclass(frozen=True)
class Speaker(Nuisance):
    """The head has a logit for each subject, and only those who train a run count in it."""

    adversary: str  # the setting `dam.adversary`

    def loss(self, run: Run, outputs: Array, subjects: Array) -> Array:
        return cross_entropy(among(outputs, run.known), subjects)

    def is_right(self, run: Run, outputs: Array, subjects: Array) -> Array:
        return among(outputs, run.known).argmax(1) == subjects

    def groups(self, run: Run, subjects: Array) -> Array:
        return subjects

    def adversary_loss(self, run: Run, outputs: Array, subjects: Array) -> Array:
        candidates = run.known[None]
        if self.adversary == "class_entropy":
            candidates &= run.label[subjects][:, None] == run.label[None]
        logits = among(outputs, candidates)
        return cross_entropy(logits, subjects) if self.adversary == "cross_entropy" else entropy_bits(logits)
