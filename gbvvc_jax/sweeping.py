"""Utility against privacy: one K-fold run without an adversary, with each, and with each bottleneck."""

from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from gbvvc_jax import experiment, files
from gbvvc_jax.config import load_config
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.store import read_store
from gbvvc_jax.loading import Given
from gbvvc_jax.report.page import write_page
from gbvvc_jax.report.trade_off import trade_off_sections
from gbvvc_jax.terminal import say
from gbvvc_jax.workdir import Workdir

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


def sweep(config: ConfigDict, path: Path, given: Given = None) -> dict[str, dict[str, Any]]:
    """Each point's `results.json`, by the name of its workdir in `path`. Writes `sweep.html` there."""
    if config.runtime.coordinator:
        raise InputError("a sweep runs in one process: leave runtime.coordinator out")
    folds = {"split.folds": config.split.folds or FOLDS}
    configs = {name: load_config(config, folds | changes) for name, changes in POINTS.items()}
    if not path.exists():
        files.private_folder(path)
    points = {}
    for number, (name, own) in enumerate(configs.items(), 1):
        say(f"Run {number} of {len(configs)}: {name}")
        points[name] = experiment.run(own, path / name, given) or {}
        given = read_store(Workdir(path / name).store)  # audio is read once
    write_page(path / "sweep.html", "Utility against privacy", trade_off_sections(points))
    return points
