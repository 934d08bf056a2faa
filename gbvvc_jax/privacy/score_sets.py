"""Verification metrics, with their intervals, for scores from the user's own speaker verifier."""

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
    """Measure how well a speaker verifier's scores tell speakers apart, as `gbvvc score` does.

    A trial compares an enrolment with a test. It is mated if both are of the same speaker.

    Args:
        scores: One finite score for each trial. Higher means more alike.
        mated: For each trial, 1 or True if it is mated, or else 0 or False. Both must occur.
        enrolment: Each trial's enrolment ID, such as a speaker's name. It is used only with `test`.
        test: Each trial's test ID, such as a file's name. With both IDs there are top-k accuracies, and
            the intervals resample speakers, who are found by following the mated trials. That needs four
            speakers or more. Otherwise trials are resampled, which makes the intervals too narrow.

    Returns:
        A dictionary with these keys. Rates are fractions, and docs/privacy.md says more about each metric.

        - `eer`, `rocch_eer`: the equal error rate, and the same on the ROC curve's convex hull. Guessing
          gives 0.5, and certainty 0.
        - `cllr`, `min_cllr`: the cost in bits of reading the scores as log-likelihood ratios, as they are
          and after the best calibration.
        - `d_sys`, `d_sys_challenge`: linkability from 0 to 1, and the VoicePrivacy challenge's version of
          it. They are None with fewer than 20 mated trials.
        - `top_1`, `top_5`, `top_1_chance`, `top_5_chance`: how often a test's speaker is among its best one
          or five trials, and how often by guessing. They need the IDs, and count only tests that have one
          mated trial among several.
        - `mated`, `non_mated`: the numbers of trials.
        - `intervals`: each metric's 95% bootstrap interval, as `[low, high]`. It is None with fewer than 20
          trials of either kind, since resampling so few would promise a precision that they lack.
        - `resampled`: "speakers" or "trials", or None if there are no intervals.

    Raises:
        InputError: If the lengths differ, a score is not finite, or one kind of trial is missing.
    """
    trials, level = tally(scores, mated)
    is_mated = np.asarray(mated) == 1
    figures: dict[str, Any] = {name: measure(trials, name) for name in METRICS}
    top: dict[str, float] = {}
    by_speaker, spans = None, {}
    if enrolment is not None or test is not None:
        if any(ids is None or np.shape(ids) != is_mated.shape for ids in (enrolment, test)):
            raise InputError("give one enrolment ID and one test ID for each trial")
        models, tests = _numbers(enrolment), _numbers(test)
        enrolled, tested = _speakers(models, tests, is_mated)
        if np.array_equal(enrolled == tested, is_mated) and len(set(enrolled)) >= FEWEST_TO_RESAMPLE:
            by_speaker = level, enrolled, tested
        # Identification needs tests that have one true speaker among their trials.
        closed = (np.bincount(tests, is_mated) == 1)[tests] & (np.bincount(tests) > 1)[tests]
        if closed.any():
            _, first, number, candidates = np.unique(tests[closed], True, True, True)
            for name, k in TOP.items():
                hits = top_k(np.asarray(scores, float)[closed], is_mated[closed], number, k)
                top |= {
                    name: float(hits.mean()),
                    f"{name}_chance": float(np.minimum(k / candidates, 1).mean()),
                }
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
    """Number each trial's enrolled and tested speaker. IDs that mated trials connect are one speaker's."""
    tests = tests + models.max() + 1
    links = sparse.coo_array((np.ones(mated.sum()), (models[mated], tests[mated])), (tests.max() + 1,) * 2)
    speaker = connected_components(links, directed=False)[1]
    return speaker[models], speaker[tests]
