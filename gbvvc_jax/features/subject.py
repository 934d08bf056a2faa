"""One subject's recordings to rows. Nothing here sees another subject's audio."""

import importlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Executor
from dataclasses import dataclass, field
from threading import Event
from types import ModuleType
from typing import Any

import numpy as np
import xxhash

from gbvvc_jax.corpus.types import Recording
from gbvvc_jax.errors import InputError
from gbvvc_jax.features import audio
from gbvvc_jax.features.audio import RATE, Samples
from gbvvc_jax.features.inventory import Inventory, header_problem, length

HELD_SECONDS = 1800  # a subject with more audio is decoded twice instead of being held in memory
SILENCE = 0.05  # of the subject's deviation: 26 dB below her level

SHORT, SILENT, REPEATED = (
    "shorter than a second",
    "digitally silent",
    "the same audio as another of the subject's",
)


@dataclass
class Outcome:
    """What became of one recording."""

    samples: int = 0
    mean: float = 0.0
    squares: float = 0.0  # sum of squared distances from the mean
    digest: str = ""  # of the decoded samples
    problem: str = ""  # why it is refused
    dropped: str = ""  # or why it is left out
    seconds: list[int] = field(default_factory=list)  # those that became rows


def feature_set(name: str) -> ModuleType:
    """A module with `NAMES` and `rows(blocks)`."""
    return importlib.import_module(f"gbvvc_jax.features.{'descriptors' if name == 'paper' else name}")


@dataclass
class Extractor:
    inventory: Inventory
    settings: Mapping[str, Any]
    pool: Executor
    advance: Callable[[float], None]  # by seconds of audio
    doomed: bool  # the corpus will be refused, so only look for further problems
    stop: Event = field(default_factory=Event)

    def __call__(self, recordings: Sequence[Recording]) -> tuple[list[Outcome], Samples | None]:
        """An outcome per recording, and the subject's rows unless the corpus will be refused."""
        hold = sum(length(recording, self.inventory) for recording in recordings) <= HELD_SECONDS
        heard = list(self.pool.map(lambda recording: self._listen(recording, hold), recordings))
        outcomes = [outcome for outcome, _ in heard]
        distinct: dict[str, int] = {}
        for number, outcome in enumerate(outcomes):
            if outcome.problem:
                self.doomed = True
            elif not outcome.dropped and distinct.setdefault(outcome.digest, number) != number:
                outcome.dropped = REPEATED
        if self.doomed:
            return outcomes, None
        mean, deviation = _level([outcomes[number] for number in distinct.values()])

        def describe(number: int) -> Samples:
            blocks = heard[number][1] or self._blocks(recordings[number], [])
            outcomes[number].seconds, rows = self._rows(self._watched(blocks), mean, deviation)
            return rows

        none = np.empty((0, len(feature_set(self.settings["set"]).NAMES)), np.float32)
        return outcomes, np.concatenate([none, *self.pool.map(describe, distinct.values())])

    def _blocks(self, recording: Recording, levels: list[float]) -> Iterator[Samples]:
        """Also puts the first two distinct sample values in `levels`: resampling ripples a constant."""

        def pieces() -> Iterator[Samples]:
            for piece in audio.decode(recording, rate):
                if len(levels) < 2 and len(piece):
                    levels[:] = {*levels, float(piece.min()), float(piece.max())}
                yield piece

        rate = self.inventory[recording.path].rate
        return audio.resample(pieces(), rate)

    def _watched(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        for block in blocks:
            if self.stop.is_set():
                raise CancelledError
            yield block
            self.advance(len(block) / RATE / 2)  # each block passes twice

    def _listen(self, recording: Recording, hold: bool) -> tuple[Outcome, list[Samples]]:
        if problem := header_problem(recording, self.inventory):
            return Outcome(problem=problem), []
        held, parts, digest = [], [], xxhash.xxh3_128()
        levels: list[float] = []
        try:
            with np.errstate(all="ignore"):
                for block in self._watched(self._blocks(recording, levels)):
                    centred = block - (middle := block.mean())
                    parts.append(Outcome(len(block), float(middle), float(centred @ centred)))
                    digest.update(block.data)
                    if hold:
                        held.append(block)
        except InputError as error:
            return Outcome(problem=str(error)), []
        if not all(math.isfinite(part.squares) for part in parts):
            return Outcome(problem="has samples that are not finite numbers"), []
        samples, (mean, deviation) = sum(part.samples for part in parts), _level(parts)
        dropped = SHORT if samples < RATE else SILENT if len(levels) < 2 or not deviation else ""
        return Outcome(samples, mean, samples * deviation**2, digest.hexdigest(), dropped=dropped), held

    def _rows(self, blocks: Iterable[Samples], mean: float, deviation: float) -> tuple[list[int], Samples]:
        silent: list[bool] = []

        def z_scored() -> Iterator[Samples]:
            for block in blocks:
                block -= np.float32(mean)  # in place: this is its last use
                block *= np.float32(1 / deviation)
                if self.settings["drop_silence"]:
                    silent.extend(block[: len(block) // RATE * RATE].reshape(-1, RATE).std(1) < SILENCE)
                yield block

        rows = feature_set(self.settings["set"]).rows(z_scored())
        kept = np.delete(np.arange(len(rows)), np.flatnonzero(silent))
        return kept.tolist(), rows[kept]


def _level(parts: Sequence[Outcome]) -> tuple[float, float]:
    """Mean and deviation of all the parts' samples. Exact sums make the order irrelevant."""
    count = sum(part.samples for part in parts) or 1
    mean = math.fsum(part.samples * part.mean for part in parts) / count
    squares = math.fsum(part.squares + part.samples * (part.mean - mean) ** 2 for part in parts)
    return mean, math.sqrt(squares / count)
