"""Training one process's share of the runs so that no interruption loses more than a minute."""

import time
from collections.abc import Callable
from pathlib import Path

from gbvvc_jax import files, runtime
from gbvvc_jax.cluster import Cluster
from gbvvc_jax.records import Records
from gbvvc_jax.terminal import progress, say
from gbvvc_jax.training import checkpoints
from gbvvc_jax.training.outcome import conclude
from gbvvc_jax.training.phases import detector_protocol, protocol
from gbvvc_jax.training.trainer import Trainer, Wave


def train_share(records: Records, cluster: Cluster) -> None:
    table, workdir = records.table, records.workdir
    groups = [
        (protocol(table.config), table.numbers(*table.repeats)),
        (detector_protocol(table.config), table.numbers(*table.deals)),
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
    with Trainer(table, needed[0], count) as trainer, runtime.deferred_signals() as signals:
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
                    _train_wave(wave, records, must_leave, advance)
                    if must_leave():
                        return


def _train_wave(
    wave: Wave, records: Records, must_leave: Callable[[], bool], advance: Callable[[float], None]
) -> None:
    trainer, workdir, saved_at = wave.trainer, records.workdir, time.monotonic()
    latest: Path | None = None
    while not wave.done:
        before = trainer.work(wave.phases, wave.position)
        wave.advance()
        advance((trainer.work(wave.phases, wave.position) - before) * len(wave.numbers))
        is_due = time.monotonic() - saved_at >= trainer.table.config.runtime.checkpoint_seconds
        if leaving := must_leave():
            trainer.stop_compiling()  # it would slow the checkpoint down
        if leaving or is_due:
            previous, latest = latest, checkpoints.save(workdir.checkpoints, wave.progress())
            saved_at = time.monotonic()
            if previous:
                checkpoints.discard(previous)
        if leaving:
            return
    for run, (number, finished) in zip(wave.runs, wave.progress().items(), strict=True):
        records.save(number, conclude(trainer.table, run, finished))
    if latest:
        checkpoints.discard(latest)
