"""`gbvvc report`: a finished run's statistics and page, again."""

from gbvvc_jax import reporting
from gbvvc_jax.commands.request import Request
from gbvvc_jax.errors import InputError
from gbvvc_jax.report.summary import summary
from gbvvc_jax.terminal import say
from gbvvc_jax.workdir import Workdir


def report(request: Request) -> int:
    if len(request.paths) + ("workdir" in request.flags) > 1:
        raise InputError("report takes one run: gbvvc report DIR")
    folder = request.paths[0] if request.paths else request.workdir
    print(summary(reporting.report(folder, request.changes)), flush=True)
    say(f"Wrote {Workdir(folder).report}")
    return 0
