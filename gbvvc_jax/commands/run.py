"""`gbvvc run`: the whole experiment."""

from gbvvc_jax import experiment
from gbvvc_jax.commands.request import Request
from gbvvc_jax.report.summary import summary
from gbvvc_jax.terminal import say


def run(request: Request) -> int:
    results = experiment.run(request.config, request.workdir)
    if results is None:
        return 0
    print(f"\n{summary(results)}", flush=True)
    say(f"Results are in {request.workdir}; start with report.html")
    return 1 if results["failed_folds"] or results["model"] == "failed" else 0
