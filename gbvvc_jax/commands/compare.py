"""`gbvvc compare`: finished runs side by side."""

from pathlib import Path

from gbvvc_jax import comparing
from gbvvc_jax.commands.request import Request, outputs
from gbvvc_jax.errors import InputError
from gbvvc_jax.report import comparison
from gbvvc_jax.report.blocks import as_text
from gbvvc_jax.terminal import say
from gbvvc_jax.workdir import Workdir


def compare(request: Request) -> int:
    if fixed := sorted(request.changes.keys() - {"report.aliases"}):
        raise InputError(f"compare shows runs as they are, and cannot change {fixed[0]}")
    runs = comparing.compare(*request.paths)
    if "output" in request.flags:
        from gbvvc_jax.report.page import write_page, write_table

        output = Path(request.flags["output"]).expanduser()
        if output.suffix.lower() not in (".html", ".csv"):
            raise InputError("give --output=FILE.html or --output=FILE.csv")
        if output.suffix.lower() == ".csv":
            write_table(outputs(request)[0], comparison.one_table(runs))
        elif Workdir(output.parent).owns(output):
            raise InputError(f"--output would overwrite {output}, the report of the run in that folder")
        else:
            write_page(output, "Runs compared", comparison.sections(runs, request.config.report.aliases))
        say(f"Wrote {output}")
    tables = as_text(comparison.figures(runs)), as_text(comparison.gains(runs))
    print(*tables, *comparison.notes(runs), comparison.CAUTION, sep="\n")
    return 0
