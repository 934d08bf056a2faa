"""What the results say of a bottleneck: the use of its codes, or its privacy budget."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gbvvc_jax.model.arrays import Arrays
from gbvvc_jax.model_files import load_model
from gbvvc_jax.records import Records

DELTA = 1e-5
COUNTED_ROWS = 4096


def bottleneck_figures(records: Records, folds: Sequence[Arrays]) -> dict[str, Any] | None:
    corpus, given = records.table.corpus, records.table.config.bottleneck
    if given.kind == "none":
        return None
    figures = {"kind": given.kind, "width": given.width}
    if given.kind == "laplace":
        return figures | budget(given.epsilon, int(np.bincount(corpus.subject).max()))
    if given.kind == "vq":
        rows = corpus.features[:: -(-len(corpus.features) // COUNTED_ROWS)]
        healthy = [
            load_model(records.workdir.fold(n)) for n, record in enumerate(folds) if not record["failed"]
        ]
        shares = [
            np.unique(each.embeddings(rows), axis=0, return_counts=True)[1] / len(rows) for each in healthy
        ]
        figures |= {
            "codes": given.codes,
            "codes_used": float(np.mean([len(p) for p in shares])) if shares else None,
            "perplexity": float(np.mean([np.exp(-p @ np.log(p)) for p in shares])) if shares else None,
        }
    return figures


def budget(epsilon: float, rows: int) -> dict[str, float]:
    """Of one row, and of a subject's `rows`: summed, or with a chance `delta` of failing, if that is less."""
    advanced = epsilon * (math.sqrt(2 * rows * math.log(1 / DELTA)) + rows * math.expm1(min(epsilon, 1)))
    return {
        "epsilon_per_row": epsilon,
        "most_rows": rows,
        "epsilon_per_subject": rows * epsilon,
        "epsilon_per_subject_advanced": min(advanced, rows * epsilon),
        "delta": DELTA,
    }
