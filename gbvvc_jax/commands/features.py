"""`gbvvc features`: the feature store, and its rows as a table."""

from gbvvc_jax import files
from gbvvc_jax.commands.request import Request, outputs
from gbvvc_jax.features.store import write_store
from gbvvc_jax.loading import open_with_any_classes, store_of, to_corpus
from gbvvc_jax.report.tables import write_rows
from gbvvc_jax.terminal import say
from gbvvc_jax.workdir import Workdir


def features(request: Request) -> int:
    config, workdir = request.config, Workdir(request.workdir)
    output, labels = outputs(request, "subjects") if request.flags.get("output") else (None, None)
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
