"""The tables that a researcher reads, as columns. They are written as CSV, or handed out as DataFrames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.conditions import CODEC, CONDITIONS, measures, outlying, where_measurable
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.evaluation.scores import score_subjects
from gbvvc_jax.support import files
from gbvvc_jax.training.predictions import Predictions


class Column(NamedTuple):
    """A name, and a list or an array of cells. None is an empty cell."""

    name: str
    cells: Any


def write_table(path: Path, columns: Sequence[Column]) -> None:
    """Write columns as a CSV file."""
    files.write_csv(path, [name for name, _ in columns], zip(*(cells for _, cells in columns), strict=True))


def row_table(corpus: Corpus, names: Sequence[str], numbers: NDArray[np.float32]) -> list[Column]:
    """Lay out a line for each row of `corpus`: where it is from, then its `numbers` [rows, names]."""
    return [*_row_keys(corpus, np.arange(len(numbers))), *map(Column, names, numbers.T)]


def subject_table(predictions: Predictions) -> list[Column]:
    """Lay out `subjects.csv`: a line for each held-out subject. That of a failed fold has no figures."""
    subjects, protocol, scored = (
        predictions.corpus.subjects,
        predictions.protocol,
        score_subjects(predictions),
    )
    fold = {int(each): n for n in range(len(predictions.folds)) for each in predictions.held_out(n)}
    lines = sorted(fold, key=subjects.ids.__getitem__)

    def figures(name: str, values: NDArray) -> Column:
        by_subject = dict(zip(scored.subject.tolist(), values.tolist(), strict=True))
        return Column(name, [_cell(by_subject.get(each)) for each in lines])

    columns = [
        Column("subject", [subjects.ids[each] for each in lines]),
        Column("condition", [subjects.labels[each] for each in lines]),
    ]
    for key, own in scored.detectors.items():
        named = {"acc": own.accuracy, "vote": (own.vote == scored.truth).astype(int), "score": own.score}
        columns += [figures(f"{key}_{name}", values) for name, values in named.items()]
    encoders = [(each, scored.encoders[each.owner.key]) for each in protocol.encoders]
    return [
        *columns,
        *(figures(f"{each.speaker_key}_acc", own.own_head) for each, own in encoders if each.speaker_head),
        *(figures(f"{each.speaker_key}_strong", own.strong_probe) for each, own in encoders),
        Column("fold", [fold[each] + 1 for each in lines]),
        Column("status", ["failed" if predictions.folds[fold[each]].failed else "ok" for each in lines]),
        *(figures(f"{key}_offset", own.offset) for key, own in scored.detectors.items()),
    ]


def prediction_table(predictions: Predictions) -> list[Column]:
    """Lay out `predictions.csv`: each detector's probabilities of every row that was scored."""
    classes, folds = predictions.corpus.subjects.classes, predictions.scored_folds
    records = [predictions.folds[number] for number in folds]
    rows = np.concatenate([np.empty(0, int), *(record.rows for record in records)])
    columns = _row_keys(predictions.corpus, rows)
    columns.append(Column("fold", np.repeat(np.array(folds, int) + 1, [len(r.rows) for r in records])))
    for key in (role.key for role in predictions.protocol.detectors):
        own = np.vstack([np.empty((0, len(classes)), np.float32), *(r.probabilities[key] for r in records)])
        columns += [Column(f"{key}_p_{label}", values) for label, values in zip(classes, own.T, strict=True)]
    return columns


def curve_table(predictions: Predictions) -> list[Column]:
    """Lay out `curves.csv`: a line for each fold, phase, curve and epoch."""
    records = [
        *enumerate(predictions.folds, 1),
        *([("final", predictions.final)] if predictions.final else []),
    ]
    lines = [
        (fold, phase, name, epoch, _cell(value))
        for fold, record in records
        for phase, curves in sorted(record.curves.items())
        for name in sorted(curves)
        for epoch, value in enumerate(curves[name], 1)
    ]
    names = "fold", "phase", "curve", "epoch", "value"
    return [Column(name, [line[place] for line in lines]) for place, name in enumerate(names)]


def condition_table(corpus: Corpus) -> list[Column]:
    """Lay out `recording_conditions.csv`: a line for each recording, with the outlying ones first."""
    measured, owner, subjects = measures(corpus), corpus.recording_owners(), corpus.subjects
    known, reasons = where_measurable(measured), outlying(measured)
    columns = [
        Column("subject", np.array(subjects.ids)[owner]),
        Column("recording", corpus.recording_names),
        Column("condition", np.array(subjects.labels)[owner]),
        Column("outlying in", [*map(", ".join, reasons)]),
        *(Column(f"{each.name} ({each.unit})", known[each.key]) for each in CONDITIONS),
        Column(CODEC, known[CODEC]),
        Column("bit rate (kbit/s)", known["bit_rate"]),
        Column("spectral holes (%)", known["holes"]),
    ]
    order = np.argsort([not own for own in reasons], kind="stable")
    return [Column(name, [*map(_cell, np.array(cells)[order].tolist())]) for name, cells in columns]


def _row_keys(corpus: Corpus, rows: NDArray[np.integer]) -> list[Column]:
    return [
        Column("subject", [corpus.subjects.ids[subject] for subject in corpus.subject[rows]]),
        Column("recording", [corpus.recording_names[recording] for recording in corpus.recording[rows]]),
        Column("second", corpus.second[rows].tolist()),
    ]


def _cell(value: Any) -> Any:
    return None if value != value else value  # a figure that does not exist is NaN
