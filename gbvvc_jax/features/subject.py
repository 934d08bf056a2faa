"""Turning one subject's recordings into rows of features. Nothing here sees another subject's audio."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, islice
from threading import Event
from typing import Any, NamedTuple, TypeVar

import numpy as np
import xxhash

from gbvvc_jax.audio import waveform
from gbvvc_jax.audio.conditions import Meter
from gbvvc_jax.audio.copies import MARK, Marker, Marks
from gbvvc_jax.audio.inventory import Inventory, file_problem, header_problem, length
from gbvvc_jax.audio.silence import digital_silence, silent_seconds
from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.corpus.types import Recording
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.joined import JoinedSets
from gbvvc_jax.features.windows import SHORTEST, loudest, windows, z_scored
from gbvvc_jax.fields.data import FeatureSettings

Result = TypeVar("Result")

HELD_SECONDS = 1800  # a subject with more audio is decoded twice instead of being held in memory
SILENCE = 0.05  # of the standard deviation of the subject's or the recording's audio: 26 dB below it
WINDOWS_AT_ONCE = 8

SHORT, SILENT, REPEATED, UNREADABLE = (
    "shorter than a second",
    "digitally silent",
    "the same audio as another of the subject's",
    "unreadable",
)


@dataclass
class Decoded:
    """What decoding showed about one recording, and which parts of it became rows."""

    samples: int = 0  # its length at 16 kHz
    mean: float = 0.0  # of the samples
    squares: float = 0.0  # sum of squared distances from the mean
    digest: str = ""  # of the decoded samples
    problem: str = ""  # why it is refused, unless it is UNREADABLE and such files are skipped
    dropped: str = ""  # why it is left out
    seconds: list[int] = field(default_factory=list)  # those in which its rows start
    damaged: float = 0.0  # seconds that could not be decoded
    silence: int = 0  # samples of digital silence, which take no part in the mean and the squares
    spoilt: list[int] = field(default_factory=list)  # seconds that hold too much digital silence
    quiet: int = 0  # samples in windows that were left out as silent
    marks: Marks = field(default_factory=lambda: np.empty(0, MARK))  # for finding copies
    conditions: dict[str, Any] = field(default_factory=dict)  # its noise floor, bandwidth and the like

    @property
    def level(self) -> "_Level":
        """The count, mean and sum of squares of the samples that are not digital silence."""
        return _Level(self.samples - self.silence, self.mean, self.squares)

    def is_refused(self, skips_unreadable: bool) -> bool:
        """Return whether this recording stops the run, given whether the run `skips_unreadable` files."""
        return bool(self.problem) and not (skips_unreadable and self.dropped == UNREADABLE)


@dataclass
class Extractor:
    """Decodes one subject's recordings at each call, and computes their rows."""

    inventory: Inventory
    settings: FeatureSettings
    features: JoinedSets | None  # None if the corpus will be refused, so that only problems are looked for
    pool: Executor  # the threads that decode and compute
    advance: Callable[[float], None]  # moves the progress bar by seconds of audio
    skips_unreadable: bool
    shortest: int  # samples that a recording needs
    stop: Event = field(default_factory=Event)  # set it to cancel the work

    def __call__(self, recordings: Sequence[Recording]) -> tuple[list[Decoded], Samples | None]:
        """Return a `Decoded` for each of one subject's `recordings`, and their rows, if any are made."""
        lengths = [length(recording, self.inventory) for recording in recordings]
        hold = sum(lengths) <= HELD_SECONDS

        def measure(batch: list[int]) -> list[tuple[Decoded, list[Samples]]]:
            marker = Marker()
            measured = [
                self._measure(recordings[number], hold, partial(marker.add, number)) for number in batch
            ]
            for number, (result, _) in zip(batch, measured, strict=True):
                result.marks = marker.marks(number)
            return measured

        measured = self._in_batches(measure, dict(enumerate(lengths)))
        decoded = [result for result, _ in measured]
        distinct: dict[str, int] = {}
        for number, result in enumerate(decoded):
            if result.is_refused(self.skips_unreadable):
                self.features = None
            elif not result.dropped and distinct.setdefault(result.digest, number) != number:
                result.dropped = REPEATED
        if not (features := self.features):
            return decoded, None
        level = _mean_and_deviation([decoded[number].level for number in distinct.values()])

        def blocks(number: int) -> Iterable[Samples]:
            return measured[number][1] or self._blocks(recordings[number], Decoded(), [], Meter())

        def describe(batch: list[int]) -> list[Samples]:
            own = [(decoded[number], blocks(number)) for number in batch]
            if self.settings.rows == "windows":
                return [self._rows_of_windows(features, own)]
            each = features.of_seconds([self._z_scored(*pair, *level) for pair in own])
            return [rows[result.seconds] for (result, _), rows in zip(own, each, strict=True)]

        rows = self._in_batches(
            describe, {number: decoded[number].samples / RATE for number in distinct.values()}
        )
        return decoded, np.concatenate([np.empty((0, len(features.names)), np.float32), *rows])

    def _z_scored(
        self, result: Decoded, blocks: Iterable[Samples], mean: float, deviation: float
    ) -> Iterator[Samples]:
        """Bring a recording's `blocks` to the subject's level, and note in `result` the seconds to keep."""
        seconds = 0
        for block in self._with_progress(blocks, 1 - self._first_pass):
            block -= np.float32(mean)  # in place: this is its last use
            block *= np.float32(1 / deviation)
            whole = block[: len(block) // RATE * RATE].reshape(-1, RATE)
            is_kept = whole.std(1) >= SILENCE if self.settings.drop_silence else [True] * len(whole)
            result.seconds += compress(range(seconds, seconds + len(whole)), is_kept)
            seconds += len(whole)
            yield block
        result.seconds = sorted({*result.seconds} - {*result.spoilt})

    def _rows_of_windows(
        self, features: JoinedSets, recordings: Iterable[tuple[Decoded, Iterable[Samples]]]
    ) -> Samples:
        """Describe each window at its own level, so that no other recording has a say in its row."""

        def clips() -> Iterator[Samples]:
            for result, blocks in recordings:
                samples, passing = result.level.samples, self._with_progress(blocks, 1 - self._first_pass)
                if samples < SHORTEST:
                    continue
                floor = SILENCE * math.sqrt(result.squares / samples)
                for second, window in windows(passing, samples, self.settings.drop_digital_silence):
                    if (window.std() if self.settings.drop_silence else loudest(window)) > floor:
                        result.seconds.append(second)
                        yield z_scored(window)
                    else:
                        result.quiet += len(window)

        waiting, rows = clips(), [features.of_clips([])]
        while some := list(islice(waiting, WINDOWS_AT_ONCE)):
            rows.append(features.of_clips(some))
        return np.concatenate(rows)

    @property
    def _first_pass(self) -> float:
        """The share of the progress bar that measuring the audio gets."""
        return 1 if not self.features else 0.5 if self.settings.set == "paper" else 0.02

    def _in_batches(
        self, work: Callable[[list[int]], list[Result]], seconds: Mapping[int, float]
    ) -> list[Result]:
        """Return the result of `work` for each recording. Short ones are batched, up to a block in all."""
        batches: list[list[int]] = []
        room = 0.0
        for number, own in seconds.items():
            if not batches or own > room:
                batches.append([])
                room = waveform.BLOCK / RATE
            batches[-1].append(number)
            room -= own
        return [result for results in self.pool.map(work, batches) for result in results]

    def _blocks(
        self, recording: Recording, result: Decoded, levels: list[float], meter: Meter
    ) -> Iterator[Samples]:
        """Decode a recording at 16 kHz, and record the seconds of damage in `result`.

        `levels` collects sample values until it has two distinct ones. They are taken before resampling,
        which would add ripples to a constant signal. The `meter` gets those samples too.
        """

        def pieces() -> Iterator[Samples]:
            for piece in decoding:
                if len(levels) < 2 and len(piece):
                    levels[:] = {*levels, float(piece.min()), float(piece.max())}
                meter.add_original(piece)
                yield piece
            result.damaged = decoding.lost

        rate = self.inventory[recording.path].rate
        decoding = waveform.Decoding(recording, rate)
        return waveform.resample(pieces(), rate)

    def _with_progress(self, blocks: Iterable[Samples], share: float) -> Iterator[Samples]:
        """Pass `blocks` on, advancing the progress bar and stopping if the work is cancelled."""
        for block in blocks:
            if self.stop.is_set():
                raise CancelledError
            yield block
            self.advance(share * len(block) / RATE)

    def _measure(
        self, recording: Recording, hold: bool, mark: Callable[[Samples, float], None]
    ) -> tuple[Decoded, list[Samples]]:
        """Measure a recording's level, digest and marks. Return its blocks too, if they are to be held."""
        if problem := header_problem(recording, self.inventory):
            is_unreadable = bool(file_problem(self.inventory[recording.path]))
            return Decoded(problem=problem, dropped=UNREADABLE * is_unreadable), []
        result, digest, meter = Decoded(), xxhash.xxh3_128(), Meter()
        held, parts = [], []
        levels: list[float] = []
        try:
            with np.errstate(all="ignore"):
                blocks = self._blocks(recording, result, levels, meter)
                for block in self._with_progress(blocks, self._first_pass):
                    sound, start = block, result.samples // RATE
                    if self.settings.drop_digital_silence and (silent := digital_silence(block)) is not None:
                        sound = block[~silent]
                        result.spoilt += (start + silent_seconds(silent)).tolist()
                    if len(sound):
                        centred = sound - (middle := sound.mean())
                        parts.append(_Level(len(sound), float(middle), float(centred @ centred)))
                    result.samples += len(block)
                    mark(block, start)
                    meter.add(block)
                    digest.update(block.data)
                    if hold:
                        held.append(block)
        except InputError as error:
            return Decoded(problem=str(error), dropped=UNREADABLE), []
        if not all(math.isfinite(part.squares) for part in parts):
            return Decoded(problem="has samples that are not finite numbers", dropped=UNREADABLE), []
        sounding, (result.mean, deviation) = sum(part.samples for part in parts), _mean_and_deviation(parts)
        result.silence, result.squares = result.samples - sounding, sounding * deviation**2
        result.digest, result.conditions = digest.hexdigest(), meter.conditions(recording.path)
        # Anonymization keys list the constant clips of under a second, so those must stay.
        is_judged = result.samples >= RATE or self.settings.rows == "windows"
        is_silent = not deviation or (len(levels) < 2 and is_judged)
        result.dropped = SHORT if result.samples < self.shortest else SILENT if is_silent else ""
        return result, held


class _Level(NamedTuple):
    samples: int
    mean: float
    squares: float


def _mean_and_deviation(parts: Sequence[_Level]) -> tuple[float, float]:
    """Return the mean and standard deviation over all parts. Exact sums make their order irrelevant."""
    count = sum(part.samples for part in parts) or 1
    mean = math.fsum(part.samples * part.mean for part in parts) / count
    squares = math.fsum(part.squares + part.samples * (part.mean - mean) ** 2 for part in parts)
    return mean, math.sqrt(squares / count)
