"""The adversarial detector as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from gbvvc_jax import runtime
from gbvvc_jax.config import RECOMMENDED, load_config
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.training.outcome import choose, conclude
from gbvvc_jax.training.phases import detector_protocol
from gbvvc_jax.training.runs import RunTable, Variant
from gbvvc_jax.training.splits import check_splits
from gbvvc_jax.training.trainer import Trainer


class AdversarialClassifier(ClassifierMixin, BaseEstimator):
    """DAM, and the phases that it builds on, on all the rows given.

    `config` and `changes` are those of `load_config`.

    Cross-validate it with a splitter that keeps subjects apart, such as `StratifiedGroupKFold`.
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
        """`groups` names each row's subject, whom the encoder learns to forget."""
        if groups is None:
            raise InputError(
                "fit needs groups, each row's subject. In cross_val_score, add params={'groups': groups}; "
                "for a Pipeline, params={'<step>__groups': groups}"
            )
        config = load_config(self.config, {**(self.changes or {}), "split.folds": 0})
        features, labels = validate_data(self, X, y, dtype=np.float32, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        check_consistent_length(features, groups)
        self.classes_ = np.unique(labels)
        corpus = _corpus(features, labels.astype(str), column_or_1d(groups).astype(str))
        runtime.start(config.runtime)
        check_splits(config, corpus.subjects)
        table = RunTable(corpus, config)
        numbers = table.candidates(Variant(), table.final)
        with Trainer(table, detector_protocol(config), len(numbers)) as trainer:
            outcomes = [conclude(table, table[n], finished) for n, finished in trainer.train(numbers).items()]
        model = outcomes[choose([each.record for each in outcomes])].models.get("dam")
        if model is None:
            raise InputError("training diverged: try a lower optimizer.rate")
        self.model_ = model
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float32]:  # [rows, classes_]
        check_is_fitted(self, "model_")
        features = validate_data(self, X, dtype=np.float32, reset=False, ensure_all_finite="allow-nan")
        probabilities = self.model_.probabilities(features)
        return probabilities[:, [self.model_.classes.index(label) for label in self.classes_.astype(str)]]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]


def _corpus(features: NDArray[np.float32], labels: NDArray[np.str_], groups: NDArray[np.str_]) -> Corpus:
    """Every column is a feature. Each subject has one recording, so that none of her rows is kept back."""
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
