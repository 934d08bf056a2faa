"""`gbvvc predict`: a saved model's probabilities of new subjects."""

import numpy as np

from gbvvc_jax.commands.request import Request
from gbvvc_jax.commands.steps.new_rows import apply_by_subject, model_and_rows
from gbvvc_jax.commands.steps.outputs import csv_outputs
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.evaluation.scores import vote
from gbvvc_jax.model.trained import Model
from gbvvc_jax.storage.tables import Column, row_table, write_table
from gbvvc_jax.support.terminal import say


def main(request: Request) -> int:
    """Write a table of subjects to `--output`, and one of rows beside it."""
    output, rows_output = csv_outputs(request, "rows")
    per_subject, per_row = probability_tables(*model_and_rows(request))
    write_table(rows_output, per_row)
    write_table(output, per_subject)
    say(f"Wrote {output} and {rows_output}. They are for research on groups, never for screening a person.")
    return 0


def probability_tables(model: Model, corpus: Corpus) -> tuple[list[Column], list[Column]]:
    """Apply `model` to `corpus`. Return a table with a line per subject, and one with a line per row."""
    own, names = apply_by_subject(model.probabilities, corpus), [f"p_{label}" for label in model.classes]
    means = np.array([rows.mean(0, np.float64) for rows in own]).T.tolist()
    per_subject = [
        Column("subject", list(corpus.subjects.ids)),
        Column("rows", [len(rows) for rows in own]),
        Column("predicted", [model.classes[vote(rows)] for rows in own]),
        Column("score", means[model.classes.index(model.positive)]),
        *map(Column, names, means),
    ]
    return per_subject, row_table(corpus, names, np.concatenate(own))
