"""`gbvvc predict` and `gbvvc embed`: a saved model on new data."""

from gbvvc_jax import applying, files, runtime
from gbvvc_jax.commands.request import Request, outputs
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.errors import InputError
from gbvvc_jax.model.trained import Model
from gbvvc_jax.model_files import load_model
from gbvvc_jax.report.tables import write_rows
from gbvvc_jax.terminal import say


def predict(request: Request) -> int:
    output, rows_output = outputs(request, "rows")
    model, corpus = _model_and_rows(request)
    per_row = applying.probabilities(model, corpus)
    columns = applying.per_subject(model, corpus, per_row)
    write_rows(rows_output, corpus, applying.probability_names(model), per_row)
    files.write_csv(output, list(columns), zip(*columns.values(), strict=True))
    say(f"Wrote {output} and {rows_output}. They are for research on groups, never for screening a person.")
    return 0


def embed(request: Request) -> int:
    (output,) = outputs(request)
    model, corpus = _model_and_rows(request)
    embeddings = applying.embeddings(model, corpus)
    write_rows(output, corpus, applying.embedding_names(embeddings), embeddings)
    say(f"Wrote {output}. Embeddings are not anonymous: guard them like the recordings.")
    return 0


def _model_and_rows(request: Request) -> tuple[Model, Corpus]:
    if not request.flags.get("model"):
        raise InputError("give --model=DIR")
    runtime.start(request.config.runtime)
    model = load_model(request.flags["model"])
    corpus = applying.rows_for(model, applying.new_source(model, request.config))
    for note in (*corpus.notes, *["This model was trained on SYNTHETIC voices."] * model.synthetic):
        say(note)
    return model, corpus
