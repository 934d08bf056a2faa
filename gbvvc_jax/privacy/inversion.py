"""Inversion attacks, which map protected embeddings back to clear (unprotected) ones.

The attacker learns the map from speakers whose embeddings they hold in both forms, and applies it to others.
"""

from collections.abc import Callable, Iterator

import numpy as np

from gbvvc_jax.errors import InputError
from gbvvc_jax.privacy.alignment import procrustes, wasserstein_procrustes
from gbvvc_jax.privacy.backends import cosine, front_ends, means_by, principal_axes, unit_length
from gbvvc_jax.privacy.figures import estimate, summarize
from gbvvc_jax.privacy.intervals import mean_interval
from gbvvc_jax.privacy.metrics import Ints
from gbvvc_jax.privacy.trials import Block, Embeddings, divide_speakers, halves, subsample
from gbvvc_jax.privacy.types import Inversion, InversionAttack, NotMeasured
from gbvvc_jax.privacy.verification import number_labels
from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.support.threads import one_blas_thread

DIMENSIONS = 70
MOST_RECORDINGS = 1000  # of one group: as many for the attacker to learn from, and as many to test on

Spaces = tuple[Floats, Floats]  # clear and inverted embeddings [recordings, dimensions]


@one_blas_thread()
def audit_inversion(clear: Embeddings, protected: Embeddings) -> Inversion | NotMeasured:
    """Run every inversion attack on the mean embeddings of recordings.

    The attacker learns from half of a group's speakers and is tested on the rest, then the other way round.

    Args:
        clear: The embeddings before protection.
        protected: The embeddings after it. A recording must have the same name in both sets.

    Returns:
        Each attack's accuracy and equal error rate, or why they could not be measured.
    """
    _, sets = number_labels([clear, protected])
    shared = np.intersect1d(*(rows.recording for rows in sets))
    if not len(shared):
        raise InputError("the clear and protected embeddings share no subject and recording")
    clear, protected = (_recordings(rows.take(np.isin(rows.recording, shared))) for rows in sets)
    hits: dict[str, list[Floats]] = {}
    blocks: dict[str, list[Block]] = {}
    tested, chance = [], []
    for held, test in _splits(clear):
        speaker = clear.speaker[test]
        half = halves(speaker, clear.recording[test])[clear.recording[test]]
        tested.append(speaker)
        chance.append(np.bincount(speaker)[speaker] / len(speaker))
        for attack, spaces in _attacks(clear.values, protected.values, held, test):
            hits.setdefault(attack, []).append(_nearest_is_right(*spaces, speaker))
            blocks.setdefault(attack, []).extend(_verification(*spaces, speaker, half))
    if not tested:
        return NotMeasured("too few speakers: inversion needs four speakers of one group")
    speaker, attacks = np.concatenate(tested), {}
    for attack in hits:
        identified = np.concatenate(hits[attack])
        figures = summarize(blocks[attack], against_speakers=False)[0] if blocks[attack] else None
        accuracy = estimate(float(identified.mean()), mean_interval(identified, speaker))
        attacks[attack] = InversionAttack(accuracy, figures.eer if figures else None)
    return Inversion(len(np.unique(speaker)), len(speaker), float(np.concatenate(chance).mean()), attacks)


def _recordings(rows: Embeddings) -> Embeddings:
    means, first, _ = means_by(rows.values, rows.recording)
    return Embeddings(means, rows.speaker[first], rows.recording[first], rows.group[first])


def _splits(rows: Embeddings) -> Iterator[tuple[Ints, Ints]]:
    """Yield the recordings that the attacker holds, and those on which the attack is tested."""
    for group in np.unique(rows.group):
        speakers = np.unique(rows.speaker[rows.group == group])
        if len(speakers) >= 4:
            parts = (
                part[: MOST_RECORDINGS // 4] for part in divide_speakers(speakers, np.zeros_like(speakers), 2)
            )
            sides = (np.flatnonzero(np.isin(rows.speaker, part)) for part in parts)
            one, other = (own[subsample(rows.speaker[own], own, MOST_RECORDINGS)] for own in sides)
            yield from ((one, other), (other, one))


def _attacks(clear: Floats, protected: Floats, held: Ints, test: Ints) -> Iterator[tuple[str, Spaces]]:
    if clear.shape == protected.shape:
        yield "none", (unit_length(clear[test]), unit_length(protected[test]))
    width = min(DIMENSIONS, max(clear.shape[1], protected.shape[1]))
    for suffix, known in (("", held), ("_oracle", test)):
        to_clear, to_protected = (_reducer(rows[known], width) for rows in (clear, protected))
        source, target = to_protected(protected[known]), to_clear(clear[known])
        # The unpaired attack draws its batches from each set independently, so their order tells it nothing.
        for fit in (procrustes, wasserstein_procrustes):
            inverted = to_protected(protected[test]) @ fit(source, target)
            yield fit.__name__ + suffix, (to_clear(clear[test]), inverted)
    # No rotation undoes a stretch, and the largest feature dominates the axes. Regression has neither flaw.
    source, target = (front_ends(rows[held])["whitened"](rows) for rows in (protected, clear))
    inverted = source[test] @ (source[held].T @ target[held])
    yield "regression", (unit_length(target[test]), unit_length(inverted))


def _reducer(rows: Floats, width: int) -> Callable[[Floats], Floats]:
    """Fit a map onto `width` principal axes, then to unit length. Zeros fill dimensions that `rows` lack."""
    mean = rows.mean(0)
    axes = principal_axes(rows - mean, width)[1]
    return lambda x: unit_length((x - mean) @ np.pad(axes, ((0, 0), (0, width - axes.shape[1]))))


def _nearest_is_right(clear: Floats, inverted: Floats, speaker: Ints) -> Floats:
    """Say for each clear recording whether the nearest inverted one has its speaker. Ties share credit."""
    scores = (clear @ inverted.T).round(10)
    nearest = scores == scores.max(1, keepdims=True)
    return (nearest & (speaker[:, None] == speaker)).sum(1) / nearest.sum(1)


def _verification(clear: Floats, inverted: Floats, speaker: Ints, half: Ints) -> Iterator[Block]:
    """Score inverted recordings against speakers who are enrolled on the other half of their clear ones."""
    whole = np.isin(speaker, speaker[half == 1])
    for side in (0, 1) if len(np.unique(speaker[whole])) > 1 else ():
        known, unknown = whole & (half == side), whole & (half != side)
        enrolled, first, _ = means_by(clear[known], speaker[known])
        scores = cosine(enrolled, inverted[unknown]).round(10)
        yield Block(speaker[known][first], speaker[unknown], {"cosine": scores})
