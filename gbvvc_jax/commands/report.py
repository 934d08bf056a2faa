"""`gbvvc report`: a finished run's statistics and page, again."""

from gbvvc_jax import reporting
from gbvvc_jax.commands.request import Request
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.reporting import FIELDS
from gbvvc_jax.report.summary import summary
from gbvvc_jax.terminal import say


def report(request: Request) -> int:
    if len(request.paths) + ("workdir" in request.flags) > 1:
        raise InputError("report takes one run: gbvvc report DIR")
    folder = request.paths[0] if request.paths else request.workdir
    changes = {
        name: request.config[name] for name, field in FIELDS.items() if request.config[name] != field.default
    }
    print(summary(reporting.report(folder, changes)), flush=True)
    say(f"Wrote {folder / 'report.html'}")
    return 0
