"""`gbvvc sweep`: utility against privacy."""

from pathlib import Path

from gbvvc_jax import sweeping
from gbvvc_jax.commands.request import Request
from gbvvc_jax.report.blocks import as_text
from gbvvc_jax.report.trade_off import trade_off_notes, trade_off_table
from gbvvc_jax.terminal import say


def sweep(request: Request) -> int:
    path = request.workdir if "workdir" in request.flags else Path(f"{request.workdir}-sweep")
    points = sweeping.sweep(request.config, path)
    print(as_text(trade_off_table(points)), *trade_off_notes(points), sep="\n", flush=True)
    say(f"Wrote {path / 'sweep.html'}")
    return int(any(results["failed_folds"] for results in points.values()))
