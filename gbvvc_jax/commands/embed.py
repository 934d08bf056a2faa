"""`gbvvc embed`: a saved model's embedding of every row."""

import numpy as np

from gbvvc_jax.commands.request import Request
from gbvvc_jax.commands.steps.new_rows import apply_by_subject, model_and_rows
from gbvvc_jax.commands.steps.outputs import csv_outputs
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.model.trained import Model
from gbvvc_jax.storage.tables import Column, row_table, write_table
from gbvvc_jax.support.terminal import say


def main(request: Request) -> int:
    """Write the embeddings to `--output`."""
    (output,) = csv_outputs(request)
    write_table(output, embedding_table(*model_and_rows(request)))
    say(f"Wrote {output}. Embeddings are not anonymous: guard them like the recordings.")
    return 0


def embedding_table(model: Model, corpus: Corpus) -> list[Column]:
    """Apply the encoder of `model` to `corpus`. Return a table with a line per row."""
    embeddings = np.concatenate(apply_by_subject(model.embeddings, corpus))
    return row_table(corpus, [f"z{number}" for number in range(embeddings.shape[1])], embeddings)
