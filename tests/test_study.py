"""The recommended recipe, on synthetic rows with far more features than subjects, and on synthetic voices."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from small import small_corpus, train

import gbvvc_jax
from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.evaluation.scores import score_subjects
from gbvvc_jax.main import main
from gbvvc_jax.training.projection import fit_projection
from gbvvc_jax.training.record import trained_run
from gbvvc_jax.training.runs import MAIN, RunTable, Variant
from gbvvc_jax.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("blank_plots")

SUBJECTS, FEATURES = 80, 1500


def wide_corpus(effect=0.2):
    """One row each. A few strong factors have nothing to do with the class, and 2% of cells are missing."""
    random, numbers = np.random.default_rng(0), np.arange(SUBJECTS, dtype=np.int32)
    rows = random.normal(size=(SUBJECTS, FEATURES)) + effect * np.outer(
        numbers % 2 * 2 - 1, np.ones(FEATURES)
    )
    rows += random.normal(size=(SUBJECTS, 5)) @ random.normal(size=(5, FEATURES))
    rows[random.random(rows.shape) < 0.02] = rows[:, 7] = np.nan
    return Corpus(
        Subjects(tuple(f"s{n:02}" for n in numbers), tuple("ab"[n % 2] for n in numbers)),
        tuple(f"f{n}" for n in range(FEATURES)),
        rows.astype(np.float32),
        numbers,
        numbers,
        0 * numbers,
        ("",) * SUBJECTS,
    )


def table_of(corpus, changes=None):
    return RunTable(corpus, load_settings("study", changes).recipe)


def test_the_first_outputs_are_ridge_regression_and_the_others_add_nothing_linear():
    random = np.random.default_rng(0)
    rows, label, weight = random.normal(size=(60, 200)), np.arange(60) % 3, random.dirichlet(np.ones(60))
    matrix, noise = fit_projection(rows.astype(np.float32), np.eye(3)[label, 1:], weight, 16, 1.5)
    for column, each in enumerate((1, 2)):
        theirs = Ridge(1.5**2).fit(rows, label == each, weight).coef_
        assert np.corrcoef(theirs, matrix[:, column])[0, 1] > 0.9999
    covariance = np.cov(rows @ matrix, rowvar=False, aweights=weight, bias=True)
    np.testing.assert_allclose(np.diag(covariance) + noise[0] ** 2, np.ones(18), atol=1e-4)
    np.testing.assert_allclose(covariance[:2, 2:], 0, atol=1e-4)


def test_a_classs_subjects_weigh_the_same():
    corpus = small_corpus(12)
    run = table_of(corpus)[0]
    subject = corpus.subject[run.training.index[: run.training.size]]
    totals = np.bincount(subject, run.row_weight[subject], 12)
    for label, rows in enumerate(run.group_sizes):
        own = totals[run.known & (run.label == label)]
        np.testing.assert_allclose(own, rows / len(own), rtol=1e-6)


def test_it_does_as_well_as_ridge_regression_and_shuffled_labels_stay_at_chance(optimized):
    corpus = wide_corpus()
    table, truth = (
        table_of(corpus, {"stats.permutations": 6, "stats.test": "network"}),
        corpus.subjects.class_numbers,
    )
    assert [*table.protocol.phases] == ["icm", "dam"]  # nobody has a second recording
    protocol, aucs = table.protocol.headline_only(), []
    with Trainer(table, protocol.phases, 10) as trainer:
        for variant in (MAIN, *table.permutations):
            done = trainer.train(table.numbers(variant))
            runs = [trained_run(table, protocol, table[n], state) for n, state in done.items()]
            predictions = replace(table.predictions(variant, [[r.record] for r in runs]), protocol=protocol)
            aucs.append(score_subjects(predictions).means().detectors["dam"].auc)
    record, model = runs[0].record, runs[0].models["dam"]
    np.testing.assert_allclose(
        model.probabilities(corpus.features[record.rows]), record.probabilities["dam"], atol=1e-4
    )

    rows, linear = np.nan_to_num(corpus.features), np.zeros(SUBJECTS)
    for held in table.partition(Variant()).held_out[:-1]:
        known = np.delete(np.arange(SUBJECTS), held)
        scaled = rows / np.maximum(rows[known].std(0, keepdims=True), 1e-6)
        linear[held] = Ridge(FEATURES).fit(scaled[known], truth[known]).predict(scaled[held])
    assert aucs[0] > roc_auc_score(truth, linear) - 0.02 > 0.65
    assert abs(np.mean(aucs[1:]) - 0.5) < 0.1


def test_a_held_out_subject_cannot_touch_their_fold():
    corpus = wide_corpus()
    tables = [table_of(corpus)]
    features = corpus.features.copy()
    features[tables[0].partition(MAIN).held_out[0]] *= -50
    tables.append(table_of(replace(corpus, features=features)))
    first, second = (trained_run(t, t.protocol, t[0], train(t, [0])[0]) for t in tables)
    assert not np.allclose(first.record.probabilities["dam"], second.record.probabilities["dam"])
    for key in ("icm", "dam"):
        np.testing.assert_equal(first.models[key].weights, second.models[key].weights)


def test_a_bottleneck_takes_the_linear_score_too():
    corpus = small_corpus(8, classes=3)
    table = table_of(corpus, {"bottleneck.kind": "vq", "bottleneck.codes": 2, "train.epochs": 1})
    protocol = table.protocol.headline_only()
    with Trainer(table, protocol.phases, 1) as trainer:
        model = trained_run(table, protocol, table[0], trainer.train([0])[0]).models["dam"]
    assert len(table.folds) == 8 and len(np.unique(model.embeddings(corpus.features).round(4), axis=0)) <= 2


def test_audio_goes_to_a_report_and_a_model_with_no_flag(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohort = {"subjects": 12, "recordings": 1, "seconds": 1, "effect": 4}
    assert main([f"--config.cohort.{name}={value}" for name, value in cohort.items()]) == 0
    run = tmp_path / "runs" / "study"
    results, page = json.loads((run / "results.json").read_text()), (run / "report.html").read_text()
    assert results["condition"]["dam"]["auc"] > 0.8 and results["speaker"]["usm"]["strong_accuracy"] is None
    assert results["permutation"]["p_value"] <= 0.05 and results["permutation"]["within"] == ["age"]
    assert [each["name"] for each in results["unlearned"]] == ["age"] and results["baselines"]["non_speech"]
    assert "whisper layer 2 mean (512 units)" in page and "openai/whisper-base" in page
    corpus, model = gbvvc_jax.load_corpus(run / "features"), gbvvc_jax.load_model(run)
    _, rows = gbvvc_jax.predict(model, run / "cohort" / "manifest.csv")
    assert rows.filter(like="p_").to_numpy() == pytest.approx(model.probabilities(corpus.features), abs=1e-5)
    assert pd.read_csv(run / "subjects.csv").fold.max() == 10
