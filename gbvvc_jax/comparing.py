"""Finished runs side by side, each against the first on the subjects that both scored."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.statistics import Sample
from gbvvc_jax.report.reading import HeldOut, read_held_out, read_results
from gbvvc_jax.workdir import Workdir


class _Run(NamedTuple):
    results: dict[str, Any]
    saved: dict[str, Any]  # run.json
    held_out: HeldOut

    @property
    def positive(self) -> int:
        return int(self.results["classes"].index(self.results["positive"]))


def compare(*workdirs: str | Path) -> list[dict[str, Any]]:
    """For each run: `name`, `results`, `config`, `dam` with intervals, `gain` over the first, and `notes`.

    `gain` is None for the first run, and for one that cannot be paired with it: `notes` then says why.
    """
    folders = [Workdir(Path(workdir).expanduser()) for workdir in workdirs]
    if len(folders) < 2:
        raise InputError("compare takes two finished runs or more: gbvvc compare DIR DIR ...")
    runs, names = list(map(_read, folders)), [folder.path.resolve().name for folder in folders]
    compared = []
    for number, (name, run) in enumerate(zip(names, runs, strict=True), 1):
        held_out = run.held_out
        gain, notes = _against(run, runs[0]) if number > 1 else (None, [])
        notes += ["its data is SYNTHETIC"] * run.results["synthetic"]
        notes += [f"PARTIAL: {len(held_out.ids)} subjects are scored"] * run.results["partial"]
        compared.append(
            {
                "name": name if names.count(name) == 1 else f"{name} ({number})",
                "results": run.results,
                "config": run.saved["config"],
                "dam": Sample(held_out.truth, run.positive).figures(held_out.scores["dam"])
                if held_out.ids
                else {},
                "gain": gain,
                "notes": notes,
            }
        )
    return compared


def _read(workdir: Workdir) -> _Run:
    results = read_results(workdir)
    return _Run(results, workdir.saved(), read_held_out(workdir, results))


def _against(run: _Run, first: _Run) -> tuple[dict[str, Any] | None, list[str]]:
    if reason := _why_unpaired(run, first):
        return None, [f"not paired, since {reason}"]
    _, ours, theirs = np.intersect1d(run.held_out.ids, first.held_out.ids, return_indices=True)
    if not len(ours):
        return None, ["not paired, since no subject is scored in both"]
    own, other = run.held_out.scores["dam"].among(ours), first.held_out.scores["dam"].among(theirs)
    if run.positive != first.positive:
        own = own._replace(score=1 - own.score, offset=-own.offset)
    differences = {
        f"paired on the {len(ours)} subjects that both scored": len(ours) < run.results["subjects"],
        "it has other features or rows": run.saved["rows"] != first.saved["rows"],
        "it has other folds": (run.held_out.fold[ours] != first.held_out.fold[theirs]).any(),
    }
    gain = Sample(first.held_out.truth[theirs], first.positive).paired(own, other)
    return {"subjects": len(ours), **gain}, [note for note, holds in differences.items() if holds]


def _why_unpaired(run: _Run, first: _Run) -> str:
    """IDs such as 1, 2, 3 recur in unrelated corpora, so some in common are not enough."""
    ours, theirs = ({subject: own[0] for subject, own in each.saved["rows"].items()} for each in (run, first))
    if ours.keys() != theirs.keys():
        return f"it has other subjects ({len(ours.keys() ^ theirs.keys())} are in only one of the two)"
    if relabelled := sum(ours[subject] != theirs[subject] for subject in ours):
        return f"{relabelled} of its subjects have other labels"
    if run.positive != first.positive and len(run.results["classes"]) > 2:
        return "it has another positive class"
    return ""
