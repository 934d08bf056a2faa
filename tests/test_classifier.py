import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from small import SMALL

from gbvvc_jax import AdversarialClassifier

# As text, 10 sorts before 2.
GROUPS = np.arange(160) % 16
LABELS = np.where(GROUPS // 2 % 2, 2, 10)
FEATURES = np.random.default_rng(0).normal(size=(160, 4)) + 2 * (LABELS == 2)[:, None]
# Here the class is all that tells speakers apart, so a strong adversary would erase it.
CLASSIFIER = AdversarialClassifier("final", {**SMALL, "train.epochs": 10, "dam.weight": 0.9, "dam.batch": 16})


def test_in_a_pipeline_under_cross_validation():
    pipeline = Pipeline([("scale", StandardScaler()), ("detect", CLASSIFIER)])
    folds = {"cv": GroupKFold(2), "groups": GROUPS, "params": {"detect__groups": GROUPS}}
    scores = cross_val_score(pipeline, FEATURES, LABELS, **folds, error_score="raise")
    assert scores.min() > 0.85


def test_rows_are_never_taken_for_subjects():
    with pytest.raises(ValueError, match="groups"):
        clone(CLASSIFIER).fit(FEATURES, LABELS)


def test_a_subject_has_one_label():
    with pytest.raises(ValueError, match="subject 0 has two labels"):
        clone(CLASSIFIER).fit(FEATURES, np.r_[2, LABELS[1:]], GROUPS)
