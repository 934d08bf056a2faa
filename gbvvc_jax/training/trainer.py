"""Taking waves of runs through the protocol, in calls that are short enough to stop between."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import jax
import numpy as np

from gbvvc_jax.model.arrays import Arrays, like, named
from gbvvc_jax.training import fold
from gbvvc_jax.training.learner import Learner
from gbvvc_jax.training.phases import Phase
from gbvvc_jax.training.placement import PER_RUN, SHARED, Placement
from gbvvc_jax.training.runs import RunTable

CALL_SECONDS = 3.0
# Later phases overwrite these blocks, so a run's record keeps them as `PHASE.kept.BLOCK`.
KEPT = {"icm": ("encoder", "condition"), "ism": ("encoder",)}
Phases = Mapping[str, Phase]


class Position(NamedTuple):
    """What a run does next."""

    phase: int = 0
    epoch: int = 0


class Progress(NamedTuple):
    """All that a run needs to go on, on any device."""

    position: Position
    state: Arrays
    record: Arrays  # curves and scores so far


class Trainer:
    """The compiled programs, and the data on the devices, for `runs` of a table's runs."""

    def __init__(self, table: RunTable, phases: Phases, runs: int, devices: Sequence[Any] = ()):
        corpus, config = table.corpus, table.config
        self.table, self.phases = table, phases
        learner = Learner(config, len(corpus.subjects.classes), len(corpus.subjects.ids))
        self.initial_state = partial(learner.initial_state, features=len(corpus.feature_names))
        run = table[0]
        self.template = self.initial_state(run.seed)
        # Embeddings and their temporaries, and the state before, within and after a step.
        embedding_bytes = 4 * table.capacities.training * learner.stack("encoder").width
        bytes_per_run = 4 * (embedding_bytes + sum(x.nbytes for x in jax.tree.leaves((self.template, run))))
        self.placement = Placement.choose(runs, bytes_per_run, config.runtime.width, devices)
        self.data = self.placement.share(fold.Data(corpus.features, corpus.subject))
        self.epoch_seconds: dict[Phase, float] = {}
        self._compile(learner._replace(lockstep=self.placement.width > 1), run)

    def _compile(self, learner: Learner, run: Any) -> None:
        """In the background, so that early phases train while later ones compile."""
        shapes = self.placement.spread([(run, self.template)])
        self._compilers = ThreadPoolExecutor(2)

        def compiled(function: Any, *shared: Any) -> Future[Any]:
            kinds = SHARED, PER_RUN, PER_RUN, *[SHARED] * len(shared)
            mapped = self.placement.map(function, *kinds, precision=learner.config.train.precision)
            return self._compilers.submit(lambda: mapped.lower(self.data, *shapes, *shared).compile())

        self.programs: dict[Phase | str, Future[Any]] = {}
        for phase in self.phases.values():
            if phase not in self.programs:
                self.programs[phase] = compiled(partial(fold.train, learner, phase), np.int32(0), np.int32(0))
            if phase.head not in self.programs:
                self.programs[phase.head] = compiled(partial(fold.score, learner, phase.head))

    def __enter__(self) -> "Trainer":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_compiling()

    def stop_compiling(self) -> None:
        self._compilers.shutdown(wait=False, cancel_futures=True)

    def wait_for_compiling(self) -> None:
        for program in self.programs.values():
            program.result()

    def train(self, numbers: Sequence[int]) -> dict[int, Progress]:
        """These runs from start to end, with no stops."""
        finished: dict[int, Progress] = {}
        for wave in self.waves(numbers):
            while not wave.done:
                wave.advance()
            finished |= wave.progress()
        return finished

    def work(self, phases: Phases, position: Position | None = None) -> float:
        """The work behind a run at this position, or at the end, in arbitrary units."""
        ended, epoch = position or Position(len(phases))
        costs = [phase.epoch_cost(self.table.capacities.training) for phase in phases.values()]
        epochs = [phase.epochs for phase in phases.values()][:ended]
        return sum(count * cost for count, cost in zip([*epochs, epoch], costs, strict=False))

    def waves(
        self,
        numbers: Sequence[int],
        begun: Mapping[int, Progress] | None = None,
        phases: Phases | None = None,
    ) -> Iterator["Wave"]:
        """Runs that stand at the same position, as many at a time as the devices take. Furthest first.

        They go through all the trainer's phases, or through some of them.
        """
        saved = begun or {}
        positions = {number: saved[number].position if number in saved else Position() for number in numbers}
        for _, group in groupby(
            sorted(numbers, key=positions.__getitem__, reverse=True), positions.__getitem__
        ):
            alike = list(group)
            for first in range(0, len(alike), self.placement.wave):
                yield Wave(self, alike[first : first + self.placement.wave], saved, phases or self.phases)


class Wave:
    """Runs that train side by side."""

    def __init__(
        self, trainer: Trainer, numbers: Sequence[int], begun: Mapping[int, Progress], phases: Phases
    ):
        self.trainer, self.numbers, self.phases = trainer, numbers, phases
        self.runs = [trainer.table[number] for number in numbers]
        if numbers[0] in begun:
            self.position = begun[numbers[0]].position
            states = [like(trainer.template, begun[number].state) for number in numbers]
            self.records = [dict(begun[number].record) for number in numbers]
        else:
            self.position = Position()
            states = [trainer.initial_state(run.seed) for run in self.runs]
            self.records = [{} for _ in numbers]
        self._runs, self._state = trainer.placement.spread(self.runs), trainer.placement.spread(states)

    @property
    def done(self) -> bool:
        return self.position.phase == len(self.phases)

    def advance(self) -> None:
        """Train for a few seconds, and score the phase if that ends it."""
        trainer, (number, start) = self.trainer, self.position
        name, phase = list(self.phases.items())[number]
        train = trainer.programs[phase].result()
        epochs = max(int(CALL_SECONDS / trainer.epoch_seconds.get(phase, CALL_SECONDS)), 1)
        stop, began = min(start + epochs, phase.epochs), time.perf_counter()
        with jax.profiler.TraceAnnotation(name):
            self._state, curves = train(
                trainer.data, self._runs, self._state, np.int32(start), np.int32(stop)
            )
            for record, own in zip(self.records, self._each({name: {"curve": curves}}), strict=True):
                record.update({key: record.get(key, 0) + curve for key, curve in own.items()})
        trainer.epoch_seconds[phase] = (time.perf_counter() - began) / (stop - start)
        self.position = Position(number, stop) if stop < phase.epochs else Position(number + 1)
        if stop == phase.epochs:
            score = trainer.programs[phase.head].result()
            with jax.profiler.TraceAnnotation(f"{name} scoring"):
                kept = {block: self._state.blocks[block].variables for block in KEPT.get(name, ())}
                scores = self._each({name: {**score(trainer.data, self._runs, self._state), "kept": kept}})
            for record, own in zip(self.records, scores, strict=True):
                record.update(own)

    def progress(self) -> dict[int, Progress]:
        each = zip(self.numbers, self._each(self._state), self.records, strict=True)
        return {number: Progress(self.position, state, dict(record)) for number, state, record in each}

    def _each(self, stacked: Any) -> list[Arrays]:
        arrays = named(stacked)
        return [{name: array[slot] for name, array in arrays.items()} for slot in range(len(self.numbers))]
