"""`gbvvc compare`: finished runs side by side, each against the first on the subjects that both scored."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gbvvc_jax.commands.request import Request
from gbvvc_jax.commands.steps.outputs import csv_outputs
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.comparison import compare_predictions
from gbvvc_jax.report.comparison import ComparedRun, comparison_text, one_table, write_comparison_page
from gbvvc_jax.report.exports import write_csv
from gbvvc_jax.storage.audits import paired_as_json
from gbvvc_jax.storage.json_values import as_json
from gbvvc_jax.storage.records import Records
from gbvvc_jax.storage.results import load_results, read_figures
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support.terminal import say


def main(request: Request) -> int:
    """Print the comparison, and write it to `--output` if that is given."""
    if fixed := sorted(request.changes.keys() - {"report.aliases"}):
        raise InputError(f"compare shows runs as they are, and cannot change {fixed[0]}")
    runs = compare_runs([Workdir(path) for path in request.paths])
    if "output" in request.flags:
        output = Path(request.flags["output"]).expanduser()
        if output.suffix.lower() not in (".html", ".csv"):
            raise InputError("give --output=FILE.html or --output=FILE.csv")
        if output.suffix.lower() == ".csv":
            write_csv(csv_outputs(request)[0], one_table(runs))
        elif Workdir(output.parent).owns(output):
            raise InputError(f"--output would overwrite {output}, the report of the run in that folder")
        else:
            write_comparison_page(output, runs, request.settings.report.aliases)
        say(f"Wrote {output}")
    print(comparison_text(runs))
    return 0


def compare(*workdirs: str | Path) -> list[dict[str, Any]]:
    """Set finished runs side by side.

    Args:
        *workdirs: The folders of two runs or more. The others are compared with the first.

    Returns:
        For each run: its `name`, its `results` and `config`, under `dam` the headline detector's figures
        with intervals, its `gain` over the first run, and `notes`. `gain` is None for the first run, and
        for one that cannot be paired with it. The `notes` then say why.
    """
    folders = [Workdir(Path(workdir).expanduser()) for workdir in workdirs]
    return [
        {
            "name": run.name,
            "results": read_figures(folder),
            "config": run.config,
            run.evaluation.protocol.headline.key: as_json(run.compared.performance) or {},
            "gain": paired_as_json(run.compared.pairing),
            "notes": run.notes,
        }
        for folder, run in zip(folders, compare_runs(folders), strict=True)
    ]


def compare_runs(folders: Sequence[Workdir]) -> list[ComparedRun]:
    """Load the runs in these `folders`, and set each against the first."""
    if len(folders) < 2:
        raise InputError("compare takes two finished runs or more: gbvvc compare DIR DIR ...")
    compared = compare_predictions([Records.of_finished_run(folder).predictions() for folder in folders])
    names = [folder.path.resolve().name for folder in folders]
    return [
        ComparedRun(
            name if names.count(name) == 1 else f"{name} ({number})",
            load_results(folder).evaluation,
            folder.finished_run().config,
            own,
        )
        for number, (name, folder, own) in enumerate(zip(names, folders, compared, strict=True), 1)
    ]
