"""What each command does with its flags. Each imports only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ml_collections import ConfigDict

from gbvvc_jax import files, runtime
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.store import write_store
from gbvvc_jax.loading import open_with_any_classes, store_of, to_corpus
from gbvvc_jax.report.summary import summary
from gbvvc_jax.report.tables import write_rows
from gbvvc_jax.terminal import say
from gbvvc_jax.workdir import Workdir

if TYPE_CHECKING:
    from gbvvc_jax.model.trained import Model


class Request(NamedTuple):
    config: ConfigDict
    workdir: Path
    model: str
    output: str


def run(request: Request) -> int:
    from gbvvc_jax import experiment

    results = experiment.run(request.config, request.workdir)
    if results is None:
        return 0
    print(f"\n{summary(results)}", flush=True)
    say(f"Results are in {request.workdir}")
    return 1 if results["failed_folds"] or results["model"] == "failed" else 0


def features(request: Request) -> int:
    config, workdir = request.config, Workdir(request.workdir)
    output, labels = _outputs(request, "subjects") if request.output else (None, None)
    store = store_of(config, workdir) or workdir.store
    with workdir.claimed():
        if not config.data.path:  # the cohort is written into the workdir
            workdir.check_config(config, synthetic=True)
        source = open_with_any_classes(config, workdir.cohort)
        corpus = to_corpus(source, config.features, None if workdir.owns(store) else store)
        if workdir.owns(store):
            workdir.check_rows(corpus)
        elif corpus is source:
            write_store(store, corpus)
    say(
        "\n".join(
            [*corpus.notes, f"{len(corpus.features):,} rows of {len(corpus.subjects.ids)} subjects: {store}"]
        )
    )
    if output and labels:
        subjects = corpus.subjects
        write_rows(output, corpus, corpus.feature_names, corpus.features)
        say(f"Wrote {output}")
        if any(subjects.labels):
            files.write_csv(labels, ["subject", "condition"], zip(subjects.ids, subjects.labels, strict=True))
            say(f"Wrote {labels}: to train on the table, give this as data.subjects")
    return 0


def predict(request: Request) -> int:
    from gbvvc_jax import applying

    output, rows_output = _outputs(request, "rows")
    model, corpus = _model_and_rows(request)
    per_row = applying.probabilities(model, corpus)
    columns = applying.per_subject(model, corpus, per_row)
    write_rows(rows_output, corpus, applying.probability_names(model), per_row)
    files.write_csv(output, list(columns), zip(*columns.values(), strict=True))
    say(f"Wrote {output} and {rows_output}. They are for research on groups, never for screening a person.")
    return 0


def embed(request: Request) -> int:
    from gbvvc_jax import applying

    (output,) = _outputs(request)
    model, corpus = _model_and_rows(request)
    embeddings = applying.embeddings(model, corpus)
    write_rows(output, corpus, applying.embedding_names(embeddings), embeddings)
    say(f"Wrote {output}. Embeddings are not anonymous: guard them like the recordings.")
    return 0


def _model_and_rows(request: Request) -> tuple["Model", Corpus]:
    from gbvvc_jax.applying import new_source, rows_for
    from gbvvc_jax.model_files import load_model

    if not request.model:
        raise InputError("give --model=DIR")
    runtime.start(request.config.runtime)
    model = load_model(request.model)
    corpus = rows_for(model, new_source(model, request.config))
    for note in (*corpus.notes, *["This model was trained on SYNTHETIC voices."] * model.synthetic):
        say(note)
    return model, corpus


def _outputs(request: Request, *companions: str) -> list[Path]:
    """`--output`, and files that go with it: `scores.csv` has `scores.rows.csv`."""
    output = Path(request.output).expanduser()
    if output.suffix.lower() != ".csv":
        raise InputError("give --output=FILE.csv")
    paths = [output, *(output.with_suffix(f".{companion}.csv") for companion in companions)]
    data = request.config.data
    inputs = [
        Path(given).expanduser() for given in (data.path, data.subjects, f"{data.path}/manifest.csv") if given
    ]
    for path in filter(Path.exists, paths):
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"--output would overwrite the input {path}")
        if Workdir(path.parent).owns(path):
            raise InputError(f"--output would overwrite {path}, a result of the run in that folder")
    return paths
