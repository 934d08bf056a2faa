"""Training one process's share of the runs so that no interruption loses more than a minute."""

import time
from collections.abc import Callable
from pathlib import Path

from gbvvc_jax import files, runtime
from gbvvc_jax.cluster import Cluster
from gbvvc_jax.model_files import save_model
from gbvvc_jax.terminal import progress, say
from gbvvc_jax.training import checkpoints
from gbvvc_jax.training.outcome import conclude
from gbvvc_jax.training.phases import protocol
from gbvvc_jax.training.splits import RunTable
from gbvvc_jax.training.trainer import Position, Trainer, Wave
from gbvvc_jax.workdir import FORMAT_VERSION, Workdir


def train_share(table: RunTable, workdir: Workdir, cluster: Cluster) -> None:
    share = range(cluster.rank, len(table), cluster.size)
    finished = {number for number in range(len(table)) if workdir.record(number).exists()}
    pending = [number for number in share if number not in finished]
    with cluster.leader_first("checkpoints"):
        begun = checkpoints.load(workdir.checkpoints, finished)
    if not pending:
        return
    files.private_folder(workdir.folds)
    # The layout follows the whole share, not what is left of it, so that resuming changes no rounding.
    with Trainer(table, protocol(table.config), len(share)) as trainer, runtime.deferred_signals() as signals:
        placement, whole = trainer.placement, trainer.work(Position(len(trainer.phases)))
        done = whole * (len(share) - len(pending))
        done += sum(trainer.work(begun[number].position) for number in pending if number in begun)
        say(
            f"Training {len(share)} runs on {len(placement.devices)} x {placement.devices[0].device_kind}, "
            f"{placement.wave} at a time" + (f"; resuming at {done / whole / len(share):.0%}" if done else "")
        )

        def must_leave() -> bool:
            return bool(signals or cluster.departures())

        with progress("Training", whole * len(share), done) as advance:
            for wave in trainer.waves(pending, begun):
                _train_wave(wave, workdir, must_leave, advance)
                if must_leave():
                    break


def _train_wave(
    wave: Wave, workdir: Workdir, must_leave: Callable[[], bool], advance: Callable[[float], None]
) -> None:
    trainer, saved_at = wave.trainer, time.monotonic()
    latest: Path | None = None
    while not wave.done:
        before = trainer.work(wave.position)
        wave.advance()
        advance((trainer.work(wave.position) - before) * len(wave.numbers))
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
        record, model = conclude(trainer.table, run, finished)
        folder = files.private_folder(workdir.fold(number))
        if model:
            save_model(model, folder)
        files.write_arrays(workdir.record(number), record, FORMAT_VERSION)
    if latest:
        checkpoints.discard(latest)
