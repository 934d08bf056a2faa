"""The whole experiment in a workdir: corpus, every fold, results. Run again, it goes on where it stopped."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from gbvvc_jax import files, runtime
from gbvvc_jax.cluster import Cluster, join
from gbvvc_jax.corpus.checks import check_corpus
from gbvvc_jax.corpus.describe import describe, positive_class
from gbvvc_jax.corpus.types import Corpus, Manifest, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.features import store as stores
from gbvvc_jax.loading import Given, open_source, shared_store, table_stamp, to_corpus
from gbvvc_jax.terminal import say
from gbvvc_jax.training.phases import protocol
from gbvvc_jax.training.runs import RunTable
from gbvvc_jax.training.splits import check_splits
from gbvvc_jax.workdir import FORMAT_VERSION, Workdir, identify


def run(config: ConfigDict, path: Path, given: Given = None) -> dict[str, Any] | None:
    """Return what `results.json` holds; of several processes, only the first does."""
    workdir, cluster = Workdir(path), join(config.runtime)
    try:
        asked, config = config, workdir.widened(config)
        with ExitStack() as stack:
            if cluster.leads:
                stack.enter_context(workdir.claimed())
                is_unfinished = _prepare(config, asked, workdir, given)
                cluster.tell("work", "train" if is_unfinished else "finished")
            else:
                is_unfinished = cluster.hear("work") == "train"
                workdir.check_config(config)
            if is_unfinished:
                _train(config, workdir, stores.read_store(workdir.store), cluster)
            if not cluster.leads:
                return None
            shutil.rmtree(workdir.checkpoints, ignore_errors=True)
            return files.read_versioned_json(workdir.results, FORMAT_VERSION)
    except BaseException as error:
        cluster.leave(error)
        raise


def _prepare(config: ConfigDict, asked: ConfigDict, workdir: Workdir, given: Given) -> bool:
    """Put the corpus into the workdir, and tell whether work is left. Another run is left untouched."""
    workdir.check_config(config, synthetic=given is None and not config.data.path)
    stamp = table_stamp(config) if given is None else None
    if stamp and stamp == workdir.saved().get("stamp") and workdir.is_finished(config):
        return False
    source = open_source(config, workdir.cohort, given)
    shared, audio, is_sound = shared_store(config, workdir), None, True
    if isinstance(source, Manifest):
        from gbvvc_jax.features import inventory as inventories

        inventory = inventories.take_inventory(source, shared or workdir.store)
        # Otherwise extraction refuses the problems, together with its own.
        if is_sound := not inventories.known_problems(source, inventory):
            positive_class(source.subjects, config.data.positive)
            check_splits(config, source.subjects)
        audio = identify(source.subjects, inventories.digest_subjects(source, inventory))
        is_same = is_sound and workdir.check_audio(audio)
    else:
        check_corpus(source)
        is_same = workdir.check_rows(source)
    if is_same and workdir.is_finished(config) and workdir.has_covariates(source.subjects):
        return False
    runtime.start(config.runtime)
    if is_sound:
        _forget_vanished_columns(config, asked, source.subjects)
        _check_later_fields(config, source.subjects)
    corpus = _own_rows(source, workdir) if is_same and isinstance(source, Manifest) else None
    if corpus is None:
        # Audio that may not be this run's must not replace the rows in its store.
        places = (workdir.store, shared) if is_same or not workdir.run.exists() else ()
        corpus = to_corpus(source, config.features, *places)
    check_corpus(corpus)
    check_splits(config, corpus.subjects)
    say(describe(corpus, positive_class(corpus.subjects, config.data.positive), bool(config.data.positive)))
    workdir.begin(config, corpus, audio, None if audio else stamp)
    return not workdir.is_finished(config)


def _own_rows(manifest: Manifest, workdir: Workdir) -> Corpus | None:
    """Those that the run began with, however they would be read today, with the manifest's covariates."""
    try:
        corpus = stores.read_store(workdir.store)
    except InputError:
        return None
    ours = {*corpus.subjects.ids}
    notes = dict.fromkeys([*manifest.notes, *(note for note in corpus.notes if note.startswith("Dropped"))])
    subjects = manifest.subjects.among([subject in ours for subject in manifest.subjects.ids])
    return replace(corpus, subjects=subjects, notes=tuple(notes), read_with=manifest.read_with)


def _forget_vanished_columns(config: ConfigDict, asked: ConfigDict, subjects: Subjects) -> None:
    """A column that only an earlier command named may have been renamed or removed since."""
    from gbvvc_jax.evaluation.covariates import FACTS, find_covariate

    for section, field in (("data", "severity"), ("report", "consequences")):
        if not asked[section][field]:
            named, kept = config[section][field], []
            for name in filter(None, [named] if field == "severity" else map(str.strip, named.split(","))):
                try:
                    find_covariate(subjects, name, field, FACTS)
                    kept.append(name)
                except InputError:
                    say(f"The column {name!r} is gone, so {section}.{field} no longer names it.")
            config[section][field] = ",".join(kept)


def _check_later_fields(config: ConfigDict, subjects: Subjects) -> None:
    """A misspelt column should not cost hours of training."""
    from gbvvc_jax.analysis import check_columns
    from gbvvc_jax.run_privacy import groups

    check_columns(subjects, config)
    groups(subjects, config.audit.within)


def _train(config: ConfigDict, workdir: Workdir, corpus: Corpus, cluster: Cluster) -> None:
    # A finished run is shown again without importing JAX.
    from gbvvc_jax.concluding import conclude_run
    from gbvvc_jax.records import Records
    from gbvvc_jax.resumable import train_share

    records = Records(RunTable(corpus, config), workdir)
    if cluster.leads:
        _mention_warmup(records.table)
    train_share(records, cluster)
    cluster.meet("trained")
    if cluster.leads:
        conclude_run(records)
    cluster.meet("written")


def _mention_warmup(table: RunTable) -> None:
    """The paper's schedule counts steps, and was made for 36,528 rows."""
    config = table.config
    icm = protocol(config)["icm"]
    steps = icm.epochs * icm.passes[0].length(int(table[0].training.size))
    if config.optimizer.schedule == "exponential" and steps < config.optimizer.warmup_steps:
        say(
            f"ICM ends after {steps:,} steps, within the warm-up of {config.optimizer.warmup_steps:,}, "
            "so it may learn little: --config=fast suits a corpus of any size"
        )
