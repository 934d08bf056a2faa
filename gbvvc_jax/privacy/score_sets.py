"""All that can be said of somebody else's scores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gbvvc_jax.errors import InputError
from gbvvc_jax.privacy.figures import TOP
from gbvvc_jax.privacy.intervals import intervals, mean_interval
from gbvvc_jax.privacy.metrics import FEWEST_MATED, METRICS, Ints, measure, tally, top_k

FEWEST_TO_RESAMPLE = 4  # speakers


def score_figures(
    scores: ArrayLike, mated: ArrayLike, enrolment: ArrayLike | None = None, test: ArrayLike | None = None
) -> dict[str, Any]:
    """The metrics with 95% intervals. With each trial's two IDs these resample speakers, and top-k joins.

    Too few mated trials get no intervals: resampling them would promise a precision that they lack.
    """
    trials, level = tally(scores, mated)
    is_mated = np.asarray(mated) == 1
    figures: dict[str, Any] = {name: measure(trials, name) for name in METRICS}
    top: dict[str, float] = {}
    by_speaker, spans = None, {}
    if enrolment is not None and test is not None:
        if np.shape(enrolment) != is_mated.shape or np.shape(test) != is_mated.shape:
            raise InputError("give one enrolment ID and one test ID for each trial")
        models, tests = _numbers(enrolment), _numbers(test)
        enrolled, tested = _speakers(models, tests, is_mated)
        if np.array_equal(enrolled == tested, is_mated) and len(set(enrolled)) >= FEWEST_TO_RESAMPLE:
            by_speaker = level, enrolled, tested
        # Identification needs tests that have one true speaker among their trials.
        closed = (np.bincount(tests, is_mated) == 1)[tests] & (np.bincount(tests) > 1)[tests]
        if closed.any():
            _, first, number, rivals = np.unique(tests[closed], True, True, True)
            for name, k in TOP.items():
                hits = top_k(np.asarray(scores, float)[closed], is_mated[closed], number, k)
                top |= {name: float(hits.mean()), f"{name}_chance": float(np.minimum(k / rivals, 1).mean())}
                spans[name] = mean_interval(hits, tested[closed][first] if by_speaker else first)
    counts = {"mated": int(is_mated.sum()), "non_mated": int((~is_mated).sum())}
    if min(counts.values()) < FEWEST_MATED:
        return figures | top | counts | {"resampled": None, "intervals": None}
    spans = intervals(trials, METRICS, by_speaker, 1000 if by_speaker else 10_000) | spans
    return figures | top | counts | {"resampled": "speakers" if by_speaker else "trials", "intervals": spans}


def _numbers(ids: Any) -> Ints:
    seen: dict[Any, int] = {}
    return np.array([seen.setdefault(name, len(seen)) for name in np.asarray(ids).tolist()])


def _speakers(models: Ints, tests: Ints, mated: Any) -> tuple[Ints, Ints]:
    """IDs that mated trials connect are one speaker's, so no list of speakers is needed."""
    tests = tests + models.max() + 1
    links = sparse.coo_array((np.ones(mated.sum()), (models[mated], tests[mated])), (tests.max() + 1,) * 2)
    speaker = connected_components(links, directed=False)[1]
    return speaker[models], speaker[tests]
