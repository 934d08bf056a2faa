"""Putting a run's corpus into its workdir, after every check that can be made before training."""

from dataclasses import replace

from gbvvc_jax.commands.steps.load import Given, open_source, shared_store, table_stamp, to_corpus
from gbvvc_jax.confounds.choice import Confounds
from gbvvc_jax.confounds.columns import NamedColumns, named_columns
from gbvvc_jax.corpus.checks import check_corpus
from gbvvc_jax.corpus.labels import positive_class
from gbvvc_jax.corpus.notes import Topic
from gbvvc_jax.corpus.types import Corpus, Manifest, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.store import CACHE, read_store
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.privacy.groups import speaker_groups
from gbvvc_jax.report.corpus import before_training, describe
from gbvvc_jax.storage import identity
from gbvvc_jax.storage.tables import condition_table, write_table
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support import runtime
from gbvvc_jax.support.terminal import say
from gbvvc_jax.training.split import check_folds


def prepare(asked: Settings, workdir: Workdir, given: Given) -> Settings | None:
    """Read the data and bind the workdir to it. A workdir that holds another run is left untouched.

    Args:
        asked: The settings of this command.
        workdir: The run's folder, which this process has claimed.
        given: Data in memory, in place of `data.path`.

    Returns:
        The settings with which the run goes on, or None if it is finished.
    """
    settings, run = identity.inherited(workdir, asked), workdir.read_run()
    identity.check_settings(workdir, settings, synthetic=given is None and not settings.data.path)
    stamp = table_stamp(settings.data) if given is None else None
    if stamp and run and stamp == run.stamp and identity.is_finished(workdir, settings):
        return None
    source = open_source(settings, given, cohort=workdir.cohort)
    shared, audio, is_sound = shared_store(settings.features, workdir), None, True
    if isinstance(source, Manifest):
        from gbvvc_jax.audio.inventory import digest_subjects, known_problems, take_inventory

        inventory = take_inventory(source, (shared or workdir.store) / CACHE)
        # Otherwise extraction refuses the problems, together with its own.
        is_sound = not known_problems(source, inventory)
        audio = identity.fingerprints(source.subjects, digest_subjects(source, inventory))
        is_same = is_sound and identity.check_audio(workdir, audio)
    else:
        check_corpus(source)
        is_same = identity.check_rows(workdir, source)
    if (
        is_same
        and identity.is_finished(workdir, settings)
        and identity.has_covariates(workdir, source.subjects)
    ):
        return None
    runtime.start(settings.runtime.cpu_devices)
    if is_sound:  # a misspelt column should not cost hours of extracting and training
        settings = identity.without_vanished_columns(settings, asked, source.subjects)
        columns_of(source.subjects, settings)
        speaker_groups(source.subjects, settings.audit.within)
        check_folds(source.subjects, settings.recipe)
    own = _own_rows(source, workdir) if is_same and isinstance(source, Manifest) else None
    # Audio that may not be this run's must not replace the rows in its store.
    store, shared = (workdir.store, shared) if is_same or not run else (None, None)
    corpus = to_corpus(source, settings.features, store, shared, stored=own)
    check_corpus(corpus)
    check_folds(corpus.subjects, settings.recipe)
    say(describe(corpus, settings.data.positive))
    columns = columns_of(corpus.subjects, settings)
    confounds = Confounds.of(corpus, columns)
    identity.begin(workdir, settings, corpus, audio, None if audio else stamp, columns)
    if corpus.recording_conditions:
        write_table(workdir.conditions, condition_table(corpus))
    say(before_training(corpus, confounds, workdir.conditions))
    return None if identity.is_finished(workdir, settings) else settings


def columns_of(subjects: Subjects, settings: Settings) -> NamedColumns:
    """Find among these subjects' covariates those that `settings` name."""
    positive = positive_class(subjects, settings.data.positive)
    data = settings.data
    return named_columns(subjects, positive, data.severity, settings.report.consequences, data.adjust)


def _own_rows(manifest: Manifest, workdir: Workdir) -> Corpus | None:
    """The rows that the run began with, however they would be read today, with the manifest's covariates."""
    try:
        corpus = read_store(workdir.store)
    except InputError:
        return None
    ours = {*corpus.subjects.ids}
    notes = {
        note.text: note
        for note in (*manifest.notes, *(n for n in corpus.notes if n.topic is Topic.EXTRACTION))
    }
    subjects = manifest.subjects.among([subject in ours for subject in manifest.subjects.ids])
    return replace(corpus, subjects=subjects, notes=tuple(notes.values()), read_with=manifest.read_with)
