"""The paper's figures, with the subject as the unit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def vote(probabilities: NDArray[np.floating]) -> int:  # [one subject's rows, classes]
    """The class that most rows get. Among tied classes, the mean probability decides."""
    votes = np.bincount(probabilities.argmax(1), minlength=probabilities.shape[1])
    return int(np.where(votes == votes.max(), probabilities.mean(0, np.float64), -1).argmax())


def subject_figures(probabilities: NDArray[np.floating], truth: int, positive: int) -> dict[str, float]:
    return {
        "acc": float((probabilities.argmax(1) == truth).mean()),
        "vote": int(vote(probabilities) == truth),
        "score": float(probabilities[:, positive].mean(dtype=np.float64)),
    }


def auc(scores: ArrayLike, is_positive: ArrayLike) -> float | None:
    """The chance that a positive subject outscores another; ties count half. None without both kinds."""
    scores, is_positive = np.asarray(scores), np.asarray(is_positive, bool)
    positives, others = scores[is_positive], np.sort(scores[~is_positive])
    if not len(positives) or not len(others):
        return None
    beaten = np.searchsorted(others, positives, "left") + np.searchsorted(others, positives, "right")
    return float(beaten.mean() / 2 / len(others))


def summarize(columns: Mapping[str, ArrayLike], is_positive: ArrayLike) -> dict[str, Any]:
    """Means over the scored subjects, from the columns of `subjects.csv`. What is absent is None."""

    def mean(name: str) -> float | None:
        values = np.asarray(columns.get(name, []), float)
        return float(np.nanmean(values)) if np.isfinite(values).any() else None

    def condition(model: str) -> dict[str, float | None]:
        scores, offsets = columns.get(f"{model}_score"), columns.get(f"{model}_offset", 0.0)
        return {
            "frame_accuracy": mean(f"{model}_acc"),
            "subject_accuracy": mean(f"{model}_vote"),
            "auc": None if scores is None else auc(np.subtract(scores, offsets), is_positive),
        }

    speaker = {
        m: {"accuracy": mean(f"{m}_acc"), "strong_accuracy": mean(f"{m}_strong")} for m in ("ism", "usm")
    }
    return {
        "condition": {model: condition(model) for model in ("icm", "dam")},
        "speaker": {"icm": {"strong_accuracy": mean("icm_strong")}, **speaker},
    }
