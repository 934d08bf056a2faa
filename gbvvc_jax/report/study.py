"""All that the sections of a run's report draw on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.evaluation.scores import HeldOut, score_subjects
from gbvvc_jax.evaluation.types import Evaluation
from gbvvc_jax.privacy.encoders import Embedder
from gbvvc_jax.report.aliases import aliases
from gbvvc_jax.storage.results import RunResults
from gbvvc_jax.training.predictions import Predictions


@dataclass(frozen=True)
class Study:
    """A finished run, as its report sees it.

    Attributes:
        predictions: The main cross-validation.
        results: Its figures.
        public: Whether the page may be passed on. It must then name no subject and no file.
        config: The run's settings by dotted name.
        versions: Those of the packages that it was trained with.
        model_of: Gives a fold's model from the fold's number and the model's key, or raises
            `FileNotFoundError`.
    """

    predictions: Predictions
    results: RunResults
    public: bool
    config: Mapping[str, Any]
    versions: Mapping[str, str]
    model_of: Callable[[int, str], Embedder]

    @property
    def corpus(self) -> Corpus:
        """The run's rows and subjects."""
        return self.predictions.corpus

    @property
    def evaluation(self) -> Evaluation:
        """The figures on the condition."""
        return self.results.evaluation

    @cached_property
    def aliases(self) -> list[str]:
        """Each subject's alias."""
        return aliases(self.corpus)

    @cached_property
    def names(self) -> NDArray[np.str_]:
        """What the page calls each subject."""
        return np.array(self.aliases if self.public else self.corpus.subjects.ids)

    @cached_property
    def held_out(self) -> HeldOut:
        """The scored subjects in the order of their `names`, since that of their IDs would give them away."""
        scored = score_subjects(self.predictions)
        return scored.among(np.argsort(self.names[scored.subject]))

    @property
    def notes(self) -> list[str]:
        """What reading the corpus dropped or assumed."""
        return [note.public if self.public else note.text for note in self.corpus.notes]
