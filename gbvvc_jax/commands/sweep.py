"""`gbvvc sweep`: one K-fold run without an adversary, with each adversary, and with each bottleneck."""

from pathlib import Path
from typing import Any

from gbvvc_jax.commands.request import Request
from gbvvc_jax.commands.run import run_study
from gbvvc_jax.commands.steps.load import Given
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.store import read_store
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.report.trade_off import trade_off_text, write_trade_off_page
from gbvvc_jax.storage.results import RunResults, load_results
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support import files
from gbvvc_jax.support.terminal import say

FOLDS = 6  # in place of leave-one-out, which has no two unseen speakers to compare
PLAIN = {"bottleneck.kind": "none"}
POINTS: dict[str, dict[str, Any]] = {
    "no-adversary": {**PLAIN, "dam.weight": 1, "dam.weights": ""},
    "cross-entropy": {**PLAIN, "dam.adversary": "cross_entropy"},
    "entropy": {**PLAIN, "dam.adversary": "entropy"},
    "class-entropy": {**PLAIN, "dam.adversary": "class_entropy"},
    "linear": {"bottleneck.kind": "linear", "bottleneck.width": 1},
    "vq": {"bottleneck.kind": "vq"},
    "laplace": {"bottleneck.kind": "laplace"},
}


def main(request: Request) -> int:
    """Run the sweep and print its table. The exit status is 1 if any fold diverged."""
    path = request.workdir if "workdir" in request.flags else Path(f"{request.workdir}-sweep")
    points = run_sweep(request.settings, path)
    print(trade_off_text(points), flush=True)
    say(f"Wrote {path / 'sweep.html'}")
    return int(any(results.evaluation.overview.failed_folds for results in points.values()))


def run_sweep(settings: Settings, path: Path, given: Given = None) -> dict[str, RunResults]:
    """Run each of `POINTS`, and write `sweep.html`.

    Args:
        settings: What the points have in common.
        path: The folder that gets a workdir for each point, and the page.
        given: Data in memory, in place of `data.path`.

    Returns:
        Each point's results, by the name of its workdir.
    """
    if settings.runtime.coordinator:
        raise InputError("a sweep runs in one process: leave runtime.coordinator out")
    split = settings.recipe.split
    folds = {"split.folds": split.folds if split.kind else split.folds or FOLDS}
    changed = {name: settings.changed(folds | changes) for name, changes in POINTS.items()}
    if not path.exists():
        files.private_folder(path)
    points = {}
    for number, (name, own) in enumerate(changed.items(), 1):
        say(f"Run {number} of {len(changed)}: {name}")
        run_study(own, workdir := Workdir(path / name), given)
        points[name], given = load_results(workdir), read_store(workdir.store)  # audio is read once
    write_trade_off_page(path / "sweep.html", points)
    return points
