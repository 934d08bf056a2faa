"""From every attacker's scores on one kind of trial to the figures of the strongest attacker.

EER is the equal error rate, and Cllr the log-likelihood-ratio cost. `metrics.py` defines both.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gbvvc_jax.evaluation.types import Estimate
from gbvvc_jax.privacy import metrics
from gbvvc_jax.privacy.intervals import Interval, intervals, mean_interval
from gbvvc_jax.privacy.metrics import FEWEST_MATED, METRICS, Ints, Tally, tally
from gbvvc_jax.privacy.trials import Block
from gbvvc_jax.privacy.types import AttackerFigures, Histogram, SpeakerRisk, TrialFigures
from gbvvc_jax.support.numbers import Floats

# An attacker wants errors low, and the rest high. Cllr is left out: it measures the scores' calibration.
STRONGEST = {"eer": min, "rocch_eer": min, "min_cllr": min, "d_sys": max, "top_1": max, "top_5": max}
TOP = {"top_1": 1, "top_5": 5}
LINKABLE_EER = 0.25  # a speaker at or below it is called linkable
RESAMPLES = 500
HISTOGRAM_BINS = 40

PerSpeaker = dict[int, SpeakerRisk]


def summarize(blocks: Sequence[Block], against_speakers: bool) -> tuple[TrialFigures | None, PerSpeaker]:
    """Compute the figures of one kind of trial, each for the attacker who does best on it.

    Args:
        blocks: Every attacker's scores on the trials.
        against_speakers: Whether an enrolment is a whole speaker, and not a single row or recording.
            Only then are there top-k accuracies, and figures for each speaker.

    Returns:
        The figures, or None if there are too few trials, and each speaker's own by speaker number.
    """
    enrolled = np.concatenate([np.repeat(block.enrolled, len(block.tested)) for block in blocks])
    tested = np.concatenate([np.tile(block.tested, len(block.enrolled)) for block in blocks])
    mated = enrolled == tested
    if mated.sum() < FEWEST_MATED:
        return None, {}
    test_speaker = np.concatenate([block.tested for block in blocks])
    tallies, hits, attackers = {}, {}, {}
    for name in blocks[0].scores:
        tallies[name] = _pooled(blocks, name, mated)
        hits[name] = {top: _hits(blocks, name, k) for top, k in TOP.items() if against_speakers}
        attackers[name] = {
            **{metric: float(METRICS[metric](tallies[name][0])) for metric in STRONGEST if metric in METRICS},
            **{top: float(each.mean()) for top, each in hits[name].items()},
        }
        attackers[name]["eer"] = min(attackers[name]["eer"], 0.5)
    best = {
        metric: STRONGEST[metric]((own[metric], name) for name, own in attackers.items())[1]
        for metric in attackers["cosine"]
    }

    spans = {top: mean_interval(hits[best[top]][top], test_speaker, RESAMPLES) for top in TOP if top in best}
    numbers = np.unique(test_speaker)
    pairs = np.searchsorted(numbers, enrolled), np.searchsorted(numbers, tested)
    for name, (trials, level) in tallies.items():
        if won := [metric for metric in METRICS if best.get(metric) == name]:
            spans |= intervals(trials, won, (level, *pairs), RESAMPLES)
    estimates = {
        metric: estimate(attackers[name][metric], spans[metric], 0.5 if metric.endswith("eer") else 1)
        for metric, name in best.items()
    }
    candidates = np.concatenate([np.full(len(block.tested), len(block.enrolled)) for block in blocks])
    figures = TrialFigures(
        **estimates,
        strongest=best,
        attackers={name: AttackerFigures(**own) for name, own in attackers.items()},
        mated=int(mated.sum()),
        non_mated=int((~mated).sum()),
        histogram=_histogram(blocks, best["eer"], mated),
        chance={
            top: float(np.minimum(k / candidates, 1).mean()) for top, k in TOP.items() if against_speakers
        },
    )
    if not against_speakers:
        return figures, {}
    tests = np.bincount(test_speaker)
    identified = np.max([np.bincount(test_speaker, each["top_1"]) for each in hits.values()], axis=0)
    return figures, {
        speaker: SpeakerRisk(
            int(tests[speaker]), eer, linkability, float(identified[speaker] / tests[speaker])
        )
        for speaker, (eer, linkability) in _per_speaker(list(tallies.values()), enrolled, mated).items()
    }


def estimate(value: float, interval: Interval, most: float = 1) -> Estimate:
    """Return `value` and its `interval` as an `Estimate`. The interval is cut off at `most`."""
    assert interval, "two speakers give an interval, and one gives no trials"
    return Estimate(value, min(interval[0], most), min(interval[1], most))


def _mated(block: Block) -> Any:
    return (block.enrolled[:, None] == block.tested).ravel()


def _pooled(blocks: Sequence[Block], attacker: str, mated: Any) -> tuple[Tally, Ints]:
    """Put all blocks' trials on one scale, mirrored if the attacker is wrong more often than right.

    Raw scores of different encoders and groups would blur each other. Ranks align their EER thresholds.
    """
    each = (tally(block.scores[attacker].ravel(), _mated(block)) for block in blocks)
    ranks = np.concatenate([trials.ranks[level] for trials, level in each]).round(12)
    pooled = tally(ranks, mated)
    return pooled if metrics.eer(pooled[0]) <= 0.5 else tally(-ranks, mated)


def _hits(blocks: Sequence[Block], attacker: str, k: int) -> Floats:
    tests = (np.tile(np.arange(len(block.tested)), len(block.enrolled)) for block in blocks)
    return np.concatenate(
        [
            metrics.top_k(block.scores[attacker].ravel(), _mated(block), test, k)
            for block, test in zip(blocks, tests, strict=True)
        ]
    )


def _per_speaker(
    tallies: Sequence[tuple[Tally, Ints]], enrolled: Ints, mated: Any
) -> dict[int, tuple[float, float]]:
    """Return each speaker's EER as an enrolment and their mated trials' linkability, both at their worst.

    The worst is taken over the attackers.
    """
    order = np.argsort(enrolled, kind="stable")
    speakers, starts = np.unique(enrolled[order], return_index=True)
    local = [
        metrics.local_linkability(*trials.binned)[np.unique(trials.bins, return_inverse=True)[1]][level]
        for trials, level in tallies
    ]
    own = {}
    for speaker, rows in zip(speakers.tolist(), np.split(order, starts[1:]), strict=True):
        rates = [float(metrics.eer(tally(level[rows], mated[rows])[0])) for _, level in tallies]
        linkability = max(float(each[rows[mated[rows]]].mean()) for each in local)
        own[speaker] = min(*rates, 1 - max(rates)), linkability
    return own


def _histogram(blocks: Sequence[Block], attacker: str, mated: Any) -> Histogram:
    """Bin the scores, in deviations from their block's median. The outer bins take the tails."""

    def standardized(own: Floats) -> Floats:
        low, middle, high = np.percentile(own, [16, 50, 84])  # one wild row must not set the scale
        return (own - middle) / ((high - low) / 2 or own.std() or 1)

    scores = np.concatenate([standardized(block.scores[attacker].ravel()) for block in blocks])
    ends = [np.percentile(scores[kind], [2, 99]) for kind in (mated, ~mated)]
    low, high = np.min(ends), np.max(ends)
    edges = np.histogram_bin_edges([low, high], HISTOGRAM_BINS)
    counts = (np.histogram(scores[kind].clip(low, high), edges)[0] for kind in (mated, ~mated))
    shares = (count / count.sum() for count in counts)
    return Histogram(*(tuple(values.round(5).tolist()) for values in (edges, *shares)))
