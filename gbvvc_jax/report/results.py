"""From the folds' records to the files that a researcher reads."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gbvvc_jax import files
from gbvvc_jax.evaluation.accuracy import subject_figures, summarize
from gbvvc_jax.model.arrays import Arrays
from gbvvc_jax.model_files import load_model, save_model
from gbvvc_jax.report.card import model_card
from gbvvc_jax.report.tables import ROW_KEYS, row_keys, write_blocks
from gbvvc_jax.training.splits import RunTable
from gbvvc_jax.workdir import FORMAT_VERSION, Workdir

DETECTORS = ("icm", "dam")
ENCODERS = ("icm", "ism", "usm")
COLUMNS = (
    *("subject", "condition"),
    *(f"{model}_{figure}" for model in DETECTORS for figure in ("acc", "vote", "score")),
    *("ism_acc", "usm_acc"),
    *(f"{encoder}_strong" for encoder in ENCODERS),
    *("fold", "status"),
)


def write_results(table: RunTable, workdir: Workdir) -> None:
    corpus, subjects = table.corpus, table.corpus.subjects
    records = [files.read_arrays(workdir.record(number), FORMAT_VERSION) for number in range(len(table))]
    folds = [record for record, held_out in zip(records, table.held_out, strict=True) if len(held_out)]
    lines = sorted(_subject_lines(table, folds), key=lambda line: line["subject"])
    files.write_csv(
        workdir.subjects, COLUMNS, ([_cell(line.get(name)) for name in COLUMNS] for line in lines)
    )
    _write_predictions(table, folds, workdir)
    files.write_csv(
        workdir.curves, ("fold", "phase", "curve", "epoch", "value"), _curves(records, len(folds))
    )

    scored, positive = [line for line in lines if line["status"] == "ok"], subjects.classes[table.positive]
    results = {
        "format_version": FORMAT_VERSION,
        "synthetic": corpus.synthetic,
        "partial": len(scored) < len(subjects.ids) or bool(table.config.split.limit),
        "subjects": len(subjects.ids),
        "scored_subjects": len(scored),
        "rows": len(corpus.features),
        "rows_are_recordings": corpus.rows_are_recordings,
        "validation_shares_files": table.splits_files,
        "classes": subjects.classes,
        "positive": positive,
        "folds": len(folds),
        "failed_folds": [number for number, record in enumerate(folds, 1) if record["failed"]],
        "model": "none" if len(folds) == len(records) else "failed" if records[-1]["failed"] else "saved",
        **summarize(
            {name: [line[name] for line in scored] for name in COLUMNS},
            [line["condition"] == positive for line in scored],
        ),
    }
    if results["model"] == "saved":
        model = load_model(workdir.fold(len(folds)))
        save_model(model, workdir.model)
        with files.replacing(workdir.model / "README.md") as file:
            file.write(model_card(model, results))
    files.write_json(workdir.results, results)


def _subject_lines(table: RunTable, folds: Sequence[Arrays]) -> Iterator[dict[str, Any]]:
    corpus, truths = table.corpus, table.corpus.subjects.class_numbers
    for number, record in enumerate(folds):
        for subject in table.held_out[number]:
            line = {
                "subject": corpus.subjects.ids[subject],
                "condition": corpus.subjects.labels[subject],
                "fold": number + 1,
                "status": "failed" if record["failed"] else "ok",
            }
            if not record["failed"]:
                own = corpus.subject[record["rows"]] == subject
                for model in DETECTORS:
                    figures = subject_figures(
                        record[f"{model}.probabilities"][own], truths[subject], table.positive
                    )
                    line |= {f"{model}_{name}": value for name, value in figures.items()}
                line |= {f"{model}_acc": float(record[f"{model}.accuracy"]) for model in ("ism", "usm")}
                for encoder in ENCODERS:
                    attacks = record[f"{encoder}_probe.accuracy"], record[f"{encoder}_probe.lda_accuracy"]
                    line[f"{encoder}_strong"] = float(np.maximum(*attacks))
            yield line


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
