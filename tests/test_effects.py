"""What carries the effect: its figures against references, its error rates, and its section."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_up import cohort, made_up_predictions
from scipy import optimize, stats

from gbvvc_jax.confounds.columns import NamedColumns
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.evaluation import ranks
from gbvvc_jax.evaluation.effects import effects
from gbvvc_jax.evaluation.evaluate import evaluate
from gbvvc_jax.evaluation.scores import HeldOut
from gbvvc_jax.evaluation.types import Effect, Retraining
from gbvvc_jax.report.blocks import Section, Table, Text
from gbvvc_jax.report.page import write_page
from gbvvc_jax.report.sections.effects import section
from gbvvc_jax.report.study import Study
from gbvvc_jax.storage.results import RunResults, results_as_json, results_from_json

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def effects_of(rows, truth, score=None, subject=None):
    """Class 1 is the positive one, and a feature's name is its number."""
    everybody = np.arange(len(truth))
    subject = everybody if subject is None else subject
    subjects = Subjects(tuple(map(str, everybody)), tuple(map(str, truth)))
    names = tuple(map(str, range(rows.shape[1])))
    corpus = Corpus(subjects, names, np.float32(rows), subject, subject, 0 * subject, subjects.ids)
    score = np.random.default_rng(1).normal(size=len(truth)) if score is None else score
    return effects(corpus, HeldOut(everybody, truth, 0 * truth, 1, {}, {}), score)


def is_clear(estimate):
    return estimate is not None and not estimate.low <= 0 <= estimate.high


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def study_of(corpus, public=True):
    predictions = made_up_predictions(corpus)
    results = RunResults(evaluate(predictions, NamedColumns(), Retraining()))
    return Study(predictions, results, public, {}, {}, None)


def with_columns(corpus, **columns):
    rows = np.column_stack([np.broadcast_to(own, len(corpus.subjects.ids)) for own in columns.values()])
    return replace(corpus, features=np.float32(rows)[corpus.subject], feature_names=tuple(columns))


def test_figures_are_those_of_scipy_and_pandas_on_subjects_means():
    random, truth = np.random.default_rng(0), np.arange(60) % 3
    subject = np.repeat(np.arange(60), random.integers(1, 4, 60))
    rows = np.float32(random.lognormal(size=(len(subject), 5)) + (truth == 1)[subject, None] * np.arange(5))
    rows[random.random(rows.shape) < 0.3] = np.nan
    score, means = random.normal(size=60).round(1), pd.DataFrame(np.float64(rows)).groupby(subject).mean()
    found = effects_of(rows, truth, score, subject)
    assert found.compared == 5 and (np.diff([each.p_value for each in found.features]) > 0).all()
    for effect in found.features:
        own = means[int(effect.name)]
        x, y = own[truth == 1].dropna().to_numpy(), own[truth != 1].dropna().to_numpy()

        def p_after(shift, x=x, y=y):
            return stats.mannwhitneyu(x - shift, y, method="asymptotic").pvalue

        assert (effect.positives, effect.others) == (len(x), len(y))
        assert [effect.typical_positive, effect.typical_other] == pytest.approx(
            [stats.trim_mean(x, 0.2), stats.trim_mean(y, 0.2)]
        )
        assert [effect.p_value, effect.p_corrected] == pytest.approx([p_after(0), min(5 * p_after(0), 1)])
        assert effect.cliffs_delta.value == pytest.approx(np.sign(x[:, None] - y).mean())
        middle = np.median(x[:, None] - y)
        ends = [optimize.bisect(lambda d: p_after(d) - 0.01, middle, end, xtol=1e-7) for end in (-20, 20)]
        assert [*vars(effect.difference).values()] == pytest.approx([middle, *ends], abs=1e-6)
        assert is_clear(effect.cliffs_delta) == is_clear(effect.difference) == (effect.p_corrected < 0.05)
        by_class = pd.DataFrame({"x": own, "y": score, "class": truth}).dropna().groupby("class")
        pooled = by_class.rank() / (by_class.transform("count") + 1)
        assert effect.score_correlation.value == pytest.approx(pooled.x.corr(pooled.y))


def test_ranks_are_scipys_with_ties_and_gaps():
    values = np.random.default_rng(0).choice([0, 1, 2, 3, np.nan], (20, 15))
    expected = stats.rankdata(values, axis=1, nan_policy="omit")
    expected = np.nan_to_num(expected - np.nanmean(expected, 1, keepdims=True))
    np.testing.assert_array_equal(ranks.centred_ranks(values), expected)


def test_large_groups_are_thinned_at_little_cost(monkeypatch):
    values = np.random.default_rng(0).lognormal(size=(4, 1200))
    groups = ranks.Group.of(values[:, :500] + 1), ranks.Group.of(values[:, 500:])
    quick = ranks.shift(*groups, 0.01)
    monkeypatch.setattr(ranks, "MOST_PAIRED", 1000)
    exact = ranks.shift(*groups, 0.01)
    assert (np.abs(quick - exact) < 0.03 * (exact[:, 2:] - exact[:, 1:2])).all()


@pytest.mark.parametrize(("positives", "others"), [(20, 20), (6, 60)])
def test_random_labels_show_something_in_at_most_one_study_of_twenty(positives, others):
    random, truth, alarms = np.random.default_rng(0), np.repeat([1, 0], [positives, others]), []
    for _ in range(200):
        rows = random.lognormal(size=(len(truth), 20))
        rows[:, :4] *= random.random((len(truth), 4)) < 0.03  # nearly always 0
        rows[:, 4:8][random.random((len(truth), 4)) < 0.3] = np.nan
        found = effects_of(rows, truth, random.normal(size=len(truth))).features
        alarms.append(
            [any(is_clear(vars(e)[x]) for e in found) for x in ("cliffs_delta", "score_correlation")]
        )
    assert (np.mean(alarms, 0) <= 0.05).all()


def test_intervals_hold_all_together():
    random, truth, held = np.random.default_rng(0), np.arange(50) % 2, []
    delta, rho = 2 * stats.norm.cdf(1 / 2**0.5) - 1, 6 / np.pi * np.arcsin(0.6 / 2)
    for _ in range(100):
        score = random.normal(size=50)
        rows = 0.6 * score[:, None] + 0.8 * random.normal(size=(50, 10)) + truth[:, None]
        true = {"difference": 1, "cliffs_delta": delta, "score_correlation": rho}
        found = effects_of(rows, truth, score).features
        held.append([all(holds(vars(each)[name], x) for each in found) for name, x in true.items()])
    assert (np.mean(held, 0) >= 0.93).all()


def test_planted_columns_are_found_and_a_class_difference_alone_is_no_tracking():
    random, truth = np.random.default_rng(0), np.arange(100) % 2
    rows, own = random.lognormal(size=(100, 300)), random.normal(size=100)
    rows[:, 123] += 3 * truth
    rows[1, 123] = -1e9
    rows[:, 200] = own + 0.5 * random.normal(size=100)
    found = effects_of(rows, truth, 5 * truth + own).features
    assert [each.name for each in found if each.p_corrected < 0.05] == ["123"] == [found[0].name]
    assert holds(found[0].difference, 3) and 3.5 < found[0].typical_positive < 5
    assert [each.name for each in found if is_clear(each.score_correlation)] == ["200"]


def test_what_cannot_be_compared_is_counted_and_not_corrected_for():
    number, truth = np.arange(20.0), np.arange(20) % 2
    rows = np.column_stack([0.1 + 0 * number, np.nan * number, np.where(number < 9, number, np.nan), truth])
    found = effects_of(rows, truth)
    assert found.features[1:] == (Effect("0", 10, 10), Effect("1", 0, 0), Effect("2", 4, 5))
    only = found.features[0]
    assert found.compared == 1 and only.p_corrected == only.p_value and only.score_correlation is None
    assert only.cliffs_delta.value == only.cliffs_delta.high == 1
    few = effects_of(np.tile(number[:10, None], 50), np.repeat([0, 1], 5)).features[0]
    assert few.difference is None and few.cliffs_delta.value == 1 and not is_clear(few.cliffs_delta)


def test_encoders_dimensions_are_nameable_only_in_a_table():
    table = with_columns(cohort(12), **{name: np.arange(12) for name in ("wav2vec2 0", "whisper 2 mean 7")})
    assert study_of(table).evaluation.effects.compared == 2
    (text,) = section(study_of(replace(table, feature_settings={}))).blocks
    assert "features.set=wav2vec2,whisper,clinical" in text.text and "gbvvc-jax[clinical]" in text.text
    joined = replace(table, feature_settings={}, feature_names=("wav2vec2 0", "HNR (dB)"))
    assert [each.name for each in study_of(joined).evaluation.effects.features] == ["HNR (dB)"]


def test_small_groups_show_no_figures():
    (text,) = section(study_of(cohort(8))).blocks
    assert "fewer than 5 subjects" in text.text


def test_the_page_gives_no_subjects_value_away_and_results_keep_everything(tmp_path):
    corpus, random = cohort(22), np.random.default_rng(0)
    truth = corpus.subjects.class_numbers
    corpus = replace(corpus, subjects=replace(corpus.subjects, covariates={"site": tuple(map(str, truth))}))
    planted = 100 * truth + random.normal(size=22)
    columns = {"<b>$planted_$": planted, "zero in one class": truth * planted, "constant": 1.0}
    columns |= {f"noise {n}": 10.0 ** (3 * n - 15) * random.normal(size=22) for n in range(11)}
    study = study_of(with_columns(corpus, **columns))
    blocks = section(study).blocks
    write_page(tmp_path / "report.html", "", [Section("", blocks)])
    page, lines = (tmp_path / "report.html").read_text(), pd.read_csv(tmp_path / "report" / "effects_all.csv")
    assert "Of 13 features compared, 2 differ" in page and "Not compared: 1 feature." in page
    assert any(isinstance(b, Text) and b.warning and "“site”" in b.text for b in blocks)
    assert not re.search(r"\b(nan|None|inf)\b|<b>", re.sub(r'base64,[^"]*', "", page))
    assert len(lines) == 14 and "$planted_$" in (tmp_path / "report" / "effects_size.svg").read_text()
    assert not np.isin(np.float32(lines.select_dtypes("number")), np.float32(planted)).any()
    assert lines.Difference.isna().tolist()[:2] == [False, True]
    for effect, (_, line) in zip(study.evaluation.effects.features, lines.iterrows(), strict=True):
        if effect.difference and not effect.mostly_tied:
            low, high = effect.difference.low, effect.difference.high
            assert 1 <= (line["Difference high"] - line["Difference low"]) / (high - low) < 1.2
    private = next(b for b in section(replace(study, public=False)).blocks if isinstance(b, Table))
    assert private.rows[1][4].value == pytest.approx(100, abs=2)

    saved, protocol = json.loads(json.dumps(results_as_json(study.results))), study.evaluation.protocol
    assert results_from_json(saved, protocol) == study.results
    del saved["effects"]  # as an earlier release wrote them
    assert not section(replace(study, results=results_from_json(saved, protocol))).blocks
