"""Verification trials. Each stays within one group, and enrols and tests on different recordings."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gbvvc_jax.privacy.backends import ATTACKERS, cosine, fit_discriminant, front_ends, means_by
from gbvvc_jax.privacy.metrics import Ints
from gbvvc_jax.support.numbers import Floats

PANEL = 10, 100  # bounds on the size limit of a panel: speakers who are all compared with each other
TESTS_EACH = 16  # panels shrink so that each speaker keeps this many tests
MOST_TRAINING_ROWS = 20_000


class Embeddings(NamedTuple):
    """Embeddings with the speaker, recording and group of each row.

    `audit_embeddings` takes labels of any type. The functions in this module need numbers.
    """

    values: Any  # [rows, width]
    speaker: Any  # [rows]
    recording: Any = None  # [rows], unique within a speaker; without it each row is a recording
    group: Any = None  # [rows], the speaker's class or sex: only speakers of one group are compared

    def take(self, rows: Any) -> "Embeddings":
        """Return the `rows` that a mask or a list of positions picks, with their labels."""
        return Embeddings(*(None if column is None else column[rows] for column in self))


class Block(NamedTuple):
    """The scores of one panel of speakers: each of their enrolments against each of their tests."""

    enrolled: Ints  # [enrolments], the speaker of each
    tested: Ints  # [tests], the speaker of each
    scores: dict[str, Floats]  # attacker -> [enrolments, tests]


def rank_within(key: Ints, order: Any) -> Ints:
    """Return each row's rank, from 0, among the rows that have the same `key`, when sorted by `order`."""
    by_key = np.lexsort((order, key))
    place = np.empty(len(key), int)
    place[by_key] = np.arange(len(key)) - np.searchsorted(key[by_key], key[by_key])
    return place


def subsample(speaker: Ints, recording: Ints, most: int) -> Ints:
    """Choose a subsample of rows that is spread evenly over the speakers.

    It takes whole recordings where it can, and two of each speaker even if they must be cut short.

    Args:
        speaker: Each row's speaker number.
        recording: Each row's recording number.
        most: About how many rows to keep at most.

    Returns:
        The positions of the chosen rows.
    """
    if len(speaker) <= most:
        return np.arange(len(speaker))
    random, share = np.random.default_rng(0), max(most // len(np.unique(speaker)), 4)
    rows = np.flatnonzero(rank_within(recording, random.random(len(speaker))) < share // 2)
    turn = random.random(int(recording.max()) + 1)[recording[rows]]
    return rows[rank_within(speaker[rows], turn) < share]


def halves(speaker: Ints, recording: Ints) -> Ints:
    """Divide each speaker's recordings into two halves, in the pattern 0, 1, 1, 0, 0, ...

    Where all speakers did the same tasks, a task is thus in one half for all. Otherwise some non-mated
    trials would share their task while no mated trial does, which hides the speaker.

    Args:
        speaker: Each row's speaker number.
        recording: Each row's recording number, unique among all speakers.

    Returns:
        The half, 0 or 1, indexed by recording number.
    """
    numbers, first = np.unique(recording, return_index=True)
    half = np.zeros(numbers[-1] + 1, int)
    half[numbers] = (rank_within(speaker[first], numbers) + 1) // 2 % 2
    return half


def divide_speakers(speakers: Ints, groups: Ints, parts: int) -> list[Ints]:
    """Divide speakers into parts at random, in pairs of one group, since a lone speaker gives no trials.

    Args:
        speakers: Distinct speaker numbers.
        groups: The group number of each.
        parts: How many parts to make.

    Returns:
        The speakers of each part.
    """
    place = rank_within(groups, np.random.default_rng(0).random(len(speakers)))
    pair = np.minimum(place, np.bincount(groups)[groups] - 2).clip(0) // 2
    part = np.unique(groups * len(speakers) + pair, return_inverse=True)[1] % parts
    return [speakers[part == number] for number in range(parts)]


def score_trials(
    test: Embeddings, enrolment: Embeddings, training: Embeddings, kinds: Sequence[str], trials_each: float
) -> Iterator[tuple[str, Block]]:
    """Test each half of every speaker's recordings against the other half, with every attacker.

    Args:
        test: The embeddings to test.
        enrolment: Embeddings of the same speakers to enrol on. They may be `test` itself.
        training: Embeddings of other speakers, to which the attackers are fitted.
        kinds: The kinds of trial, from `types.KINDS`.
        trials_each: About how many trials of each kind a speaker gets.

    Yields:
        A kind of trial, and its scores for one half of one panel of speakers.
    """
    half = halves(np.append(test.speaker, enrolment.speaker), np.append(test.recording, enrolment.recording))
    attackers = _Attackers(training.take(subsample(training.speaker, training.recording, MOST_TRAINING_ROWS)))
    draws = {kind: np.random.default_rng(0) for kind in kinds}
    for group, panel in _panels(test, enrolment, half, int(np.clip(trials_each / TESTS_EACH, *PANEL))):
        for side in (0, 1):
            known, unknown = (
                attackers.units(rows.take(np.isin(rows.speaker, panel) & (half[rows.recording] == wanted)))
                for rows, wanted in ((enrolment, side), (test, 1 - side))
            )
            for kind, random in draws.items():
                unit, _, target = kind.partition("_to_")
                most, pooled = trials_each / (2 * len(panel)), unit == "speaker"
                unit = "recording" if pooled else unit
                if target == "speaker":
                    enrolled = known[unit].averaged(known[unit].speaker)
                else:
                    most **= 0.5
                    enrolled = known[unit].some(most, random)
                tested = unknown[unit]
                tested = tested.averaged(tested.speaker) if pooled else tested.some(most, random)
                scores = attackers.score(unit, enrolled, tested, group)
                yield kind, Block(enrolled.speaker, tested.speaker, scores)


def _panels(test: Embeddings, enrolment: Embeddings, half: Ints, most: int) -> Iterator[tuple[int, Ints]]:
    """Yield a group's number with up to `most` of its speakers, who have recordings in both halves."""
    speakers, first = np.unique(test.speaker, return_index=True)
    sides = [rows.speaker[half[rows.recording] == side] for rows in (test, enrolment) for side in (0, 1)]
    whole = np.all([np.isin(speakers, side) for side in sides], axis=0)
    for group in np.unique(test.group).tolist():
        members = speakers[whole & (test.group[first] == group)]
        if len(members) > 1:
            for panel in np.array_split(members, -(-len(members) // most)):
                yield group, panel


class _Units(NamedTuple):
    """Seconds, recordings or speakers, after each front end."""

    views: dict[str, Floats]
    speaker: Ints
    recording: Ints
    recordings: Ints  # how many each is made of

    def averaged(self, key: Ints) -> "_Units":
        means, first, place = means_by(np.hstack([*self.views.values()]), key)
        recordings = np.bincount(place[np.unique(self.recording, return_index=True)[1]])
        cuts = np.cumsum([view.shape[1] for view in self.views.values()])[:-1]
        views = dict(zip(self.views, np.split(means, cuts, axis=1), strict=True))
        return _Units(views, self.speaker[first], self.recording[first], recordings)

    def some(self, most: float, random: np.random.Generator) -> "_Units":
        kept = rank_within(self.speaker, random.random(len(self.speaker))) < most
        return _Units({name: view[kept] for name, view in self.views.items()}, *(c[kept] for c in self[1:]))


class _Attackers:
    def __init__(self, training: Embeddings):
        self.front_ends = front_ends(training.values.astype(float))
        group = np.zeros(training.speaker.max() + 1, int)
        group[training.speaker] = training.group
        self.fits = {
            (unit, name): fit_discriminant(view, units.speaker, group[units.speaker])
            for unit, units in self.units(training).items()
            for name, view in units.views.items()
            if (name, "cosine") not in ATTACKERS.values()
        }

    def units(self, rows: Embeddings) -> dict[str, _Units]:
        values = rows.values.astype(float)
        views = {name: front_end(values) for name, front_end in self.front_ends.items()}
        seconds = _Units(views, rows.speaker, rows.recording, np.ones(len(values), int))
        return {"second": seconds, "recording": seconds.averaged(rows.recording)}

    def score(self, unit: str, enrolled: _Units, tested: _Units, group: int) -> dict[str, Floats]:
        scores = {}
        for attacker, (name, back_end) in ATTACKERS.items():
            enrolments, tests = enrolled.views[name], tested.views[name]
            if fit := self.fits.get((unit, name)):
                enrolments, tests = fit.project(enrolments, group), fit.project(tests, group)
                exact = getattr(fit, back_end)(
                    enrolments, enrolled.recordings, tests, tested.recordings.mean()
                )
            else:
                exact = cosine(enrolments, tests)
            scores[attacker] = exact.round(10)  # equal embeddings must tie, however they were summed
        return scores
