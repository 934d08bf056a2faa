import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.stats import norm
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss, roc_curve, top_k_accuracy_score

from gbvvc_jax.errors import InputError
from gbvvc_jax.privacy.intervals import intervals
from gbvvc_jax.privacy.metrics import score_metrics, tally, top_k
from gbvvc_jax.privacy.score_sets import score_figures

SCORES = Path(__file__).parent / "data" / "scores"
EXPECTED = json.loads((SCORES / "expected.json").read_text())["cases"]


@pytest.mark.parametrize("name", EXPECTED)
def test_the_challenges_figures(name):
    scores, mated = np.loadtxt(SCORES / f"{name}.csv", delimiter=",", skiprows=1).T
    assert score_metrics(scores, mated) == pytest.approx(EXPECTED[name], abs=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_tied_scores_against_plain_definitions(seed):
    random = np.random.default_rng(seed)
    mated = random.permutation(np.arange(150) < random.integers(20, 130))
    scores = (random.normal(size=150) + random.uniform(-1, 3) * mated).round(seed % 3)
    ours, same, other = score_metrics(scores, mated), scores[mated], scores[~mated]

    errors = [
        (Fraction(int((same <= t).sum()), len(same)), Fraction(int((other > t).sum()), len(other)))
        for t in np.unique(scores)
    ]
    assert ours["eer"] == pytest.approx(float(sum(min(errors, key=lambda pair: abs(pair[0] - pair[1]))) / 2))

    alarms, hits, _ = roc_curve(mated, scores)
    a, b, c = ConvexHull([*zip(alarms, 1 - hits, strict=True), (1, 1)]).equations.T
    assert ours["rocch_eer"] == pytest.approx(max(-c[a + b < 0] / (a + b)[a + b < 0]))

    weights = np.where(mated, 1 / len(same), 1 / len(other))
    calibrated = IsotonicRegression().fit_transform(scores, mated, sample_weight=weights)
    for name, p in (("cllr", 1 / (1 + np.exp(-scores))), ("min_cllr", calibrated)):
        assert ours[name] == pytest.approx(log_loss(mated, p, sample_weight=weights) / np.log(2), abs=1e-9)


@pytest.mark.parametrize("mated", [np.arange(100) < 40, np.arange(100) >= 40])
@pytest.mark.parametrize("value", [0, 0.1, -1e300])
def test_constant_scores_reveal_nothing(mated, value):
    figures = score_metrics(np.full(100, value), mated)
    assert [figures[name] for name in ("eer", "rocch_eer", "min_cllr", "d_sys")] == [0.5, 0.5, 1, 0]


@pytest.mark.parametrize("scores", [np.arange(100) >= 67, np.arange(100), np.exp(np.arange(100))])
def test_perfect_separation_reveals_all(scores):
    figures = score_metrics(scores, np.arange(100) >= 67)
    assert [figures[name] for name in ("eer", "rocch_eer", "min_cllr", "d_sys")] == [0, 0, 0, 1]


def test_an_outlier_does_not_hide_linkability():
    mated = np.arange(4000) < 2000
    scores = np.random.default_rng(0).normal(size=4000) + 4 * mated
    assert score_metrics(np.append(scores, -1e9), np.append(mated, False))["d_sys"] > 0.9


def test_few_trials_get_neither_linkability_nor_intervals():
    figures = score_figures(np.arange(100), np.arange(100) % 6 == 0)
    assert figures["mated"] == 17
    assert figures["d_sys"] is figures["d_sys_challenge"] is figures["intervals"] is None


@pytest.mark.parametrize(
    ("scores", "mated", "message"),
    [
        ([1, 2], [1, 1], "no non-mated"),
        ([1, 2], [0, 0], "no mated"),
        ([1, np.nan], [0, 1], "not finite"),
        ([1, 2], [0, 2], "1 or 0"),
        ([1, 2], [0], "one score for each"),
    ],
)
def test_unusable_scores_are_refused(scores, mated, message):
    with pytest.raises(InputError, match=message):
        score_metrics(scores, mated)


def test_top_k_against_scikit_learn_and_with_ties():
    random = np.random.default_rng(0)
    truth = np.arange(200) % 8
    mated, test = truth[:, None] == np.arange(8), np.repeat(np.arange(200), 8)
    scores = random.normal(size=(200, 8)) + mated
    for k in (1, 5):
        hits = top_k(scores.ravel(), mated.ravel(), test, k)
        assert hits.mean() == pytest.approx(top_k_accuracy_score(truth, scores, k=k))
        assert top_k(np.zeros(1600), mated.ravel(), test, k) == pytest.approx(k / 8)


def test_resampling_trials_gives_the_binomial_interval():
    mated = np.arange(4000) < 2000
    figures = score_figures(np.random.default_rng(0).normal(size=4000) + 2 * mated, mated)
    low, high = figures["intervals"]["eer"]
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(norm.cdf(-1) * norm.cdf(1) / 4000), rel=0.15)
    assert all(low <= figures[name] <= high for name, (low, high) in figures["intervals"].items())


def test_speakers_with_one_trial_each_resample_like_trials():
    """More than are drawn apart."""
    mated, ids = np.arange(12_000) % 2 == 0, np.arange(12_000)
    scores = np.random.default_rng(0).normal(size=12_000) + 2 * mated
    figures = score_figures(scores, mated, ids // 2, ids)
    low, high = figures["intervals"]["eer"]
    assert figures["resampled"] == "speakers"
    assert 0.9 < (high - low) / (2 * 1.96 * np.sqrt(norm.cdf(-1) * norm.cdf(1) / 12_000)) < 1.6


def test_only_resampling_speakers_covers_the_truth():
    """Each speaker is easier or harder in all of their mated trials."""
    enrolled, tested = np.repeat(np.arange(30), 600), np.tile(np.arange(30), 600)
    mated, truth = enrolled == tested, norm.cdf(-2 / (1 + np.sqrt(2)))
    covered = np.zeros(2)
    for seed in range(40):
        random = np.random.default_rng(seed)
        trials, level = tally(random.normal(size=len(mated)) + mated * random.normal(2, 1, 30)[tested], mated)
        spans = (intervals(trials, ["eer"], by, 200)["eer"] for by in ((level, enrolled, tested), None))
        covered += [low <= truth <= high for low, high in spans]
    assert covered[0] >= 35 and covered[1] <= 26
