"""The adversarial detector as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from gbvvc_jax.config import RECOMMENDED, load_settings
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.support import runtime
from gbvvc_jax.training.predictions import best_candidate
from gbvvc_jax.training.record import trained_run
from gbvvc_jax.training.runs import MAIN, RunTable
from gbvvc_jax.training.split import check_set_aside
from gbvvc_jax.training.trainer import Trainer


class AdversarialClassifier(ClassifierMixin, BaseEstimator):
    """Detect a condition while an adversary makes the encoder forget the speakers.

    It trains on all the rows that it is given. Cross-validate it with a splitter that keeps subjects apart,
    such as `StratifiedGroupKFold`.

    Args:
        config: A packaged config's name or a config file.
        changes: Settings by dotted name, such as `{"train.epochs": 10}`.
    """

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def __init__(self, config: str = RECOMMENDED, changes: Mapping[str, Any] | None = None):
        self.config = config
        self.changes = changes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train the detector.

        Args:
            X: Features [rows, features]. NaN is a missing cell.
            y: Each row's class.
            groups: Each row's subject, whom the encoder learns to forget. It must be given.

        Returns:
            This classifier.
        """
        if groups is None:
            raise InputError(
                "fit needs groups, each row's subject. In cross_val_score, add params={'groups': groups}; "
                "for a Pipeline, params={'<step>__groups': groups}"
            )
        settings = load_settings(self.config, {**(self.changes or {}), "split.kind": "", "split.folds": 0})
        features, labels = validate_data(self, X, y, dtype=np.float32, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        check_consistent_length(features, groups)
        self.classes_ = np.unique(labels)
        corpus = _corpus(features, labels.astype(str), column_or_1d(groups).astype(str))
        runtime.start(settings.runtime.cpu_devices)
        check_set_aside(corpus.subjects, settings.recipe)
        table = RunTable(corpus, settings.recipe, settings.data.positive)
        numbers, protocol = table.candidates(MAIN, table.final), table.protocol.headline_only()
        with Trainer(table, protocol.phases, len(numbers), settings.runtime.width) as trainer:
            runs = [
                trained_run(table, protocol, table[n], state) for n, state in trainer.train(numbers).items()
            ]
        model = runs[best_candidate([run.record for run in runs])].models.get(protocol.headline.key)
        if model is None:
            raise InputError("training diverged: try a lower optimizer.rate")
        self.model_ = model
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float32]:
        """Return the probabilities [rows, classes_] of the rows `X`."""
        check_is_fitted(self, "model_")
        features = validate_data(self, X, dtype=np.float32, reset=False, ensure_all_finite="allow-nan")
        probabilities = self.model_.probabilities(features)
        return probabilities[:, [self.model_.classes.index(label) for label in self.classes_.astype(str)]]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the likeliest class of each of the rows `X`."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]


def _corpus(features: NDArray[np.float32], labels: NDArray[np.str_], groups: NDArray[np.str_]) -> Corpus:
    """Every column is a feature. Each subject has one recording, so that none of their rows is kept back."""
    ids, first, number = np.unique(groups, return_index=True, return_inverse=True)
    refuse([f"subject {name} has two labels" for name in np.unique(groups[labels != labels[first][number]])])
    if len(set(labels)) < 2:
        raise InputError("training needs two classes, but y has one class")
    order = np.argsort(number, kind="stable")
    subject = number[order].astype(np.int32)
    return Corpus(
        Subjects(tuple(ids.tolist()), tuple(labels[first].tolist())),
        feature_names=tuple(f"x{number}" for number in range(features.shape[1])),
        features=features[order],
        subject=subject,
        recording=subject,
        second=(np.arange(len(subject)) - np.searchsorted(subject, subject)).astype(np.int32),
        recording_names=("",) * len(ids),
    )
