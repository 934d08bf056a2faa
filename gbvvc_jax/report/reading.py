"""A run's own tables, read back."""

import csv
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax import files
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.intervals import Floats
from gbvvc_jax.evaluation.statistics import Scores
from gbvvc_jax.files import unescape_cell
from gbvvc_jax.workdir import FORMAT_VERSION, Workdir

DETECTORS = ("icm", "dam")
PHASES = ("icm", "ism", "dam", "usm")


class HeldOut(NamedTuple):
    """The scored subjects of `subjects.csv`, with their rows of `predictions.csv`."""

    ids: list[str]
    truth: NDArray[np.intp]  # class numbers
    fold: NDArray[np.intp]  # counted from 1
    scores: dict[str, Scores]  # by detector
    rows: list[NDArray[np.float32]]  # each subject's probabilities [rows, detectors, classes]

    def numbers(self, ids: Sequence[str]) -> NDArray[np.intp]:
        """Their positions among `ids`."""
        position = {subject: number for number, subject in enumerate(ids)}
        return np.array([position[subject] for subject in self.ids], np.intp)


def read_columns(path: Path, names: Sequence[str], or_zero: Sequence[str] = ()) -> Iterator[list[str]]:
    """The cells of `names`, then of `or_zero`, which the table may lack."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = csv.reader(file)
            header = [unescape_cell(name) for name in next(lines)]
            columns = [header.index(name) for name in names]
            present = [header.index(name) for name in or_zero if name in header]
            absent = ["0"] * (len(or_zero) - len(present))
            yield from ([line[column] for column in columns + present] + absent for line in lines)
    except (ValueError, IndexError, StopIteration, csv.Error) as error:
        raise changed(path) from error


def changed(path: Path) -> InputError:
    return InputError(f"{path} is not as the run wrote it: delete report.html and repeat the run's command")


def read_held_out(workdir: Workdir, results: Mapping[str, Any]) -> HeldOut:
    """A spreadsheet that saved the table may have turned 007 into 7."""
    classes, count = results["classes"], results["scored_subjects"]
    offsets = [f"{model}_offset" for model in DETECTORS]  # 55936fb wrote none
    lines = read_columns(workdir.subjects, ["status", "subject", "condition", "fold"], offsets)
    scored = sorted([unescape_cell(i), unescape_cell(c), *rest] for ok, i, c, *rest in lines if ok == "ok")
    known = workdir.saved()["rows"]
    ids = [line[0] for line in scored]
    if not len(set(ids)) == len(ids) == count or any(known.get(i, [None])[0] != c for i, c, *_ in scored):
        raise changed(workdir.subjects)
    try:
        fold, *columns = np.array([line[2:] for line in scored], float).reshape(count, 1 + len(offsets)).T
    except ValueError as error:
        raise changed(workdir.subjects) from error
    truth = np.array([classes.index(line[1]) for line in scored], np.intp)
    rows, positive = _read_predictions(workdir, classes, ids), classes.index(results["positive"])
    scores = {
        model: Scores.of([own[:, number] for own in rows], truth, positive, columns[number])
        for number, model in enumerate(DETECTORS)
    }
    return HeldOut(ids, truth, fold.astype(np.intp), scores, rows)


def _read_predictions(
    workdir: Workdir, classes: Sequence[str], ids: Sequence[str]
) -> list[NDArray[np.float32]]:
    """For each of these subjects, probabilities [her rows, detectors, classes]."""
    names = [f"{model}_p_{label}" for model in DETECTORS for label in classes]
    cells: dict[str, list[str]] = {}
    for subject, *values in read_columns(workdir.predictions, ["subject", *names]):
        cells.setdefault(subject, []).extend(values)
    try:
        rows = {unescape_cell(subject): np.array(own, np.float32) for subject, own in cells.items()}
        return [rows[subject].reshape(-1, len(DETECTORS), len(classes)) for subject in ids]
    except (KeyError, ValueError) as error:
        raise changed(workdir.predictions) from error


def read_curves(workdir: Workdir, folds: Collection[int]) -> dict[str, dict[str, Floats]]:
    """These folds' curves [folds, epochs], by phase and name. The probes' are left out."""
    position = {str(fold): number for number, fold in enumerate(folds)}
    points: dict[str, dict[str, list[tuple[int, int, float]]]] = {phase: {} for phase in PHASES}
    lines = read_columns(workdir.curves, ("fold", "phase", "curve", "epoch", "value"))
    for fold, phase, name, epoch, value in lines:
        if value and fold in position and phase in points:
            points[phase].setdefault(name, []).append((position[fold], int(epoch) - 1, float(value)))

    def grid(own: list[tuple[int, int, float]]) -> Floats:
        rows, columns, values = zip(*own, strict=True)
        curves = np.full((len(folds), max(columns) + 1), np.nan)
        curves[rows, columns] = values
        return np.where(np.isfinite(curves), curves, np.nan)

    return {
        phase: {name: grid(own) for name, own in named.items()} for phase, named in points.items() if named
    }


def read_results(workdir: Workdir) -> dict[str, Any]:
    if not workdir.run.exists():
        raise InputError(f"{workdir.path} holds no run")
    if not workdir.results.exists():
        raise InputError(f"the run in {workdir.path} is not finished: the command that began it goes on")
    return files.read_versioned_json(workdir.results, FORMAT_VERSION)
