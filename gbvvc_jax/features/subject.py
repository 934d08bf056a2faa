"""One subject's recordings to rows. Nothing here sees another subject's audio."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from threading import Event
from typing import NamedTuple, TypeVar

import numpy as np
import xxhash

from gbvvc_jax.audio import waveform
from gbvvc_jax.audio.copies import MARK, Marker, Marks
from gbvvc_jax.audio.inventory import Inventory, file_problem, header_problem, length
from gbvvc_jax.audio.silence import digital_silence, spoilt_seconds
from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.corpus.types import Recording
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.feature_set import feature_set
from gbvvc_jax.fields.data import FeatureSettings

Result = TypeVar("Result")

HELD_SECONDS = 1800  # a subject with more audio is decoded twice instead of being held in memory
SILENCE = 0.05  # of the subject's deviation: 26 dB below her level

SHORT, SILENT, REPEATED, UNREADABLE = (
    "shorter than a second",
    "digitally silent",
    "the same audio as another of the subject's",
    "unreadable",
)


@dataclass
class Decoded:
    """What became of one recording."""

    samples: int = 0
    mean: float = 0.0
    squares: float = 0.0  # sum of squared distances from the mean
    digest: str = ""  # of the decoded samples
    problem: str = ""  # why it is refused, unless it is UNREADABLE and such files are skipped
    dropped: str = ""  # why it is left out
    seconds: list[int] = field(default_factory=list)  # those that became rows
    damaged: float = 0.0  # seconds that could not be decoded
    silence: int = 0  # samples of digital silence, which take no part in the mean and the squares
    spoilt: list[int] = field(default_factory=list)  # seconds that hold some
    marks: Marks = field(default_factory=lambda: np.empty(0, MARK))

    @property
    def level(self) -> "_Level":
        return _Level(self.samples - self.silence, self.mean, self.squares)

    def is_refused(self, skips_unreadable: bool) -> bool:
        return bool(self.problem) and not (skips_unreadable and self.dropped == UNREADABLE)


@dataclass
class Extractor:
    inventory: Inventory
    settings: FeatureSettings
    pool: Executor
    advance: Callable[[float], None]  # by seconds of audio
    only_checks: bool  # the corpus will be refused, so only look for further problems
    skips_unreadable: bool
    shortest: int  # samples that a recording needs
    stop: Event = field(default_factory=Event)

    def __call__(self, recordings: Sequence[Recording]) -> tuple[list[Decoded], Samples | None]:
        """An outcome per recording, and the subject's rows unless the corpus will be refused."""
        lengths = [length(recording, self.inventory) for recording in recordings]
        hold = sum(lengths) <= HELD_SECONDS

        def listen(batch: list[int]) -> list[tuple[Decoded, list[Samples]]]:
            marker = Marker()
            heard = [self._listen(recordings[number], hold, partial(marker.add, number)) for number in batch]
            for number, (outcome, _) in zip(batch, heard, strict=True):
                outcome.marks = marker.marks(number)
            return heard

        heard = self._in_batches(listen, dict(enumerate(lengths)))
        outcomes = [outcome for outcome, _ in heard]
        distinct: dict[str, int] = {}
        for number, outcome in enumerate(outcomes):
            if outcome.is_refused(self.skips_unreadable):
                self.only_checks = True
            elif not outcome.dropped and distinct.setdefault(outcome.digest, number) != number:
                outcome.dropped = REPEATED
        if self.only_checks:
            return outcomes, None
        mean, deviation = _level([outcomes[number].level for number in distinct.values()])

        features = feature_set(self.settings.set)

        def z_scored(number: int) -> Iterator[Samples]:
            outcome, seconds = outcomes[number], 0
            for block in self._watched(heard[number][1] or self._blocks(recordings[number], Decoded(), [])):
                block -= np.float32(mean)  # in place: this is its last use
                block *= np.float32(1 / deviation)
                whole = block[: len(block) // RATE * RATE].reshape(-1, RATE)
                is_kept = whole.std(1) >= SILENCE if self.settings.drop_silence else [True] * len(whole)
                outcome.seconds += compress(range(seconds, seconds + len(whole)), is_kept)
                seconds += len(whole)
                yield block
            outcome.seconds = sorted({*outcome.seconds} - {*outcome.spoilt})

        def describe(batch: list[int]) -> list[Samples]:
            if len(batch) > 1 and features.rows_of_each:
                each = features.rows_of_each([block for number in batch for block in z_scored(number)])
            else:
                each = [features.rows(z_scored(number)) for number in batch]
            return [rows[outcomes[number].seconds] for number, rows in zip(batch, each, strict=True)]

        rows = self._in_batches(
            describe, {number: outcomes[number].samples / RATE for number in distinct.values()}
        )
        return outcomes, np.concatenate([np.empty((0, len(features.names)), np.float32), *rows])

    def _in_batches(
        self, work: Callable[[list[int]], list[Result]], seconds: Mapping[int, float]
    ) -> list[Result]:
        """A result for each recording, by number. Short ones go to a worker together, a block at most."""
        batches: list[list[int]] = []
        room = 0.0
        for number, own in seconds.items():
            if not batches or own > room:
                batches.append([])
                room = waveform.BLOCK / RATE
            batches[-1].append(number)
            room -= own
        return [result for results in self.pool.map(work, batches) for result in results]

    def _blocks(self, recording: Recording, outcome: Decoded, levels: list[float]) -> Iterator[Samples]:
        """`outcome` gets the losses, and `levels` two distinct values: resampling ripples a constant."""

        def pieces() -> Iterator[Samples]:
            for piece in decoding:
                if len(levels) < 2 and len(piece):
                    levels[:] = {*levels, float(piece.min()), float(piece.max())}
                yield piece
            outcome.damaged = decoding.lost

        rate = self.inventory[recording.path].rate
        decoding = waveform.Decoding(recording, rate)
        return waveform.resample(pieces(), rate)

    def _watched(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        for block in blocks:
            if self.stop.is_set():
                raise CancelledError
            yield block
            self.advance(len(block) / RATE / 2)  # each block passes twice

    def _listen(
        self, recording: Recording, hold: bool, mark: Callable[[Samples, float], None]
    ) -> tuple[Decoded, list[Samples]]:
        if problem := header_problem(recording, self.inventory):
            is_unreadable = bool(file_problem(self.inventory[recording.path]))
            return Decoded(problem=problem, dropped=UNREADABLE * is_unreadable), []
        outcome, digest = Decoded(), xxhash.xxh3_128()
        held, parts = [], []
        levels: list[float] = []
        try:
            with np.errstate(all="ignore"):
                for block in self._watched(self._blocks(recording, outcome, levels)):
                    sound, start = block, outcome.samples // RATE
                    if self.settings.drop_digital_silence and (silent := digital_silence(block)) is not None:
                        sound = block[~silent]
                        outcome.spoilt += (start + spoilt_seconds(silent)).tolist()
                    if len(sound):
                        centred = sound - (middle := sound.mean())
                        parts.append(_Level(len(sound), float(middle), float(centred @ centred)))
                    outcome.samples += len(block)
                    mark(block, start)
                    digest.update(block.data)
                    if hold:
                        held.append(block)
        except InputError as error:
            return Decoded(problem=str(error), dropped=UNREADABLE), []
        if not all(math.isfinite(part.squares) for part in parts):
            return Decoded(problem="has samples that are not finite numbers", dropped=UNREADABLE), []
        sounding, (outcome.mean, deviation) = sum(part.samples for part in parts), _level(parts)
        outcome.silence, outcome.squares = outcome.samples - sounding, sounding * deviation**2
        outcome.digest = digest.hexdigest()
        outcome.dropped = (
            SHORT if outcome.samples < self.shortest else SILENT if len(levels) < 2 or not deviation else ""
        )
        return outcome, held


class _Level(NamedTuple):
    samples: int
    mean: float
    squares: float


def _level(parts: Sequence[_Level]) -> tuple[float, float]:
    """Mean and deviation of all the parts' samples. Exact sums make the order irrelevant."""
    count = sum(part.samples for part in parts) or 1
    mean = math.fsum(part.samples * part.mean for part in parts) / count
    squares = math.fsum(part.squares + part.samples * (part.mean - mean) ** 2 for part in parts)
    return mean, math.sqrt(squares / count)
