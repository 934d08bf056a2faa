"""From the folds' records to the files that a researcher reads."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gbvvc_jax import files
from gbvvc_jax.model.arrays import Arrays
from gbvvc_jax.records import Records
from gbvvc_jax.report import further_runs
from gbvvc_jax.report.bottleneck import bottleneck_figures
from gbvvc_jax.report.subject_lines import COLUMNS, DETECTORS, figures, subject_lines
from gbvvc_jax.report.tables import ROW_KEYS, row_keys, write_blocks
from gbvvc_jax.training.runs import RunTable, Variant
from gbvvc_jax.workdir import FORMAT_VERSION, Workdir


def write_results(records: Records) -> dict[str, Any]:
    """Write the first seed's tables, and return the figures that follow from the records."""
    table, workdir = records.table, records.workdir
    corpus, subjects = table.corpus, table.corpus.subjects
    chosen = [records.chosen(Variant(), fold) for fold in table.folds_of(Variant())]
    folds, final = chosen[: len(table.folds)], chosen[len(table.folds) :]
    for fold in table.folds_of(Variant()):
        records.promote(fold)
    lines = subject_lines(table, Variant(), folds, records.has_offsets)
    files.write_csv(
        workdir.subjects, COLUMNS, ([_cell(line.get(name)) for name in COLUMNS] for line in lines)
    )
    _write_predictions(table, folds, workdir)
    files.write_csv(workdir.curves, ("fold", "phase", "curve", "epoch", "value"), _curves(chosen, len(folds)))

    scored, own = sum(line["status"] == "ok" for line in lines), figures(table, lines)
    return {
        "format_version": FORMAT_VERSION,
        "synthetic": corpus.synthetic,
        "partial": scored < len(subjects.ids) or bool(table.config.split.limit),
        "subjects": len(subjects.ids),
        "scored_subjects": scored,
        "rows": len(corpus.features),
        "rows_are_recordings": corpus.rows_are_recordings,
        "validation_shares_files": table.split(Variant()).splits_files,
        "classes": subjects.classes,
        "positive": subjects.classes[table.positive],
        "folds": len(folds),
        "failed_folds": [number for number, record in enumerate(folds, 1) if record["failed"]],
        "model": "none" if not final else "failed" if final[0]["failed"] else "saved",
        **own,
        "seeds": further_runs.seeds(records),
        "permutation": further_runs.permutation_test(records, own["condition"]["dam"]["auc"]),
        "selection": further_runs.selection(records),
        "bottleneck": bottleneck_figures(records, folds),
    }


def _write_predictions(table: RunTable, folds: Sequence[Arrays], workdir: Workdir) -> None:
    header = [*ROW_KEYS, "fold"]
    header += [f"{model}_p_{label}" for model in DETECTORS for label in table.corpus.subjects.classes]
    blocks = (
        (
            [*row_keys(table.corpus, record["rows"]), [number] * len(record["rows"])],
            np.hstack([record[f"{model}.probabilities"] for model in DETECTORS]),
        )
        for number, record in enumerate(folds, 1)
        if not record["failed"]
    )
    write_blocks(workdir.predictions, header, blocks)


def _curves(records: Sequence[Arrays], folds: int) -> Iterator[list[Any]]:
    for number, record in enumerate(records, 1):
        for name in sorted(record):
            phase, is_curve, curve = name.partition(".curve.")
            for epoch, value in enumerate(record[name] if is_curve else [], 1):
                yield [number if number <= folds else "final", phase, curve, epoch, _cell(value)]


def _cell(value: Any) -> Any:
    return None if value != value else value  # a figure that does not exist is NaN
