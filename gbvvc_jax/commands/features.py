"""`gbvvc features`: the feature store, and its rows as a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gbvvc_jax.commands.request import Request
from gbvvc_jax.commands.steps.load import open_with_any_classes, shared_store, to_corpus
from gbvvc_jax.commands.steps.outputs import csv_outputs
from gbvvc_jax.corpus.types import Corpus, Manifest
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.extract import extract
from gbvvc_jax.features.joined import JoinedSets
from gbvvc_jax.features.recorded import feature_settings
from gbvvc_jax.features.store import why_not_to_overwrite, write_store
from gbvvc_jax.fields.data import FeatureSettings
from gbvvc_jax.storage import identity
from gbvvc_jax.storage.tables import Column, row_table, write_table
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support.terminal import say


def main(request: Request) -> int:
    """Write the feature store and, if `--output` is given, the same rows and their labels as CSV files."""
    settings, workdir = request.settings, Workdir(request.workdir)
    output, labels = csv_outputs(request, "subjects") if request.flags.get("output") else (None, None)
    store = shared_store(settings.features, workdir) or workdir.store
    with workdir.claimed():
        if not settings.data.path:  # the cohort is written into the workdir
            identity.check_settings(workdir, settings, synthetic=True)
        source = open_with_any_classes(settings, cohort=workdir.cohort)
        if workdir.owns(store):
            identity.check_rows(workdir, corpus := to_corpus(source, settings.features))
        else:
            corpus = _stored(source, settings.features, store)
    subjects = corpus.subjects
    size = f"{len(corpus.features):,} rows of {len(subjects.ids)} subjects: {store}"
    say("\n".join([*map(str, corpus.notes), size]))
    if output and labels:
        write_table(output, row_table(corpus, corpus.feature_names, corpus.features))
        say(f"Wrote {output}")
        if any(subjects.labels):
            write_table(labels, [Column("subject", subjects.ids), Column("condition", subjects.labels)])
            say(f"Wrote {labels}: to train on the table, give this as data.subjects")
    return 0


def _stored(source: Manifest | Corpus, features: FeatureSettings, store: Path) -> Corpus:
    """Put the source's rows into `store`. One that the user named keeps rows of another kind."""

    def check(recorded: Mapping[str, Any] | None) -> None:
        if features.store and (why := why_not_to_overwrite(store, recorded, source, is_asked=True)):
            raise InputError(
                f"the store {store} {why}: give the same settings, name another features.store, or delete it"
            )

    if isinstance(source, Corpus):
        check(source.feature_settings)
        write_store(store, source)
        return source
    check(feature_settings(features, (sets := JoinedSets(features)).recorded))
    return extract(source, features, store, sets=sets)
