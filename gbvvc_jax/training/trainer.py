"""Taking waves of runs through the protocol, in calls that are short enough to stop between."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import jax
import numpy as np

from gbvvc_jax.fields.recipe import RetrainingSettings
from gbvvc_jax.model.arrays import Arrays, flatten, unflatten_like
from gbvvc_jax.training import fold
from gbvvc_jax.training.learner import Learner
from gbvvc_jax.training.placement import PER_RUN, SHARED, Placement
from gbvvc_jax.training.protocol import Phase
from gbvvc_jax.training.runs import RunTable

CALL_SECONDS = 3.0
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


def _train_to_leaves(*arguments: Any) -> tuple[list[jax.Array], dict[str, jax.Array]]:
    state, curves = fold.train(*arguments)
    return jax.tree.leaves(state), curves


class Trainer:
    """The compiled programs and the data on the devices, for some of a table's runs.

    Args:
        table: The runs.
        phases: The phases to compile.
        runs: How many runs will be trained, which decides how they are placed.
        width: Runs side by side on each device. With 0, it is what suits the device.
        devices: The devices to use, or else all local ones.
        learner: What is predicted and unlearned, if not what the table's recipe says.
    """

    def __init__(
        self,
        table: RunTable,
        phases: Phases,
        runs: int,
        width: int = 0,
        devices: Sequence[Any] = (),
        learner: Learner | None = None,
    ):
        corpus = table.corpus
        self.table, self.phases = table, phases
        is_own, learner = not learner, learner or Learner.of(table.recipe, corpus.subjects)
        run = table[0]
        inputs = run.projected if run.projection else corpus.features
        self.initial_state = partial(learner.initial_state, features=inputs.shape[1])
        self.template = self.initial_state(run.seed)
        # Embeddings and their temporaries, and the state before, within and after a step.
        embedding_bytes = 4 * table.capacities.training * learner.stack("encoder").width
        bytes_per_run = 4 * (embedding_bytes + sum(x.nbytes for x in jax.tree.leaves((self.template, run))))
        self.placement = Placement.choose(runs, bytes_per_run, width, devices)
        self.data = self.placement.share(fold.Data(None if run.projection else inputs, corpus.subject))
        self.epoch_seconds: dict[Phase, float] = {}
        self._compile(learner._replace(lockstep=self.placement.width > 1), run, is_own)

    def _compile(self, learner: Learner, run: Any, is_own: bool) -> None:
        """In the background, so that early phases train while later ones compile.

        Only this package's own learner is known by its name: the code of another may have changed.
        """
        runs, states = self.placement.spread([(run, self.template)])
        self._compilers = ThreadPoolExecutor(2)
        # No program depends on these, which only fill the table of runs.
        named = learner._replace(recipe=replace(learner.recipe, seed=0, stats=RetrainingSettings()))

        def compiled(function: Any, part: Phase | str, *shared: Any) -> Future[Any]:
            arguments = [(SHARED, self.data), (PER_RUN, runs), (PER_RUN, states)]
            return self._compilers.submit(
                self.placement.compile,
                partial(function, named, part),
                arguments + [(SHARED, each) for each in shared],
                learner.recipe.train.precision,
                f"{named} {part}" if is_own else None,
            )

        self.programs: dict[Phase | str, Future[Any]] = {}
        for phase in self.phases.values():
            if phase not in self.programs:
                self.programs[phase] = compiled(_train_to_leaves, phase, np.int32(0), np.int32(0))
            if phase.head not in self.programs:
                self.programs[phase.head] = compiled(fold.score, phase.head)

    def __enter__(self) -> "Trainer":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_compiling()

    def stop_compiling(self) -> None:
        """Drop the programs whose compiling has not begun."""
        self._compilers.shutdown(wait=False, cancel_futures=True)

    def wait_for_compiling(self) -> None:
        """Return once every program is ready, so that a benchmark can time training alone."""
        for program in self.programs.values():
            program.result()

    def train(self, numbers: Sequence[int]) -> dict[int, Progress]:
        """Train these runs from start to end with no stops, and return their last states by number."""
        finished: dict[int, Progress] = {}
        for wave in self.waves(numbers):
            while not wave.done:
                wave.advance()
            finished |= wave.progress()
        return finished

    def work(self, phases: Phases, position: Position | None = None) -> float:
        """Estimate the work that a run has done at this position, or at the end, in arbitrary units."""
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
        """Group runs that stand at the same position, as many at a time as the devices take.

        Args:
            numbers: The runs.
            begun: The checkpoints of those that have one. The furthest come first.
            phases: The phases that they go through, if not all of the trainer's.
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
            states = [unflatten_like(trainer.template, begun[number].state) for number in numbers]
            self.records = [dict(begun[number].record) for number in numbers]
        else:
            self.position = Position()
            states = [trainer.initial_state(run.seed) for run in self.runs]
            self.records = [{} for _ in numbers]
        self._runs, self._state = trainer.placement.spread(self.runs), trainer.placement.spread(states)

    @property
    def done(self) -> bool:
        """Whether the last phase has ended."""
        return self.position.phase == len(self.phases)

    def advance(self) -> None:
        """Train for a few seconds, and score the phase if that ends it."""
        trainer, (number, start) = self.trainer, self.position
        name, phase = list(self.phases.items())[number]
        train = trainer.programs[phase].result()
        epochs = max(int(CALL_SECONDS / trainer.epoch_seconds.get(phase, CALL_SECONDS)), 1)
        stop, began = min(start + epochs, phase.epochs), time.perf_counter()
        with jax.profiler.TraceAnnotation(name):
            leaves, curves = train(trainer.data, self._runs, self._state, np.int32(start), np.int32(stop))
            self._state = jax.tree.unflatten(jax.tree.structure(self._state), leaves)
            for record, own in zip(self.records, self._each({name: {"curve": curves}}), strict=True):
                record.update({key: record.get(key, 0) + curve for key, curve in own.items()})
        trainer.epoch_seconds[phase] = (time.perf_counter() - began) / (stop - start)
        self.position = Position(number, stop) if stop < phase.epochs else Position(number + 1)
        if stop == phase.epochs:
            score = trainer.programs[phase.head].result()
            with jax.profiler.TraceAnnotation(f"{name} scoring"):
                kept = {block: self._state.blocks[block].variables for block in phase.keeps}
                scores = self._each({name: {**score(trainer.data, self._runs, self._state), "kept": kept}})
            for record, own in zip(self.records, scores, strict=True):
                record.update(own)

    def progress(self) -> dict[int, Progress]:
        """Copy each run's state to the host, by its number."""
        each = zip(self.numbers, self._each(self._state), self.records, strict=True)
        return {number: Progress(self.position, state, dict(record)) for number, state, record in each}

    def _each(self, stacked: Any) -> list[Arrays]:
        arrays = flatten(stacked)
        return [{name: array[slot] for name, array in arrays.items()} for slot in range(len(self.numbers))]
