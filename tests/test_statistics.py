from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import cohort, made_up_run
from scipy import stats
from sklearn import metrics

from gbvvc_jax.analysis import analyse, check_columns
from gbvvc_jax.api import load_corpus
from gbvvc_jax.config import load_config
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation import baselines
from gbvvc_jax.evaluation.covariates import covariates
from gbvvc_jax.evaluation.severity import severity_figures
from gbvvc_jax.evaluation.statistics import Sample, Scores
from gbvvc_jax.report.findings import findings
from gbvvc_jax.report.summary import summary

RANDOM = np.random.default_rng(0)
TRUTH = np.arange(40) % 2
UNRELATED = {"handed": RANDOM.choice(["left", "right"], 40), "weight": RANDOM.normal(70, 9, 40).round(1)}


def analysed(path, corpus, changes=None, **options):
    run = made_up_run(path, corpus, changes, **options)
    return run[-1] | analyse(*run)


def with_covariates(**columns):
    return cohort(covariates={name: tuple(map(str, cells)) for name, cells in columns.items()})


def scores_of(score):
    return Scores((score > 0.5).astype(int), score, score)


@pytest.mark.parametrize(
    ("model", "right", "wrong", "welch"), [("dam", 10.52, 6.90, 0.023), ("icm", 10.35, 8.08, 0.147)]
)
def test_the_papers_table_3(model, right, wrong, welch):
    victims = pd.read_csv(Path(__file__).parent / "data" / "paper_per_subject.csv").dropna()
    severity, vote, score = victims[["egs_r", f"{model}_vote", f"{model}_acc"]].to_numpy().T
    figures = severity_figures(severity, vote == 1, score)
    assert [round(figures[group]["mean"], 2) for group in ("right", "wrong")] == [right, wrong]
    assert round(figures["welch_p"], 3) == welch
    expected = stats.spearmanr(severity, score)
    assert figures["spearman"]["value"] == pytest.approx(expected.statistic)
    assert figures["spearman_p"] == pytest.approx(expected.pvalue, abs=0.02)


def test_the_papers_gain_is_three_subjects():
    paper = pd.read_csv(Path(__file__).parent / "data" / "paper_per_subject.csv")
    truth = (paper.condition == "GBVV").to_numpy(int)
    dam, icm = (scores_of(1.0 * (paper[f"{model}_vote"] == truth).to_numpy()) for model in ("dam", "icm"))
    accuracy, gain = Sample(truth, 1).figures(dam)["subject_accuracy"], Sample(truth, 1).paired(dam, icm)
    assert [round(100 * accuracy[key], 1) for key in ("low", "value", "high")] == [53.0, 64.1, 73.9]
    assert (gain["won"], gain["lost"], round(gain["mcnemar_p"], 3)) == (7, 4, 0.549)


@pytest.mark.parametrize("seed", range(6))
def test_figures_agree_with_scikit_learn(seed):
    random, classes = np.random.default_rng(seed), 2 + seed % 2
    truth = random.permutation(np.r_[:classes, random.integers(classes, size=30)])
    vote = np.where(random.random(len(truth)) < 0.5, truth, random.integers(classes, size=len(truth)))
    score = random.integers(11, size=len(truth)) / 10
    figures = Sample(truth, 1).figures(Scores(vote, score, score))
    gaps = pd.Series((truth == 1) - score).groupby(np.digitize(score, [0.2, 0.4, 0.6, 0.8])).sum()
    assert {name: figure["value"] for name, figure in figures.items()} == pytest.approx(
        {
            "frame_accuracy": score.mean(),
            "subject_accuracy": metrics.accuracy_score(truth, vote),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, vote),
            "sensitivity": metrics.recall_score(truth == 1, vote == 1),
            "specificity": metrics.recall_score(truth != 1, vote != 1),
            "f1": metrics.f1_score(truth == 1, vote == 1),
            "auc": metrics.roc_auc_score(truth == 1, score),
            "brier": metrics.brier_score_loss(truth == 1, score),
            "calibration_error": gaps.abs().sum() / len(truth),
        }
    )
    assert all(0 <= f["low"] <= f["value"] <= f["high"] <= 1 for f in figures.values())


def test_large_samples_give_scipys_bootstrap():
    random, truth = np.random.default_rng(0), np.arange(400) % 2
    first = truth + random.normal(size=400)
    second = first + random.normal(size=400)

    def gain(*groups, axis):
        ours, theirs = (stats.mannwhitneyu(*(s[g] for g in groups), axis=axis)[0] for s in (first, second))
        return (ours - theirs) / 200**2

    groups = np.flatnonzero(truth), np.flatnonzero(1 - truth)
    expected = stats.bootstrap(groups, gain, n_resamples=2000, method="percentile", random_state=random)
    found = Sample(truth, 1).paired(scores_of(first), scores_of(second))["auc"]
    assert (found["low"], found["high"]) == pytest.approx(expected.confidence_interval, abs=0.005)


@pytest.mark.parametrize("auc", [0.5, 0.8, 0.99])
def test_auc_intervals_cover(auc):
    random, sample, shift = np.random.default_rng(0), Sample(TRUTH, 1), stats.norm.ppf(auc) * 2**0.5
    found = [sample.auc(scores_of(shift * TRUTH + random.normal(size=40))) for _ in range(300)]
    assert np.mean([each["low"] <= auc <= each["high"] for each in found]) > 0.92


def test_no_interval_collapses_when_everybody_is_right():
    sample, perfect = Sample(TRUTH, 1), Scores(TRUTH, 1.0 * TRUTH, np.ones(40))
    figures, gain = sample.figures(perfect), sample.paired(perfect, perfect)
    assert all(figure["high"] - figure["low"] > 0.04 for figure in figures.values())
    assert figures["frame_accuracy"]["low"] == pytest.approx(stats.beta.ppf(0.025, 40.5, 0.5), abs=0.01)
    assert gain["auc"]["low"] < -0.04 and gain["auc"]["high"] > 0.04 and gain["mcnemar_p"] == 1


def test_severity_claims_nothing_of_a_handful():
    in_order = severity_figures(np.arange(4.0), np.ones(4, bool), np.arange(4.0))
    assert in_order["welch_p"] is None and in_order["wrong"] == {"subjects": 0, "mean": None}
    assert in_order["spearman_p"] == pytest.approx(2 / 24) and in_order["spearman"]["low"] < 0


def test_logistic_regression_gives_the_known_baseline(real_data):
    corpus = load_corpus(real_data / "tables" / "naranjo2016.csv")
    truth = corpus.subjects.class_numbers
    probabilities = baselines.logistic(corpus, list(np.arange(80)[:, None]))
    figures = Sample(truth, 1).figures(Scores.of([probabilities[n] for n in range(80)], truth, 1))
    assert [round(figures[name]["value"], 3) for name in ("auc", "balanced_accuracy")] == [0.866, 0.775]


def test_baselines_never_see_the_held_out_labels(monkeypatch):
    corpus, folds = with_covariates(**UNRELATED), np.array_split(np.arange(40), 8)
    monkeypatch.setattr(baselines, "MOST_FOLDS", 4)
    monkeypatch.setattr(baselines, "MOST_VALUES", 2000)
    assert baselines.row_step(corpus, folds) == 3
    labels = tuple("a" if n == 2 else "b" if n == 4 else c for n, c in enumerate(corpus.subjects.labels))

    def of_first_fold(corpus):
        by_covariates = baselines.confounds(covariates(corpus, ()), corpus.subjects.class_numbers, folds)
        return np.vstack([baselines.logistic(corpus, folds)[4], by_covariates[4]])

    relabelled = replace(corpus, subjects=replace(corpus.subjects, labels=labels))
    np.testing.assert_array_equal(of_first_fold(corpus), of_first_fold(relabelled))


def test_the_prior_is_chance_when_one_subject_is_held_out(tmp_path):
    results = analysed(tmp_path, cohort(12), {"split.folds": 0})
    prior = results["baselines"]["prior"]
    assert [prior[name]["value"] for name in ("auc", "subject_accuracy")] == [0.5, 0.5]
    for model in ("icm", "dam"):
        for name, value in results["condition"][model].items():
            assert results["statistics"][model][name]["value"] == pytest.approx(value)
        matrices = results["statistics"]["confusion"][model]
        assert np.sum(matrices["rows"], 1).tolist() == [36, 36]
        assert np.trace(matrices["subjects"]) == round(12 * results["condition"][model]["subject_accuracy"])


def of_recordings(fact, by_subject):
    corpus = with_covariates(**UNRELATED)
    return replace(corpus, recording_facts={fact: tuple(np.repeat(by_subject, 3).tolist())})


NUMBER = np.arange(40)
MIDDLE_AGED = np.where(TRUTH, 40 + NUMBER // 2, np.where(NUMBER % 4, 18 + NUMBER // 2, 62 + NUMBER // 2))
CONFOUNDED = {
    "sex": with_covariates(**UNRELATED, sex=np.where(NUMBER < 4, "", np.where(TRUTH, "F", "M"))),
    "site": with_covariates(**UNRELATED, site=np.where(TRUTH, 1 + NUMBER % 7, 0)),
    "ward": with_covariates(**UNRELATED, ward=[f"w{n % 8}" for n in NUMBER]),
    "age": with_covariates(**UNRELATED, age=MIDDLE_AGED),
    "recording length (s)": of_recordings("seconds", 5 + 3 * TRUTH + RANDOM.random(40)),
    "sample rate (Hz)": of_recordings("sample_rate", np.where(TRUTH, 44100.0, 16000.0)),
}


@pytest.mark.parametrize("name", CONFOUNDED)
def test_a_label_that_is_only_a_covariate_is_called_out(tmp_path, name):
    results = analysed(tmp_path, CONFOUNDED[name], {"split.folds": 0 if name == "sex" else 5}, skill=9)
    detection, confounds, *_ = findings(results)
    assert results["baselines"]["confounds"]["auc"]["value"] > 0.9
    assert detection.answer.startswith("The classes differ, but perhaps not by the condition")
    assert confounds.answer.startswith("Yes.") and f"a confound of “{name}”." in confounds.answer
    assert f"a confound of “{name}”" in summary(results)


def test_consequences_and_names_are_no_confounds(tmp_path):
    graded = np.where(TRUTH, 10 + NUMBER, NUMBER % 5)
    left_out = {
        "column 28": (np.where(TRUTH, 5 + NUMBER, 1), "fixed in one class and graded in another"),
        "onset": (np.where(TRUTH, NUMBER.astype(str), ""), "not recorded in every class"),
        "PHQ-9": (graded, "named like a clinical scale"),
        "burden": (graded, "named as a consequence"),
        "dose": (graded, "named as a consequence"),
        "name": ([f"person {n}" for n in NUMBER], "different for every subject"),
    }
    corpus = with_covariates(**UNRELATED, **{name: cells for name, (cells, _) in left_out.items()})
    results = analysed(tmp_path, corpus, {"data.severity": "Burden", "report.consequences": "dose"})
    assert {c["name"]: c["left_out"] for c in results["covariates"] if c["left_out"]} == {
        name: why for name, (_, why) in left_out.items()
    }
    detection, confounds, *_ = findings(results)
    assert detection.answer.startswith("Probably") and confounds.answer.startswith("No sign")
    assert "“column 28”" in confounds.answer
    lines = pd.read_csv(tmp_path / "subjects.csv").sort_values("subject").assign(burden=graded)
    right = lines.query("condition == 'b' and dam_vote == 1").burden
    assert results["severity"]["dam"]["right"] == {
        "subjects": len(right),
        "mean": pytest.approx(right.mean()),
    }
    left = results["covariates"][0]["subgroups"][0]
    assert left["subject_accuracy"]["value"] == lines.dam_vote[UNRELATED["handed"] == left["name"]].mean()


@pytest.mark.parametrize(
    ("column", "message"),
    [("updrs", "not a column with one value"), ("handed", "must hold numbers"), ("28", "does not vary")],
)
def test_a_wrong_severity_column_is_refused(column, message):
    corpus = with_covariates(**UNRELATED, **{"column 28": TRUTH})
    with pytest.raises(InputError, match=message):
        check_columns(corpus.subjects, load_config(changes={"data.severity": column}))


def permutation(p_value, count, failed=0):
    return {"permutation": {"p_value": p_value, "count": count, "failed": failed}}


@pytest.mark.parametrize(
    ("options", "detected", "helped"),
    [
        ({"skill": 0}, "Not shown", "Not shown"),
        ({}, "Probably", "Not shown"),
        (permutation(0.01, 99), "Yes", "Not shown"),
        (permutation(0.2, 99), "Not shown", "Not shown"),
        (permutation(0.2, 4), "Probably", "Not shown"),
        (permutation(0.6, 4), "Not shown", "Not shown"),
        ({"skill": (0, 4)}, "Probably", "DAM did better"),
        ({"skill": (4, 0)}, "Not shown", "No: DAM did worse"),
        ({"skill": (-4, 0)}, "Not shown", "Not shown"),
        ({"failed": [2]}, "Too early", "Not shown"),
    ],
)
def test_findings_claim_no_more_than_the_tests(tmp_path, options, detected, helped):
    detection, confounds, simpler, adversary, speaker = findings(analysed(tmp_path, cohort(), **options))
    assert detection.answer.startswith(detected) and adversary.answer.startswith(helped)
    assert confounds.answer.startswith("Not checked")
    assert simpler.answer.startswith(("No: it does as well", "Not shown"))
    assert "30.0% of rows" in speaker.answer and "not anonymous" in speaker.answer


def test_a_severity_column_is_never_a_feature():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["x", "y"])
    frame = frame.assign(subject=NUMBER, condition=TRUTH, Burden=np.where(TRUTH, NUMBER / 2, np.nan))
    corpus = load_corpus(frame, changes={"data.severity": "burden"})
    assert corpus.feature_names == ("x", "y")
    assert np.nansum(covariates(corpus, ())[0].numbers) == frame.Burden.sum()
