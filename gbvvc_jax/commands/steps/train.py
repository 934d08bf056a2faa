"""Training one process's share of the runs, so that no interruption loses more than a minute."""

import time
from collections.abc import Callable
from pathlib import Path

from gbvvc_jax.fields.execution import RuntimeSettings
from gbvvc_jax.storage import checkpoints
from gbvvc_jax.storage.fold_models import FoldModels
from gbvvc_jax.storage.records import Records
from gbvvc_jax.support import files
from gbvvc_jax.support.cluster import Cluster
from gbvvc_jax.support.signals import deferred_signals
from gbvvc_jax.support.terminal import progress, say
from gbvvc_jax.training.record import trained_run
from gbvvc_jax.training.runs import RunTable
from gbvvc_jax.training.trainer import Trainer, Wave


def train_share(records: Records, cluster: Cluster, runtime: RuntimeSettings) -> None:
    """Train those of this process's runs that have no record yet, from their checkpoints if there are any.

    Args:
        records: The table of runs, and where their records go.
        cluster: The processes that share the runs.
        runtime: How the runs are placed, and how often they are saved.
    """
    table, workdir = records.table, records.workdir
    if cluster.leads:
        _mention_warmup(table)
    groups = [
        (table.protocol.phases, table.numbers(*table.repeats)),
        (table.protocol.headline_only().phases, table.numbers(*table.permutations)),
    ]
    finished = {number for _, numbers in groups for number in numbers if records.path(number).exists()}
    with cluster.leader_first("checkpoints"):
        begun = checkpoints.load(workdir.checkpoints, finished)
    shares = [(phases, numbers[cluster.rank :: cluster.size]) for phases, numbers in groups]
    needed = [phases for phases, numbers in shares if not finished.issuperset(numbers)]
    if not needed:
        return
    files.private_folder(workdir.folds)
    # The layout follows the whole share, not what is left of it, so that resuming changes no rounding.
    count = sum(len(numbers) for _, numbers in shares)
    with Trainer(table, needed[0], count, runtime.width) as trainer, deferred_signals() as signals:
        placement = trainer.placement
        whole = sum(trainer.work(phases) * len(numbers) for phases, numbers in shares)
        done = sum(
            trainer.work(phases, begun[number].position if number in begun else None)
            for phases, numbers in shares
            for number in numbers
            if number in begun or number in finished
        )
        say(
            f"Training {count} runs on {len(placement.devices)} x {placement.devices[0].device_kind}, "
            f"{placement.wave} at a time" + (f"; resuming at {done / whole:.0%}" if done else "")
        )

        def must_leave() -> bool:
            return bool(signals or cluster.departures())

        with progress("Training", whole, done) as advance:
            for phases, numbers in shares:
                for wave in trainer.waves([n for n in numbers if n not in finished], begun, phases):
                    _train_wave(wave, records, runtime.checkpoint_seconds, must_leave, advance)
                    if must_leave():
                        return


def _train_wave(
    wave: Wave,
    records: Records,
    checkpoint_seconds: float,
    must_leave: Callable[[], bool],
    advance: Callable[[float], None],
) -> None:
    trainer, table, saved_at = wave.trainer, records.table, time.monotonic()
    latest: Path | None = None
    while not wave.done:
        before = trainer.work(wave.phases, wave.position)
        wave.advance()
        advance((trainer.work(wave.phases, wave.position) - before) * len(wave.numbers))
        if leaving := must_leave():
            trainer.stop_compiling()  # it would slow the checkpoint down
        if leaving or time.monotonic() - saved_at >= checkpoint_seconds:
            previous, latest = latest, checkpoints.save(records.workdir.checkpoints, wave.progress())
            saved_at = time.monotonic()
            if previous:
                checkpoints.discard(previous)
        if leaving:
            return
    for run, (number, finished) in zip(wave.runs, wave.progress().items(), strict=True):
        record, models = trained_run(table, table.protocol_for(table.key(number).variant), run, finished)
        FoldModels(records).save(number, models)
        records.save(number, record)
    if latest:
        checkpoints.discard(latest)


def _mention_warmup(table: RunTable) -> None:
    """The paper's schedule counts steps, and was made for 36,528 rows."""
    optimizer, role = table.recipe.optimizer, table.protocol.reference
    phase = table.protocol.phases[role.key]
    steps = phase.epochs * phase.passes[0].length(int(table[0].training.size))
    if optimizer.schedule == "exponential" and steps < optimizer.warmup_steps:
        say(
            f"The {role.title} ends after {steps:,} steps, within the warm-up of {optimizer.warmup_steps:,}, "
            "so it may learn little: --config=study suits a corpus of any size"
        )
