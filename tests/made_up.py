"""Runs with made-up probabilities, so that statistics and pages are tested without training."""

from dataclasses import replace

import numpy as np
from small import small_corpus

from gbvvc_jax.commands.steps.prepare import columns_of
from gbvvc_jax.config import load_settings
from gbvvc_jax.confounds.choice import Confounds
from gbvvc_jax.confounds.columns import NamedColumns
from gbvvc_jax.evaluation.evaluate import evaluate
from gbvvc_jax.evaluation.types import Retraining
from gbvvc_jax.storage import identity, tables
from gbvvc_jax.storage.records import Records
from gbvvc_jax.storage.results import RunResults, save_results
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.training.predictions import FoldRecord
from gbvvc_jax.training.runs import MAIN, RunTable

ACCURACY = {"ism": 0.8, "usm": 0.2, "icm_probe": 0.4, "ism_probe": 0.9, "usm_probe": 0.3}


def cohort(subjects=40, classes=2, effect=1.5, **fields):
    """Subjects' fields (`ids`, `labels`, `covariates`) may be given. Rows per subject tell no class."""
    corpus = small_corpus(subjects, classes, effect=effect)
    rows = corpus.second < 2
    arrays = {name: getattr(corpus, name)[rows] for name in ("features", "subject", "recording", "second")}
    return replace(corpus, subjects=replace(corpus.subjects, **fields), **arrays)


def covariates_of(corpus):
    return Confounds.of(corpus, NamedColumns()).known(corpus.subjects.class_numbers)


def made_up_settings(changes=None):
    return load_settings("final", {"split.folds": 4, **(changes or {})})


def made_up_predictions(corpus, changes=None, skill=3.0, seed=0, failed=()):
    """`skill` is how far the true class's logit leads: one number, or the plain and the adversarial one's."""
    settings = made_up_settings(changes)
    table, random = RunTable(corpus, settings.recipe, settings.data.positive), np.random.default_rng(seed)
    truth, classes = corpus.subjects.class_numbers, corpus.subjects.classes
    logits = np.broadcast_to(skill, 2)[:, None] * np.eye(len(classes))[truth][:, None]
    logits = (logits + random.normal(size=logits.shape))[corpus.subject]  # [rows, detectors, classes]
    odds = np.exp(logits + 0.5 * random.normal(size=logits.shape))
    probabilities = (odds / odds.sum(2, keepdims=True)).astype(np.float32)

    def record(fold):
        rows = np.flatnonzero(np.isin(corpus.subject, table.partition(MAIN).held_out[fold]))
        own = dict(zip(("icm", "dam"), probabilities[rows].swapaxes(0, 1), strict=True))
        return FoldRecord(rows, fold + 1 in failed, own, accuracy=ACCURACY, lda_accuracy=ACCURACY)

    return table.predictions(MAIN, [[record(fold)] for fold in table.folds_of(MAIN)])


def made_up_evaluation(corpus, changes=None, retraining=None, **options):
    columns = columns_of(corpus.subjects, made_up_settings(changes))
    return evaluate(made_up_predictions(corpus, changes, **options), columns, retraining or Retraining())


def made_up_run(path, corpus, changes=None, **options):
    """A finished workdir, but for its models and its report."""
    workdir, settings = Workdir(path), made_up_settings(changes)
    identity.begin(workdir, settings, corpus, None, None, columns_of(corpus.subjects, settings))
    predictions = made_up_predictions(corpus, changes, **options)
    records = Records(RunTable(corpus, settings.recipe, settings.data.positive), workdir)
    for number, record in enumerate(filter(None, (*predictions.folds, predictions.final))):
        records.save(number, record)
    tables.write_table(workdir.subjects, tables.subject_table(predictions))
    save_results(workdir, RunResults(made_up_evaluation(corpus, changes, **options)))
    return workdir
