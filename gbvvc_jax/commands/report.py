"""`gbvvc report`: a finished run's statistics and page, again."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gbvvc_jax.commands.request import Request
from gbvvc_jax.commands.steps.finish import evaluate_run, publish
from gbvvc_jax.config import Changes
from gbvvc_jax.errors import InputError
from gbvvc_jax.report.summary import summary
from gbvvc_jax.storage.records import Records
from gbvvc_jax.storage.results import load_results, read_figures
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support.terminal import say

CHANGEABLE = ("data.adjust", "data.severity", "report.consequences", "report.aliases")


def main(request: Request) -> int:
    """Write the report again, and print the run's summary."""
    if len(request.paths) + ("workdir" in request.flags) > 1:
        raise InputError("report takes one run: gbvvc report DIR")
    workdir = Workdir(request.paths[0] if request.paths else request.workdir)
    write_report(workdir.path, request.changes)
    print(summary(load_results(workdir)), flush=True)
    say(f"Wrote {workdir.report}")
    return 0


def write_report(workdir: str | Path, changes: Changes = None) -> dict[str, Any]:
    """Evaluate a finished run again, and write its report. Nothing is trained.

    Args:
        workdir: The run's folder.
        changes: New values of `data.adjust`, `data.severity`, `report.consequences` or `report.aliases`.
            Columns that were named before stay named, and IDs are hidden again.

    Returns:
        What `results.json` now holds.
    """
    folder, changes = Workdir(Path(workdir).expanduser()), changes or {}
    settings = folder.finished_run().settings.changed({"report.aliases": True, **changes})
    if fixed := sorted(changes.keys() - {*CHANGEABLE}):
        raise InputError(
            f"a report cannot change {fixed[0]}, only {', '.join(CHANGEABLE)}. To correct or add "
            f"covariates, repeat the run's own command"
        )
    with folder.claimed():
        before, records = load_results(folder), Records.of_finished_run(folder)
        predictions = records.predictions()
        evaluation = evaluate_run(predictions, settings, before.evaluation.retraining)
        evaluation = replace(evaluation, unlearned=before.evaluation.unlearned)
        publish(records, predictions, replace(before, evaluation=evaluation), settings)
        return read_figures(folder)
