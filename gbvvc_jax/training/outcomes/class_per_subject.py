"""The outcome of a case-control study: each subject belongs to one class."""

import jax
from jax import Array

from gbvvc_jax.model.losses import cross_entropy
from gbvvc_jax.training.partition import Run
from gbvvc_jax.training.tasks import Outcome


class ClassPerSubject(Outcome):
    """The head has a logit for each class, and predicts their probabilities."""

    def loss(self, run: Run, outputs: Array, subjects: Array) -> Array:
        """Return the cross-entropy with the subject's class."""
        return cross_entropy(outputs, run.label[subjects])

    def is_right(self, run: Run, outputs: Array, subjects: Array) -> Array:
        """Tell whether the likeliest class is the subject's."""
        return outputs.argmax(1) == run.label[subjects]

    def prediction(self, outputs: Array) -> Array:
        """Return the classes' probabilities."""
        return jax.nn.softmax(outputs)
