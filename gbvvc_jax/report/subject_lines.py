"""One cross-validation's records as the lines of `subjects.csv`, and their means."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gbvvc_jax.evaluation.accuracy import subject_figures, summarize
from gbvvc_jax.evaluation.offsets import fold_offsets
from gbvvc_jax.model.arrays import Arrays
from gbvvc_jax.training.runs import RunTable, Variant

DETECTORS = ("icm", "dam")
ENCODERS = ("icm", "ism", "usm")
COLUMNS = (
    *("subject", "condition"),
    *(f"{model}_{figure}" for model in DETECTORS for figure in ("acc", "vote", "score")),
    *("ism_acc", "usm_acc"),
    *(f"{encoder}_strong" for encoder in ENCODERS),
    *("fold", "status"),
    *(f"{model}_offset" for model in DETECTORS),
)
Line = dict[str, Any]


def subject_lines(
    table: RunTable, variant: Variant, folds: Sequence[Arrays], has_offsets: bool
) -> list[Line]:
    """A failed fold's lines have no figures, and a deal's only DAM's."""
    split, lines = table.split(variant), []
    subjects = split.corpus.subjects
    detectors = ["dam"] if variant.deal else DETECTORS
    scored = [number for number, record in enumerate(folds) if not record["failed"]]
    offsets = {model: np.zeros(len(folds)) for model in detectors}
    for model in detectors if has_offsets and scored else ():
        levels = [folds[number][f"{model}.reference"][table.positive] for number in scored]
        offsets[model][scored] = fold_offsets(
            levels, [split.labels[split.held_out[number]] for number in scored]
        )
    for number, record in enumerate(folds):
        for subject in split.held_out[number]:
            line = {
                "subject": subjects.ids[subject],
                "condition": subjects.labels[subject],
                "fold": number + 1,
                "status": "failed" if record["failed"] else "ok",
            }
            lines.append(line)
            if record["failed"]:
                continue
            own = table.corpus.subject[record["rows"]] == subject
            for model in detectors:
                hers = subject_figures(
                    record[f"{model}.probabilities"][own], split.labels[subject], table.positive
                )
                line |= {f"{model}_{name}": value for name, value in hers.items()}
                line[f"{model}_offset"] = float(offsets[model][number])
            if not variant.deal:
                line |= {f"{model}_acc": float(record[f"{model}.accuracy"]) for model in ("ism", "usm")}
                for encoder in ENCODERS:
                    attacks = record[f"{encoder}_probe.accuracy"], record[f"{encoder}_probe.lda_accuracy"]
                    line[f"{encoder}_strong"] = float(np.maximum(*attacks))
    return sorted(lines, key=lambda line: line["subject"])


def figures(table: RunTable, lines: Sequence[Line]) -> dict[str, Any]:
    """`condition` and `speaker` of `results.json`."""
    scored = [line for line in lines if line["status"] == "ok"]
    positive = table.corpus.subjects.classes[table.positive]
    return summarize(
        {name: [line[name] for line in scored] for name in COLUMNS if all(name in line for line in scored)},
        [line["condition"] == positive for line in scored],
    )
