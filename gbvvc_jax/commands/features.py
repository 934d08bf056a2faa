"""`gbvvc features`: the feature store, and its rows as a table."""

from pathlib import Path

from ml_collections import ConfigDict

from gbvvc_jax import files
from gbvvc_jax.commands.request import Request, outputs
from gbvvc_jax.corpus.types import Corpus, Manifest
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.store import why_to_keep, write_store
from gbvvc_jax.loading import open_with_any_classes, shared_store
from gbvvc_jax.report.tables import write_rows
from gbvvc_jax.terminal import say
from gbvvc_jax.workdir import Workdir


def _rows(
    source: Manifest | Corpus, features: ConfigDict, store: Path | None, is_named: bool = False
) -> Corpus:
    """The source's rows, which `store` then holds. One that the user named keeps rows of another kind."""
    if isinstance(source, Corpus):
        settings = source.feature_settings
    else:
        from gbvvc_jax.features.extract import extract, feature_settings

        settings = feature_settings(features)
    if store and is_named and (why := why_to_keep(store, settings, source, is_asked=True)):
        raise InputError(
            f"the store {store} {why}: give the same settings, name another features.store, or delete it"
        )
    if isinstance(source, Manifest):
        return extract(source, features, store)
    if store:
        write_store(store, source)
    return source


def features(request: Request) -> int:
    config, workdir = request.config, Workdir(request.workdir)
    output, labels = outputs(request, "subjects") if request.flags.get("output") else (None, None)
    store = shared_store(config, workdir) or workdir.store
    with workdir.claimed():
        if not config.data.path:  # the cohort is written into the workdir
            workdir.check_config(config, synthetic=True)
        source = open_with_any_classes(config, workdir.cohort)
        if workdir.owns(store):
            workdir.check_rows(corpus := _rows(source, config.features, None))
        else:
            corpus = _rows(source, config.features, store, is_named=bool(config.features.store))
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
