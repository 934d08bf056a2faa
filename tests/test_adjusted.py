"""Adjusting for covariates, unlearning them and testing within them, on synthetic subjects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_up import cohort, made_up_evaluation, made_up_predictions, made_up_run, made_up_settings
from scipy import special, stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from small import frame_of

from gbvvc_jax import InputError, load_corpus, write_report
from gbvvc_jax.commands.steps.finish import evaluate_run
from gbvvc_jax.commands.steps.prepare import prepare
from gbvvc_jax.config import load_settings
from gbvvc_jax.confounds.association import Association
from gbvvc_jax.confounds.choice import Confounds
from gbvvc_jax.confounds.columns import NamedColumns
from gbvvc_jax.confounds.covariate import Covariate
from gbvvc_jax.confounds.propensity import PRIOR, design, fit_logistic, shuffled_within, strata
from gbvvc_jax.corpus.dates import years
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.evaluation.adjusted import Alike, adjusted
from gbvvc_jax.evaluation.findings import Detection, findings_of
from gbvvc_jax.evaluation.linear_test import linear_test
from gbvvc_jax.evaluation.remainders import remainders
from gbvvc_jax.evaluation.types import Estimate, PermutationTest, Retraining
from gbvvc_jax.report.answers import answers
from gbvvc_jax.storage.records import Records
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.training.ridge import leave_one_out
from gbvvc_jax.training.runs import MAIN, RunTable

pytestmark = pytest.mark.usefixtures("blank_plots")

STUDY = load_settings("study").recipe


def one_row_each(features, is_case, **covariates):
    numbers = np.arange(len(features), dtype=np.int32)
    subjects = Subjects(
        tuple(f"s{n:04}" for n in numbers),
        tuple(np.where(is_case, "b", "a").tolist()),
        {name: tuple(map(str, cells)) for name, cells in covariates.items()},
    )
    names = tuple(f"f{n}" for n in range(features.shape[1]))
    return Corpus(subjects, names, np.float32(features), numbers, numbers, 0 * numbers, ("",) * len(numbers))


def scored(corpus, score, changes=None):
    """Evaluate a detector that gives each subject this score."""
    predictions, chance = made_up_predictions(corpus, changes), special.expit(score)
    further = len(corpus.subjects.classes) - 2

    def record(own):
        rows = np.float32(
            np.column_stack([*[0 * chance] * further, 1 - chance, chance])[corpus.subject[own.rows]]
        )
        return replace(own, probabilities={"icm": rows, "dam": rows})

    predictions = replace(predictions, folds=tuple(map(record, predictions.folds)))
    return evaluate_run(predictions, made_up_settings(changes), Retraining())


def test_the_adjusted_auc_and_the_gain_are_those_of_the_binormal_model():
    random, is_case = np.random.default_rng(0), np.arange(4000) % 2 == 1
    age = random.normal(size=4000) + 1.5 * is_case
    score = 2 * age + random.normal(size=4000) + 1.0 * is_case
    found = adjusted([Covariate.of_numbers("age", age)], is_case, score)
    assert roc_auc_score(is_case, score) > 0.88
    assert found.auc.value == pytest.approx(stats.norm.cdf(1 / 2**0.5), abs=0.02)
    assert found.covariates_auc == pytest.approx(stats.norm.cdf(1.5 / 2**0.5), abs=0.012)
    expected = stats.norm.cdf(np.hypot(1.5, 1) / 2**0.5) - stats.norm.cdf(1.5 / 2**0.5)
    assert (
        found.gain.value == pytest.approx(expected, abs=0.01) and found.gain.low < expected < found.gain.high
    )
    chance = special.expit(1.5 * (age - 0.75))
    assert found.overlap == pytest.approx(4 * np.mean(chance * (1 - chance)), abs=0.02)


def test_among_categories_it_is_the_auc_of_pairs_that_share_one():
    random = np.random.default_rng(0)
    site = random.integers(3, size=900)
    is_case = random.random(900) < np.array([0.2, 0.5, 0.8])[site]
    score = np.exp(2 * site + random.normal(size=900) + 0.8 * is_case)
    within = [roc_auc_score(is_case[site == n], score[site == n]) for n in range(3)]
    weights = [is_case[site == n].var() * (site == n).sum() for n in range(3)]
    found = adjusted([Covariate("site", site.astype(str), None)], is_case, score)
    assert found.auc.value == pytest.approx(np.average(within, weights=weights), abs=0.01)
    assert Alike(design([], 900), is_case).auc(score) == pytest.approx(roc_auc_score(is_case, score))


def test_the_propensity_model_is_scikit_learns():
    random = np.random.default_rng(0)
    columns = random.normal(size=(60, 4))
    for is_case in (random.random(60) < 0.3, columns[:, 0] > 0):
        theirs = LogisticRegression(C=PRIOR**2, solver="newton-cholesky", tol=1e-10).fit(columns, is_case)
        np.testing.assert_allclose(
            fit_logistic(columns, is_case), [*theirs.intercept_, *theirs.coef_[0]], atol=1e-4
        )


def test_held_out_scores_are_those_of_ridge_regression_fitted_without_the_subject():
    random, subject = np.random.default_rng(0), np.repeat(np.arange(9), [1, 2, 3] * 3)
    rows, target, weight = (
        random.normal(size=(18, 30)) + 1,
        random.normal(size=9),
        random.dirichlet(np.ones(9)),
    )
    scores = leave_one_out(rows, subject, weight, 0.7) @ target
    for held in range(9):
        known = subject != held
        model = Ridge(0.7**2).fit(
            rows[known], target[subject[known]], (weight / np.bincount(subject))[subject[known]]
        )
        others = np.average(np.delete(target, held), weights=np.delete(weight, held))
        assert scores[held] == pytest.approx(model.predict(rows[~known]).mean() - others)


@pytest.mark.parametrize(
    "shape", [lambda age: (age - 50) / 17, lambda age: 1.4 * np.sin(age / 5)], ids=["line", "wave"]
)
def test_where_age_alone_links_speech_to_the_class_the_test_holds_its_level_and_stops_early(shape):
    tests = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        age = random.integers(20, 81, 100)
        is_case = random.random(100) < special.expit(1.5 * shape(age))
        corpus = one_row_each(random.normal(size=(100, 8)) + shape(age)[:, None], is_case, age=age)
        tests.append(
            linear_test(corpus, 1, Confounds.of(corpus, NamedColumns()).adjusted(is_case * 1), STUDY)
        )
    assert sum(test.p_value <= 0.05 for test in tests) <= stats.binom.isf(0.01, 60, 0.05)
    assert np.median([len(test.null) for test in tests]) < 30 and tests[0].within == ("age",)
    assert linear_test(corpus, 1, [], STUDY).p_value == 1 / 200


def test_the_sequential_p_value_is_besag_and_cliffords():
    assert PermutationTest(0.6, (0.5, 0.7) * 10, most=199).p_value == 10 / 20
    assert PermutationTest(0.6, (0.5,) * 190 + (0.7,) * 9, most=199).p_value == 10 / 200


def test_labels_are_shuffled_only_among_people_alike():
    site = np.arange(60) % 3
    is_case = np.arange(60) // 3 < np.array([4, 10, 16])[site]
    corpus = one_row_each(np.random.default_rng(0).normal(size=(60, 3)), is_case, site=site)
    table = RunTable(
        corpus, load_settings("study", {"stats.test": "network", "stats.permutations": 5}).recipe
    )
    for variant in table.permutations:
        labels = table.partition(variant).labels
        assert np.bincount(site, labels).tolist() == [4, 10, 16] and (labels != is_case).any()
    stratum = strata(design([], 60), is_case)
    assert (
        shuffled_within(stratum, np.random.default_rng(1)).tolist()
        == np.random.default_rng(1).permutation(60).tolist()
    )


LINEAR = {"stats.test": "linear", "stats.permutations": 199}


def aged(effect, name="age", seed=0):
    random = np.random.default_rng(seed)
    age = random.integers(20, 81, 160)
    is_case = random.random(160) < special.expit((age - 50) / 14)
    score = (age - 50) / 10 + random.normal(size=160) + effect * is_case
    return one_row_each(score[:, None], is_case, **{name: age}), score


@pytest.mark.parametrize(
    ("effect", "name", "adjust", "detection"),
    [
        (0, "age", "", Detection.EXPLAINED),
        (2, "age", "", Detection.DETECTED),
        (0, "age", "none", Detection.CONFOUNDED),
        (0, "schooling", "", Detection.CONFOUNDED),
        (2, "schooling", "", Detection.DETECTED),
        (0, "schooling", "Schooling", Detection.EXPLAINED),
        (0, "PHQ-9", "", Detection.DETECTED),
        (0, "PHQ-9", "phq9", Detection.EXPLAINED),
    ],
)
def test_what_a_covariate_can_explain_is_never_detected(effect, name, adjust, detection):
    evaluation = scored(*aged(effect, name), LINEAR | {"data.adjust": adjust})
    assert evaluation.headline.auc.low > 0.6 and findings_of(evaluation).detection is detection


def test_a_test_that_did_not_allow_for_a_covariate_cannot_clear_it():
    corpus, score = aged(0)
    evaluation = scored(corpus, score)
    passed = Retraining(permutation=PermutationTest(0.8, (0.5,) * 199))
    assert findings_of(replace(evaluation, retraining=passed)).detection is Detection.EXPLAINED


def test_an_effect_that_is_neither_shown_nor_explained_is_unclear():
    evaluation = scored(*aged(0))
    wide = replace(evaluation.adjusted, auc=Estimate(0.68, 0.45, 0.9))
    assert findings_of(replace(evaluation, adjusted=wide)).detection is Detection.UNRESOLVED


def test_where_the_classes_do_not_overlap_no_figure_is_given():
    age = np.arange(20, 80)
    for is_case in (age > 50, age // 10 % 2 == 1):
        evaluation = scored(one_row_each(is_case[:, None], is_case, age=age), 4.0 * is_case - 2, LINEAR)
        assert evaluation.adjusted.auc is evaluation.adjusted.gain is None
        assert findings_of(evaluation).detection is Detection.NO_OVERLAP


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d.%m.%Y",
        "%m/%d/%Y",
        "%d/%m/%y",
        "%Y-%m-%d %H:%M:%S",
        "%d %B %Y",
        "%b %d, %Y",
        "%d%b%Y",
        "%d. %m. %Y",
    ],
)
def test_dates_are_time_however_they_are_written(form):
    corpus, score = aged(0)
    days = pd.Timestamp(1998, 1, 1) + pd.to_timedelta(
        [30 * int(x) for x in corpus.subjects.covariates["age"]], "D"
    )
    np.testing.assert_allclose(
        years(days.strftime(form))[:, 0], days.year + days.day_of_year / 366, atol=0.003
    )
    dated = replace(
        corpus, subjects=replace(corpus.subjects, covariates={"recorded": tuple(days.strftime(form))})
    )
    evaluation = scored(dated, score)
    assert evaluation.adjusted.covariates == ("recorded",) and evaluation.adjusted.auc.low < 0.5


def test_dates_that_can_be_read_two_ways_have_both_readings_and_other_text_has_none():
    assert years(["01/02/2020", "", "03/04/2021"]).shape == (3, 2)
    assert not years(["1.5", "2.10"]).size and not years(["1-2", "north"]).size


@pytest.mark.parametrize("column", ["task", "session", "date"])
def test_a_column_that_varies_by_recording_is_checked(column):
    frame = frame_of(cohort())
    later = frame.recording.str[1].astype(int) > np.where(frame.condition == "b", 0, 1)  # everybody has both
    cells = {"task": ("read", "vowel"), "session": (1, 2), "date": ("2020-01-15", "2021-06-15")}[column]
    corpus = load_corpus(frame.assign(**{column: np.where(later, *cells)}))
    found = findings_of(made_up_evaluation(corpus, skill=9))
    assert found.differing == (column,) and found.detection.detected == "unclear"
    balanced = load_corpus(frame.assign(**{column: np.where(frame.recording == "r0", *cells)}))
    assert findings_of(made_up_evaluation(balanced, skill=9)).detection.detected == "yes"


def test_a_task_that_names_the_recordings_is_checked():
    frame = frame_of(cohort()).rename(columns={"recording": "task"})
    frame["task"] = frame.task.where((frame.condition == "a") | (frame.task != "r0"), "vowel")
    found = findings_of(made_up_evaluation(load_corpus(frame, changes={"data.recording": "task"}), skill=9))
    assert found.differing == ("task",) and found.detection.detected == "unclear"


def test_a_finished_run_is_adjusted_without_training(tmp_path):
    corpus, _ = aged(1, "schooling")
    made_up_run(tmp_path, corpus, LINEAR)
    assert write_report(tmp_path)["adjusted"] is None
    figures = write_report(tmp_path, {"data.adjust": "schooling"})
    assert figures["adjusted"]["covariates"] == figures["permutation"]["within"] == ["schooling"]
    assert figures["verdict"]["value"] == figures["adjusted"]["auc"] and write_report(tmp_path) == figures
    with pytest.raises(InputError, match=r"data\.adjust: 'height' is not a covariate"):
        write_report(tmp_path, {"data.adjust": "height"})
    with pytest.raises(InputError, match="would hide the effect"):
        write_report(tmp_path, {"report.consequences": "schooling"})


def test_a_column_that_is_adjusted_for_is_no_feature():
    frame = frame_of(cohort()).rename(columns={"f4": "gain"})
    corpus = load_corpus(frame, changes={"data.adjust": "gain"})
    assert "gain" not in corpus.feature_names
    assert made_up_evaluation(corpus, {"data.adjust": "gain"}).adjusted.covariates == ("gain",)


def by_device(share=0.9, seed=0):
    """The device is far plainer in the features than the class, and `share` of the cases have the new one."""
    axes, random = np.random.default_rng(0).normal(size=(2, 400)), np.random.default_rng(seed)
    is_case = np.arange(300) % 2 == 1
    is_new = random.random(300) < np.where(is_case, share, 1 - share)
    features = random.normal(size=(300, 400)) + np.column_stack([0.2 * is_case, 0.7 * is_new]) @ axes
    return one_row_each(features, is_case, device=np.where(is_new, "new", "old")), is_case


def test_unlearning_holds_for_new_subjects_whose_devices_are_the_other_way_round():
    (corpus, _), (new, is_case) = by_device(), by_device(0.1, seed=1)

    plain, run = (
        RunTable(corpus, load_settings("study", {"train.unlearn": x}).recipe)[0] for x in (False, True)
    )
    aucs = [
        roc_auc_score(is_case, (new.features - x.mean) / x.scale @ x.projection.matrix[:, 0])
        for x in (plain, run)
    ]
    assert aucs[0] < 0.6 and aucs[1] > 0.8
    is_new = np.array(corpus.subjects.covariates["device"])[run.known] == "new"
    assert (
        abs(np.corrcoef(is_new, run.projected[run.known, 1:].T)[0, 1:]).max() < 1e-3
    )  # nor do the components


def test_a_fold_does_not_learn_a_chance_link_between_a_covariate_and_the_class():
    """Its held-out subjects have the opposite link, so their adjusted AUC would lie below 0.5."""
    random, number, gaps = np.random.default_rng(0), np.arange(100), []
    is_case, axis = number % 2 == 1, np.full((1, 30), 30**-0.5)
    sex = (number < np.where(is_case, 56, 44)) * 1
    for _ in range(60):
        run = RunTable(
            one_row_each(random.normal(size=(100, 30)) + 3 * sex[:, None] * axis, is_case, sex=sex), STUDY
        )[0]
        gaps.append((3 * axis / run.scale @ run.projection.matrix[:, 0]).item())  # in the sexes' scores
    assert abs(np.mean(gaps)) < 0.03


def test_without_a_linear_path_the_classes_are_weighted_to_be_alike():
    corpus, is_case = by_device()
    run = RunTable(corpus, load_settings("fast", {"train.unlearn": True}).recipe)[0]
    is_new = np.array(corpus.subjects.covariates["device"]) == "new"
    shares = [np.average(is_new[own], weights=run.row_weight[own]) for own in (is_case, ~is_case)]
    assert shares[0] == pytest.approx(shares[1], abs=0.02)


def test_nothing_of_a_held_out_subject_changes_what_their_fold_unlearns():
    corpus, is_case = by_device()
    held = RunTable(corpus, STUDY).partition(MAIN).held_out[0]
    is_held = np.isin(np.arange(300), held)

    def run(rate, ages):
        subjects = replace(
            corpus.subjects, covariates={**corpus.subjects.covariates, "age": tuple(map(str, ages))}
        )
        return RunTable(
            replace(corpus, subjects=subjects, recording_facts={"sample_rate": tuple(rate)}), STUDY
        )

    ages = np.arange(300) % 50 + 20
    first, second = (
        run(np.full(300, 8e3), ages),
        run(8e3 + 8e3 * is_held * is_case, np.where(is_held, 99, ages)),
    )
    assert [each.name for each in second.unlearned] == ["device", "age", "sample rate (Hz)"]
    np.testing.assert_equal(first[0].projection, second[0].projection)


def test_covariates_that_are_corrected_later_change_no_training(tmp_path):
    corpus, workdir, settings = by_device()[0], Workdir(tmp_path), load_settings("study")
    prepare(settings, workdir, corpus)
    before = Records.of(workdir, settings).table[3].projection
    corrected = replace(corpus, subjects=replace(corpus.subjects, covariates={"site": tuple("xyz" * 100)}))
    settings = prepare(settings.changed({"data.adjust": "site"}), workdir, corrected)
    np.testing.assert_equal(Records.of(workdir, settings).table[3].projection, before)


def test_the_probe_finds_the_share_of_a_covariate_that_an_embedding_holds():
    random = np.random.default_rng(0)
    age, is_case = random.normal(size=600), np.arange(600) % 2 == 1
    features = np.column_stack(
        [age + 0.5 * random.normal(size=600), age + random.normal(size=600), 9 * is_case]
    )
    predictions = made_up_predictions(one_row_each(features, is_case))
    (left,) = remainders(
        predictions, [Covariate.of_numbers("age", age + 2 * is_case)], lambda _, rows: rows[:, 1:]
    )
    assert (left.features, left.embedding, left.score) == pytest.approx((5 / 6, 1 / 2, 0), abs=0.06)


def with_columns(corpus, labels=None, **columns):
    covariates = {name: tuple(map(str, cells)) for name, cells in columns.items()}
    return replace(
        corpus, subjects=Subjects(corpus.subjects.ids, tuple(labels or corpus.subjects.labels), covariates)
    )


def test_ages_that_are_missing_or_have_a_unit_hide_no_confound():
    corpus, score = aged(0)
    ages, labels = np.array(corpus.subjects.covariates["age"]), corpus.subjects.labels
    halved = scored(with_columns(corpus, age=np.where(np.arange(160) % 2, ages, "")), score, LINEAR)
    assert halved.adjusted.subjects == 80 and "without 80 subjects" in answers(halved)[0].verdict
    third_class = with_columns(corpus, ("0",) * 5 + labels[5:], age=[""] * 5 + [*ages[5:]])
    for evaluation in (
        halved,
        *(
            scored(each, score, LINEAR)
            for each in (third_class, with_columns(corpus, age=np.char.add(ages, ".5 years")))
        ),
    ):
        assert findings_of(evaluation).detection is Detection.EXPLAINED


def test_what_cannot_be_adjusted_for_is_said_or_refused():
    corpus, score = aged(0)
    corpus = with_columns(corpus, date=[f"week {n} of the study" for n in range(158)] + ["x", "x"])
    evaluation = scored(corpus, score)
    assert evaluation.adjusted is None and "2020-03-31" in evaluation.covariates[0].left_out
    for name in ("date", "noise floor"):
        with pytest.raises(InputError, match=f"'{name}' cannot be adjusted for"):
            scored(corpus, score, {"data.adjust": name})


def test_a_p_value_of_zero_is_a_difference():
    assert Association(name="language", p_value=0.0).is_suspect


def test_many_texts_that_the_classes_do_not_share_are_a_confound():
    frame = frame_of(cohort())
    text = (frame.subject.str[1:].astype(int) // 2 + frame.recording.str[1].astype(int)) % 8
    found = findings_of(
        made_up_evaluation(load_corpus(frame.assign(text=frame.condition + text.astype(str))), skill=9)
    )
    assert found.differing == ("text",) and found.detection.detected == "unclear"


def test_a_held_out_subject_cannot_decide_what_is_left_out():
    corpus, is_case = by_device()
    held = RunTable(corpus, STUDY).partition(MAIN).held_out[0]
    ages = np.where(is_case, np.arange(300).astype(str), "")
    first = RunTable(with_columns(corpus, age=ages), STUDY)[0]
    ages[held] = "40"
    np.testing.assert_equal(RunTable(with_columns(corpus, age=ages), STUDY)[0].projection, first.projection)
