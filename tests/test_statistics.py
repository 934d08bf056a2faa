import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import cohort, covariates_of, made_up_evaluation, made_up_predictions, made_up_run
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn import metrics

from gbvvc_jax.api import load_corpus
from gbvvc_jax.confounds.association import association
from gbvvc_jax.confounds.columns import named_columns
from gbvvc_jax.confounds.covariate import Covariate
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation import baselines, intervals
from gbvvc_jax.evaluation.findings import Adversary, Confounding, Detection, OverLinear, findings_of
from gbvvc_jax.evaluation.intervals import DEPENDENCE, auc_interval, wilson
from gbvvc_jax.evaluation.offsets import fold_offsets
from gbvvc_jax.evaluation.scores import Scores, score_subjects
from gbvvc_jax.evaluation.severity import severity_figures
from gbvvc_jax.evaluation.statistics import Sample
from gbvvc_jax.evaluation.types import BaselineKind, GroupMean, PermutationTest, Retraining
from gbvvc_jax.report.answers import answers
from gbvvc_jax.report.summary import summary
from gbvvc_jax.storage.results import RunResults
from gbvvc_jax.training.reference import reference_rows

RANDOM = np.random.default_rng(0)
TRUTH = np.arange(40) % 2
UNRELATED = {"handed": RANDOM.choice(["left", "right"], 40), "weight": RANDOM.normal(70, 9, 40).round(1)}


def with_covariates(**columns):
    return cohort(covariates={name: tuple(map(str, cells)) for name, cells in columns.items()})


def scores_of(score):
    return Scores((score > 0.5).astype(int), score, score, 0 * score)


@pytest.mark.parametrize(
    ("model", "right", "wrong", "welch"), [("dam", 10.52, 6.90, 0.023), ("icm", 10.35, 8.08, 0.147)]
)
def test_the_papers_table_3(model, right, wrong, welch):
    victims = pd.read_csv(Path(__file__).parent / "data" / "paper_per_subject.csv").dropna()
    severity, vote, score = victims[["egs_r", f"{model}_vote", f"{model}_acc"]].to_numpy().T
    figures = severity_figures(severity, vote == 1, score)
    assert [round(group.mean, 2) for group in (figures.right, figures.wrong)] == [right, wrong]
    assert round(figures.welch_p, 3) == welch
    expected = stats.spearmanr(severity, score)
    assert figures.spearman.value == pytest.approx(expected.statistic)
    assert figures.spearman_p == pytest.approx(expected.pvalue, abs=0.02)


def test_the_papers_gain_is_three_subjects():
    paper = pd.read_csv(Path(__file__).parent / "data" / "paper_per_subject.csv")
    truth = (paper.condition == "GBVV").to_numpy(int)
    dam, icm = (scores_of(1.0 * (paper[f"{model}_vote"] == truth).to_numpy()) for model in ("dam", "icm"))
    accuracy, gain = wilson(dam.vote == truth, dependence=1), Sample(truth, 1).paired(dam, icm)
    assert [round(100 * x, 1) for x in vars(accuracy).values()] == [64.1, 53.0, 73.9]
    assert (gain.won, gain.lost, round(gain.mcnemar_p, 3)) == (7, 4, 0.549)


@pytest.mark.parametrize("seed", range(6))
def test_figures_agree_with_scikit_learn(seed):
    random, classes = np.random.default_rng(seed), 2 + seed % 2
    truth = random.permutation(np.r_[:classes, random.integers(classes, size=30)])
    vote = np.where(random.random(len(truth)) < 0.5, truth, random.integers(classes, size=len(truth)))
    score = random.integers(11, size=len(truth)) / 10
    figures = Sample(truth, 1).performance(Scores(vote, score, score, 0 * score))
    gaps = pd.Series((truth == 1) - score).groupby(np.digitize(score, [0.2, 0.4, 0.6, 0.8])).sum()
    assert {name: figure.value for name, figure in vars(figures).items()} == pytest.approx(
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
    assert all(0 <= f.low <= f.value <= f.high <= 1 for f in vars(figures).values())


def test_large_samples_give_scipys_bootstrap():
    random, truth = np.random.default_rng(0), np.arange(400) % 2
    first = truth + random.normal(size=400)
    second = first + random.normal(size=400)

    def gain(*groups, axis):
        ours, theirs = (stats.mannwhitneyu(*(s[g] for g in groups), axis=axis)[0] for s in (first, second))
        return (ours - theirs) / 200**2

    groups = np.flatnonzero(truth), np.flatnonzero(1 - truth)
    expected = stats.bootstrap(groups, gain, n_resamples=2000, method="percentile", random_state=random)
    found = Sample(truth, 1).paired(scores_of(first), scores_of(second)).auc
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval, abs=0.005)


@pytest.mark.parametrize("auc", [0.5, 0.8, 0.99])
def test_auc_intervals_cover(auc):
    random, sample, shift = np.random.default_rng(0), Sample(TRUTH, 1), stats.norm.ppf(auc) * 2**0.5
    found = [sample.auc(scores_of(shift * TRUTH + random.normal(size=40))) for _ in range(300)]
    assert np.mean([each.low <= auc <= each.high for each in found]) > 0.92


def test_no_interval_collapses_when_everybody_is_right():
    sample, perfect = Sample(TRUTH, 1), Scores(TRUTH, 1.0 * TRUTH, np.ones(40), np.zeros(40))
    figures, gain = sample.performance(perfect), sample.paired(perfect, perfect)
    assert all(figure.high - figure.low > 0.04 for figure in vars(figures).values())
    jeffreys = stats.beta.isf(0.025, 0.5, 40.5)
    assert 1 - figures.frame_accuracy.low == pytest.approx(DEPENDENCE**0.5 * jeffreys, abs=0.01)
    assert gain.auc.low < -0.04 and gain.auc.high > 0.04 and gain.mcnemar_p == 1


def test_severity_claims_nothing_of_a_handful():
    in_order = severity_figures(np.arange(4.0), np.ones(4, bool), np.arange(4.0))
    assert in_order.welch_p is None and in_order.wrong == GroupMean(0, None)
    assert in_order.spearman_p == pytest.approx(2 / 24) and in_order.spearman.low < 0


def test_logistic_regression_gives_the_known_baseline(real_data):
    corpus = load_corpus(real_data / "tables" / "naranjo2016.csv")
    truth = corpus.subjects.class_numbers
    probabilities = baselines.logistic(corpus, list(np.arange(80)[:, None])).probabilities
    figures = Sample(truth, 1).performance(Scores.of([probabilities[n] for n in range(80)], truth, 1))
    assert [round(own.value, 3) for own in (figures.auc, figures.balanced_accuracy)] == [0.866, 0.775]


def test_baselines_never_see_the_held_out_labels(monkeypatch):
    corpus, folds = with_covariates(**UNRELATED), np.array_split(np.arange(40), 8)
    monkeypatch.setattr(baselines, "MOST_FOLDS", 4)
    monkeypatch.setattr(baselines, "MOST_VALUES", 2000)
    assert baselines.row_step(corpus, folds) == 3
    labels = tuple("a" if n == 2 else "b" if n == 4 else c for n, c in enumerate(corpus.subjects.labels))

    def of_first_fold(corpus):
        by_covariates = baselines.confounds(covariates_of(corpus), corpus.subjects.class_numbers, folds)
        return np.vstack([baselines.logistic(corpus, folds).probabilities[4], by_covariates.probabilities[4]])

    relabelled = replace(corpus, subjects=replace(corpus.subjects, labels=labels))
    np.testing.assert_array_equal(of_first_fold(corpus), of_first_fold(relabelled))


def test_one_covariate_gives_its_own_auc_when_one_subject_is_held_out():
    corpus = cohort(40)
    truth = corpus.subjects.class_numbers
    is_male = np.where(np.arange(40) < 10, 1 - truth, truth)
    subjects = replace(corpus.subjects, covariates={"sex": tuple(np.where(is_male, "m", "f").tolist())})
    by_covariates = made_up_evaluation(replace(corpus, subjects=subjects), {"split.folds": 0}).baselines
    assert by_covariates["confounds"].performance.auc.value == pytest.approx(
        metrics.roc_auc_score(truth, is_male)
    )


def test_the_prior_is_chance_when_one_subject_is_held_out():
    results = made_up_evaluation(cohort(12), {"split.folds": 0})
    prior = results.baselines["prior"].performance
    assert [prior.auc.value, prior.subject_accuracy.value] == [0.5, 0.5]
    for model, means in results.means.detectors.items():
        for name, value in vars(means).items():
            assert getattr(results.statistics.detectors[model], name).value == pytest.approx(value)
        matrices = results.statistics.confusion[model]
        assert np.sum(matrices.rows, 1).tolist() == [36, 36]
        assert np.trace(matrices.subjects) == round(12 * means.subject_accuracy)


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
def test_a_label_that_is_only_a_covariate_is_called_out(name):
    results = made_up_evaluation(CONFOUNDED[name], {"split.folds": 0 if name == "sex" else 5}, skill=9)
    found = findings_of(results)
    assert results.baselines["confounds"].performance.auc.value > 0.9
    assert (found.detection.detected, found.confounding) == ("unclear", Confounding.LIKELY)
    assert f"a confound of “{name}”." in answers(results)[1].reasons
    assert f"a confound of “{name}”" in summary(RunResults(results))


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
    changes = {"data.severity": "Burden", "report.consequences": "dose"}
    results = made_up_evaluation(corpus, changes)
    assert {c.name: c.left_out for c in results.covariates if c.left_out} == {
        name: why for name, (_, why) in left_out.items()
    }
    found = findings_of(results)
    assert (found.detection, found.confounding) == (Detection.BY_INTERVAL, Confounding.NO_SIGN)
    assert "“column 28”" in answers(results)[1].reasons
    lines = pd.read_csv(made_up_run(tmp_path, corpus, changes).subjects).assign(burden=graded)
    right = lines.query("condition == 'b' and dam_vote == 1").burden
    assert results.severity.detectors["dam"].right == GroupMean(len(right), pytest.approx(right.mean()))
    left = results.covariates[0].subgroups[0]
    assert left.subject_accuracy.value == lines.dam_vote[UNRELATED["handed"] == left.name].mean()


@pytest.mark.parametrize(
    ("column", "message"),
    [("updrs", "not a column with one value"), ("handed", "must hold numbers"), ("28", "does not vary")],
)
def test_a_wrong_severity_column_is_refused(column, message):
    corpus = with_covariates(**UNRELATED, **{"column 28": TRUTH})
    with pytest.raises(InputError, match=message):
        named_columns(corpus.subjects, "b", column, "")


def permutation(p_value, count):
    as_good = round(p_value * (1 + count)) - 1
    test = PermutationTest(0.9, (0.9,) * as_good + (0.5,) * (count - as_good))
    assert test.p_value == pytest.approx(p_value)
    return {"retraining": Retraining(permutation=test)}


@pytest.mark.parametrize(
    ("options", "detection", "adversary"),
    [
        ({"skill": 0}, Detection.NO_EVIDENCE, Adversary.NO_EVIDENCE),
        ({}, Detection.BY_INTERVAL, Adversary.NO_EVIDENCE),
        (permutation(0.01, 99), Detection.DETECTED, Adversary.NO_EVIDENCE),
        (permutation(0.2, 99), Detection.NO_EVIDENCE, Adversary.NO_EVIDENCE),
        (permutation(0.2, 4), Detection.BY_INTERVAL, Adversary.NO_EVIDENCE),
        (permutation(0.6, 4), Detection.NO_EVIDENCE, Adversary.NO_EVIDENCE),
        ({"skill": (0, 4)}, Detection.BY_INTERVAL, Adversary.HELPED),
        ({"skill": (4, 0)}, Detection.NO_EVIDENCE, Adversary.HARMED),
        ({"skill": (-4, 0)}, Detection.NO_EVIDENCE, Adversary.AT_CHANCE),
        ({"skill": (3, -3)}, Detection.BELOW_CHANCE, Adversary.HARMED),
        ({"failed": [2]}, Detection.TOO_EARLY, Adversary.TOO_EARLY),
    ],
)
def test_findings_claim_no_more_than_the_tests(options, detection, adversary):
    results = made_up_evaluation(cohort(), **options)
    found, speaker = findings_of(results), answers(results)[-1]
    assert (found.detection, found.adversary) == (detection, adversary)
    assert found.confounding is Confounding.NO_COVARIATES and found.over_linear is not OverLinear.BETTER
    assert "30.0% of rows" in speaker.verdict and "not anonymous" in speaker.reasons


def test_a_severity_column_is_never_a_feature():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["x", "y"])
    frame = frame.assign(subject=NUMBER, condition=TRUTH, Burden=np.where(TRUTH, NUMBER / 2, np.nan))
    corpus = load_corpus(frame, changes={"data.severity": "burden"})
    assert corpus.feature_names == ("x", "y")
    assert np.nansum(covariates_of(corpus)[0].numbers) == frame.Burden.sum()


def test_intervals_are_published_ones_where_subjects_are_independent(monkeypatch):
    hits = np.arange(30) < 21
    expected = stats.binomtest(21, 30).proportion_ci(method="wilson")
    assert [wilson(hits, 1).low, wilson(hits, 1).high] == pytest.approx(expected)
    # With one subject a side, an AUC is a share of one trial.
    monkeypatch.setattr(intervals, "DEPENDENCE", 1)
    assert auc_interval(1, 1, 1).low == pytest.approx(
        stats.binomtest(1, 1).proportion_ci(method="wilson").low
    )
    # With many, it has Mann and Whitney's variance at 0.5.
    reach = 1.96 * np.sqrt((4000 + 1) / (12 * 2000**2))
    assert auc_interval(0.5, 2000, 2000).high == pytest.approx(0.5 + reach, abs=1e-4)


@pytest.mark.parametrize(("cases", "folds"), [(10, 20), (10, 3), (6, 20)])
def test_cross_validation_of_noise_is_unbiased_and_covered(cases, folds):
    """The model is a kernel smoother, which scores a person by the training subjects nearby."""
    random, truth = np.random.default_rng(0), (np.arange(20) < cases) * 1
    held_out, sample, found, plain = (
        [np.arange(fold, 20, folds) for fold in range(folds)],
        Sample(truth, 1),
        [],
        [],
    )
    for _ in range(400):
        voices = random.normal(size=(20, 8))
        nearness = special.softmax(
            -cdist([*voices, *reference_rows(voices)], voices, "sqeuclidean") / 4, axis=1
        )
        score, offset, levels = np.zeros(20), np.zeros(20), []
        for own in held_out:
            known = ~np.isin(np.arange(20), own)
            said = nearness[:, known] @ truth[known] / nearness[:, known].sum(1)
            score[own], levels = said[own], [*levels, said[20:].mean()]
        for own, shift in zip(held_out, fold_offsets(levels, [truth[own] for own in held_out]), strict=True):
            offset[own] = shift
        found.append(sample.auc(Scores(truth, score, score, offset)))
        plain.append(metrics.roc_auc_score(truth, score))
    assert np.mean(plain) < 0.47 or folds < 20
    assert np.mean([each.value for each in found]) == pytest.approx(0.5, abs=0.03)
    assert 0.92 <= np.mean([each.low <= 0.5 <= each.high for each in found]) <= 0.99


def test_folds_that_hold_out_the_same_classes_get_no_offset():
    assert not fold_offsets([0.3, 0.5, 0.9], [np.array([0, 1])] * 3).any()


@pytest.mark.parametrize(
    ("subjects", "name", "cells"),
    [
        (40, "site", [f"s{n // 4}{n % 2}" for n in NUMBER]),
        (40, "clinic", NUMBER // 4 * 2 + TRUTH),
        (40, "xyz", NUMBER // 4 * 2 + TRUTH),
        (40, "center_id", np.where(TRUTH, 2 + NUMBER % 7, 1)),
        (8, "site", list("ababcdcd")),
        (40, "site", np.where(TRUTH, np.where(NUMBER < 20, "north", "south"), "none")),
    ],
)
def test_a_site_that_nests_in_the_class_is_named_however_small(subjects, name, cells):
    results = made_up_evaluation(cohort(subjects, covariates={name: tuple(map(str, cells))}), skill=9)
    found = findings_of(results)
    assert found.confounding is Confounding.LIKELY
    assert f"“{name}”" in answers(results)[1].reasons.partition("A model of")[0]
    assert found.detection not in (Detection.DETECTED, Detection.BY_INTERVAL)


def test_small_groups_get_fishers_p_value():
    counts = np.array([[5, 1], [1, 5]])
    truth, text = np.repeat([0, 1, 0, 1], counts.ravel()), np.repeat(list("xxyy"), counts.ravel())
    p_value = association(Covariate("sex", text, None), truth).p_value
    assert p_value == pytest.approx(stats.fisher_exact(counts).pvalue, abs=0.01)


@pytest.mark.parametrize(
    ("name", "of_controls", "of_cases", "is_left_out"),
    [
        ("subtype", "none", ["bulbar", "spinal"], True),
        ("onset_site", "none", ["bulbar", "limb"], True),
        ("kind", "healthy", ["bulbar", "spinal"], True),
        ("Diagnosis 2", "x", ["polyp"], True),
        ("stage", "0", ["1", "2", "3"], True),
        ("smoker", "no", ["no", "yes"], False),
        ("nurse", "Ann", ["Bea", "Cat"], False),
    ],
)
def test_a_subtype_is_no_confound(name, of_controls, of_cases, is_left_out):
    cells = np.where(TRUTH, np.resize(of_cases, 20).repeat(2), of_controls)
    assert bool(covariates_of(with_covariates(**{name: cells}))[0].left_out) == is_left_out


def test_words_among_numbers_hide_no_confound():
    age = covariates_of(
        with_covariates(age=np.where(NUMBER < 12, "not asked", (30 + 20 * TRUTH + NUMBER // 3).astype(str)))
    )[0]
    assert age.is_continuous and association(age, TRUTH).p_value < 0.001


def test_covariates_that_do_better_are_said_to():
    results = made_up_evaluation(CONFOUNDED["age"], skill=0.7)
    assert "without speech does better than the network" in answers(results)[1].reasons


def test_a_partial_run_gives_no_verdict():
    results = made_up_evaluation(with_covariates(**UNRELATED), {"split.limit": 3}, skill=(0, 4))
    *verdicts, speaker = answers(results)
    assert all(
        "only some subjects were scored" in each.verdict and each.tone == "warning" for each in verdicts
    )
    assert "some folds only" in speaker.reasons


def test_a_clear_lead_of_a_network_at_chance_is_not_put_down_to_chance():
    evaluation = made_up_evaluation(cohort(effect=0), skill=0.35, seed=3)
    assert evaluation.baseline(BaselineKind.LOGISTIC).gain.auc.low > 0 and evaluation.headline.auc.low < 0.5
    assert findings_of(evaluation).over_linear is OverLinear.AT_CHANCE


def test_failed_permutations_are_named_in_place_of_asking_for_more():
    test = PermutationTest(0.99, (None,) * 12 + (0.5,) * 188)
    evaluation = made_up_evaluation(cohort(), retraining=Retraining(permutation=test))
    for text in (str(answers(evaluation)[0]), summary(RunResults(evaluation))):
        assert "diverged in 12 permutations" in text and "try 200" not in text


def test_scoring_takes_memory_in_proportion_to_the_rows():
    def peak(subjects):
        predictions = made_up_predictions(cohort(subjects))
        tracemalloc.start()
        score_subjects(predictions)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(2000) < 12 * peak(200)
