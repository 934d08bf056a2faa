"""`gbvvc run`: a whole study in a workdir. Run again, it goes on where it stopped."""

import shutil
from contextlib import ExitStack

from gbvvc_jax.commands.request import Request
from gbvvc_jax.commands.steps.load import Given
from gbvvc_jax.commands.steps.prepare import prepare
from gbvvc_jax.fields.execution import RuntimeSettings
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.report.summary import summary
from gbvvc_jax.storage import identity
from gbvvc_jax.storage.records import Records
from gbvvc_jax.storage.results import load_results
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support import runtime
from gbvvc_jax.support.cluster import Cluster, Message
from gbvvc_jax.support.terminal import say


def main(request: Request) -> int:
    """Run the study and print its summary. The exit status is 1 if any training diverged."""
    workdir = Workdir(request.workdir)
    if not run_study(request.settings, workdir):
        return 0
    results = load_results(workdir)
    print(f"\n{summary(results)}", flush=True)
    say(f"Results are in {request.workdir}; start with report.html")
    overview = results.evaluation.overview
    return 1 if overview.failed_folds or overview.model == "failed" else 0


def run_study(settings: Settings, workdir: Workdir, given: Given = None) -> bool:
    """Do whatever the run in a workdir still lacks: reading, training, evaluating and reporting.

    Args:
        settings: All settings.
        workdir: The run's folder.
        given: Data in memory, in place of `data.path`.

    Returns:
        Whether this is the process that wrote the results. Of several, only the first is.
    """
    cluster = _join(settings.runtime)
    try:
        with ExitStack() as stack:
            going_on = None
            if cluster.leads:
                stack.enter_context(workdir.claimed())
                going_on = prepare(settings, workdir, given)
                cluster.send("work", Message.TRAIN if going_on else Message.FINISHED)
            elif cluster.receive("work") is Message.TRAIN:
                identity.check_settings(workdir, going_on := identity.inherited(workdir, settings))
            if going_on:
                _train_and_finish(going_on, workdir, cluster)
            if cluster.leads:
                shutil.rmtree(workdir.checkpoints, ignore_errors=True)
            return cluster.leads
    except BaseException as error:
        cluster.leave(error)
        raise


def _join(settings: RuntimeSettings) -> Cluster:
    if not settings.coordinator:
        return Cluster()
    from gbvvc_jax.support.distributed import join

    runtime.start(settings.cpu_devices)
    return join(settings.coordinator, settings.processes, settings.process)


def _train_and_finish(settings: Settings, workdir: Workdir, cluster: Cluster) -> None:
    from gbvvc_jax.commands.steps import finish, train  # a finished run is shown without JAX

    records = Records.of(workdir, settings)
    train.train_share(records, cluster, settings.runtime)
    cluster.meet("trained")
    if cluster.leads:
        finish.finish(records, settings)
    cluster.meet("written")
