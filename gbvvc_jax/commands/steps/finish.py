"""From the records of a run's trained folds to its tables, figures, model and report."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.commands.steps.prepare import columns_of
from gbvvc_jax.confounds.choice import Confounds
from gbvvc_jax.evaluation.evaluate import evaluate
from gbvvc_jax.evaluation.linear_test import linear_test
from gbvvc_jax.evaluation.remainders import remainders
from gbvvc_jax.evaluation.retraining import evaluate_retraining
from gbvvc_jax.evaluation.types import Evaluation, Retraining
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.privacy.bottleneck import bottleneck_figures
from gbvvc_jax.privacy.encoders import audit_encoders
from gbvvc_jax.privacy.types import AGAINST_SPEAKERS
from gbvvc_jax.report.aliases import write_key
from gbvvc_jax.report.card import model_card
from gbvvc_jax.report.run_page import write_run_page
from gbvvc_jax.report.study import Study
from gbvvc_jax.storage import identity, tables
from gbvvc_jax.storage.fold_models import FoldModels
from gbvvc_jax.storage.models import load_model, save_model
from gbvvc_jax.storage.records import Records
from gbvvc_jax.storage.results import RunResults, save_results
from gbvvc_jax.support import files
from gbvvc_jax.support.terminal import say
from gbvvc_jax.training.predictions import Predictions


def finish(records: Records, settings: Settings) -> None:
    """Evaluate a run whose folds all have their `records`, and write everything that a researcher reads."""
    table, workdir, models = records.table, records.workdir, FoldModels(records)
    workdir.report.unlink(missing_ok=True)  # it would tell of earlier results
    models.keep_best()
    predictions, headline = records.predictions(), table.protocol.headline.key
    tables.write_table(workdir.subjects, tables.subject_table(predictions))
    tables.write_table(workdir.predictions, tables.prediction_table(predictions))
    tables.write_table(workdir.curves, tables.curve_table(predictions))

    evaluation = evaluate_run(predictions, settings, evaluate_retraining(table, records.tried))

    def embed(fold: int, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return models.load(fold, headline).embeddings(rows, np.random.default_rng(0))  # these are never shown

    evaluation = replace(evaluation, unlearned=remainders(predictions, table.unlearned, embed))
    privacy = None  # a speaker who is held out alone cannot be told from anybody
    if any(len(predictions.held_out(fold)) > 1 for fold in table.folds):
        privacy, _ = audit_encoders(predictions, models.load, settings.audit.within, AGAINST_SPEAKERS)
    detectors = (models.load(fold, headline) for fold in predictions.scored_folds)
    results = RunResults(
        evaluation, privacy, bottleneck_figures(table.recipe.bottleneck, table.corpus, detectors)
    )
    if evaluation.overview.model == "saved":
        save_model(models.load(table.final, headline), workdir.model)
    try:
        publish(records, predictions, results, settings)
    except ModuleNotFoundError as error:  # a GPU host may have little but JAX
        say(f"No report without {error.name}: run `gbvvc report` on this workdir elsewhere")


def evaluate_run(predictions: Predictions, settings: Settings, retraining: Retraining) -> Evaluation:
    """Evaluate under the covariates that `settings` name. The linear permutation test follows them too."""
    corpus, stats = predictions.corpus, settings.recipe.stats
    columns = columns_of(corpus.subjects, settings)
    if stats.test == "linear" and stats.permutations:
        adjusted = Confounds.of(corpus, columns).adjusted(corpus.subjects.class_numbers)
        test = linear_test(corpus, predictions.positive, adjusted, settings.recipe)
        retraining = replace(retraining, permutation=test)
    return evaluate(predictions, columns, retraining)


def publish(records: Records, predictions: Predictions, results: RunResults, settings: Settings) -> None:
    """Write the model card, `results.json` and, last of all, the report.

    Args:
        records: The run.
        predictions: Its main cross-validation.
        results: Its figures.
        settings: Those under which the figures were made.
    """
    workdir = records.workdir
    if results.evaluation.overview.model == "saved" and workdir.model.is_dir():
        with files.replacing(workdir.model / "README.md") as file:
            file.write(model_card(load_model(workdir.model), results))
    save_results(workdir, results)
    identity.record_later_settings(workdir, settings)
    run = workdir.finished_run()
    study = Study(
        predictions, results, settings.report.aliases, run.config, run.versions, FoldModels(records).load
    )
    write_key(workdir.aliases, study.corpus.subjects.ids, study.aliases)
    write_run_page(workdir.report, study)
