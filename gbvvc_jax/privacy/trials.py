"""Who is compared with whom: trials within one group, with enrolment and test from different recordings."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gbvvc_jax.privacy.backends import ATTACKERS, cosine, fit_discriminant, front_ends, means_by
from gbvvc_jax.privacy.metrics import Floats, Ints

PANEL = 10, 100  # bounds on the most speakers who are all compared with each other
TESTS_EACH = 16  # panels shrink to leave each speaker as many
MOST_TRAINING_ROWS = 20_000


class Embeddings(NamedTuple):
    """Rows, and whose they are. `audit_embeddings` takes any labels; in this module they are numbers."""

    values: Any  # [rows, width]
    speaker: Any  # [rows]
    recording: Any = None  # [rows], unique within a speaker; without it each row is a recording
    group: Any = None  # [rows], her class or sex: only speakers of one group are compared

    def take(self, rows: Any) -> "Embeddings":
        return Embeddings(*(None if column is None else column[rows] for column in self))


class Block(NamedTuple):
    """Every enrolment of a panel's speakers against every test of theirs."""

    enrolled: Ints  # [enrolments], speakers
    tested: Ints  # [tests], speakers
    scores: dict[str, Floats]  # attacker -> [enrolments, tests]


def places(key: Ints, order: Any) -> Ints:
    """Each row's place among the rows of its key."""
    by_key = np.lexsort((order, key))
    place = np.empty(len(key), int)
    place[by_key] = np.arange(len(key)) - np.searchsorted(key[by_key], key[by_key])
    return place


def spread(speaker: Ints, recording: Ints, most: int) -> Ints:
    """About `most` rows at most: some whole recordings of each speaker, and two even if they must be cut."""
    if len(speaker) <= most:
        return np.arange(len(speaker))
    random, share = np.random.default_rng(0), max(most // len(np.unique(speaker)), 4)
    rows = np.flatnonzero(places(recording, random.random(len(speaker))) < share // 2)
    turn = random.random(int(recording.max()) + 1)[recording[rows]]
    return rows[places(speaker[rows], turn) < share]


def halves(speaker: Ints, recording: Ints) -> Ints:
    """Each recording's half, by its number. Her recordings go 0, 1, 1, 0, 0, ... in order.

    Where all speakers did the same tasks, a task is thus in one half for all. Otherwise some non-mated
    trials would share their task while no mated trial does, which hides the speaker.
    """
    numbers, first = np.unique(recording, return_index=True)
    half = np.zeros(numbers[-1] + 1, int)
    half[numbers] = (places(speaker[first], numbers) + 1) // 2 % 2
    return half


def divide_speakers(speakers: Ints, groups: Ints, parts: int) -> list[Ints]:
    """Divide speakers into parts, group by group. Pairs stay together, since one alone gives no trials."""
    place = places(groups, np.random.default_rng(0).random(len(speakers)))
    pair = np.minimum(place, np.bincount(groups)[groups] - 2).clip(0) // 2
    part = np.unique(groups * len(speakers) + pair, return_inverse=True)[1] % parts
    return [speakers[part == number] for number in range(parts)]


def score_trials(
    test: Embeddings, enrolment: Embeddings, training: Embeddings, kinds: Sequence[str], trials_each: float
) -> Iterator[tuple[str, Block]]:
    """Each half of a speaker's recordings is tested against the other. She gets about `trials_each`."""
    half = halves(np.append(test.speaker, enrolment.speaker), np.append(test.recording, enrolment.recording))
    attackers = _Attackers(training.take(spread(training.speaker, training.recording, MOST_TRAINING_ROWS)))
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
    """Speakers of one group who have both halves."""
    speakers, first = np.unique(test.speaker, return_index=True)
    sides = [rows.speaker[half[rows.recording] == side] for rows in (test, enrolment) for side in (0, 1)]
    whole = np.all([np.isin(speakers, side) for side in sides], axis=0)
    for group in np.unique(test.group).tolist():
        members = speakers[whole & (test.group[first] == group)]
        if len(members) > 1:
            for panel in np.array_split(members, -(-len(members) // most)):
                yield group, panel


class _Units(NamedTuple):
    """Seconds, recordings or speakers, as each front end sees them."""

    views: dict[str, Floats]
    speaker: Ints
    recording: Ints
    recordings: Ints  # how many each is made of

    def averaged(self, key: Ints) -> "_Units":
        means = {name: means_by(view, key) for name, view in self.views.items()}
        _, first, place = means["plain"]
        recordings = np.bincount(place[np.unique(self.recording, return_index=True)[1]])
        views = {name: mean[0] for name, mean in means.items()}
        return _Units(views, self.speaker[first], self.recording[first], recordings)

    def some(self, most: float, random: np.random.Generator) -> "_Units":
        kept = places(self.speaker, random.random(len(self.speaker))) < most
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
            ours, theirs = enrolled.views[name], tested.views[name]
            if fit := self.fits.get((unit, name)):
                ours, theirs = fit.project(ours, group), fit.project(theirs, group)
                exact = getattr(fit, back_end)(ours, enrolled.recordings, theirs, tested.recordings.mean())
            else:
                exact = cosine(ours, theirs)
            scores[attacker] = exact.round(10)  # equal embeddings must tie, however they were summed
        return scores
