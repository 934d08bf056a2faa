import json

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm, ortho_group
from voices import voices

from gbvvc_jax.errors import InputError
from gbvvc_jax.privacy import verification
from gbvvc_jax.privacy.backends import Discriminant
from gbvvc_jax.privacy.metrics import score_metrics
from gbvvc_jax.privacy.trials import Embeddings, subsample
from gbvvc_jax.privacy.types import KINDS, PrivacyAudit
from gbvvc_jax.privacy.verification import Fold, audit_embeddings, audit_folds
from gbvvc_jax.storage.privacy_figures import audit_as_json


def stored(audit):
    """The figures as audit.json has them."""
    return audit_as_json(PrivacyAudit({"set": audit.figures}, None))["set"]


def audit(*sets, **options):
    figures = stored(audit_embeddings(*sets, kinds=KINDS[:2], **options))
    json.dumps(figures, allow_nan=False)
    return figures


def test_plda_is_the_gaussian_likelihood_ratio():
    between, (enrolled, tested) = np.array([2.0, 0.3]), np.random.default_rng(0).normal(size=(2, 1, 2))
    expected = sum(
        multivariate_normal([0, 0], [[b + 1 / 3, b], [b, b + 1]]).logpdf([e, t])
        - norm(0, np.sqrt([b + 1 / 3, b + 1])).logpdf([e, t]).sum()
        for b, e, t in zip(between, enrolled[0], tested[0], strict=True)
    )
    assert Discriminant({}, None, between).plda(enrolled, np.array([3]), tested) == pytest.approx(expected)


def test_cosine_trials_against_a_plain_computation():
    """With two recordings each, either direction has the same pairs."""
    rows, others = voices(recordings=2, rows=1)._replace(group=None), voices(seed=1)._replace(group=None)
    trials = stored(audit_embeddings(rows, training=others._replace(speaker=others.speaker + 100)))["trials"]
    first, second = (
        (rows.values / np.linalg.norm(rows.values, axis=1)[:, None]).reshape(24, 2, 6).swapaxes(0, 1)
    )
    expected = score_metrics((first @ second.T).ravel(), np.eye(24).ravel())
    for kind in KINDS:
        assert (trials[kind]["mated"], trials[kind]["non_mated"]) == (48, 2 * 24 * 23)
        for name in ("eer", "rocch_eer", "min_cllr"):
            each = [own[name] for own in trials[kind]["attackers"].values()]
            assert (each[0], trials[kind][name]) == (pytest.approx(expected[name]), min(each))


def test_a_rotation_keeps_the_eer():
    clear = voices()
    rotated = clear._replace(values=clear.values @ ortho_group.rvs(6, random_state=0))
    assert audit(rotated)["eer"] == pytest.approx(audit(clear)["eer"], abs=0.005)
    assert audit(rotated)["eer"] < 0.25 < 0.35 < audit(rotated, clear, clear)["eer"]


def _beside_noise(rows, random):
    mixing = ortho_group.rvs(16, random_state=0)
    return np.hstack([1e-3 * rows.values, random.normal(size=(len(rows.values), 10))]) @ mixing + 5


@pytest.mark.parametrize(
    ("disguise", "most"),
    [
        (_beside_noise, 0.1),
        (lambda rows, _: rows.values[:, :1] + 10, 0.3),
        (lambda rows, _: rows.values > 0, 0.15),
        (lambda rows, _: np.tile(rows.values, 200), 0.1),  # wider than there are rows
        (lambda rows, _: 1e-20 * rows.values, 0.1),
        (lambda rows, _: np.eye(40)[rows.speaker], 0),  # in directions that the back ends never saw
        (lambda rows, random: random.choice([-1, 1], (480, 1)) * (rows.values[:, :1] + 4), 0.35),  # mean 0
    ],
)
def test_disguised_speakers_are_found(disguise, most):
    rows = voices(speakers=40, noise=0.3)
    assert audit(rows._replace(values=disguise(rows, np.random.default_rng(0))))["eer"] <= most


def test_what_is_not_the_speaker_links_nobody():
    """The speaker's group and the recording's own room are there, and strong. The voice is not."""
    rows, random = voices(speakers=40, recordings=12), np.random.default_rng(0)
    values = np.repeat(random.normal(size=(480, 6)), 3, 0) + 9 * rows.group[:, None]
    assert audit(rows._replace(values=values))["eer"] > 0.45
    assert audit(rows._replace(values=values, group=None))["eer"] < 0.4


def test_constant_embeddings_give_chance():
    figures = audit(voices()._replace(values=np.full((288, 3), 0.1)))
    assert [figures[name] for name in ("eer", "eer_recording", "min_cllr", "d_sys")] == [0.5, 0.5, 1, 0]
    seconds = figures["trials"][KINDS[0]]
    assert seconds["top_1"] == pytest.approx(seconds["chance"]["top_1"]) and not figures["linkable_speakers"]


def test_an_attacker_who_is_always_wrong_is_right():
    rows = voices(noise=0.1)
    figures = audit(rows._replace(values=-rows.values), rows)
    assert figures["trials"][KINDS[0]]["attackers"]["cosine"]["eer"] < 0.02


def test_folds_on_different_scales_do_not_blur():
    rows = voices(noise=0.01)
    rows = rows._replace(recording=np.arange(288) // 3)
    moved = rows._replace(values=rows.values + 30)
    parts = [
        (e.take(own), e.take(~own)) for e, own in ((rows, rows.speaker < 12), (moved, rows.speaker >= 12))
    ]
    figures = stored(audit_folds([Fold(test, test, others) for test, others in parts], 24))
    cosine = figures["trials"][KINDS[0]]["attackers"]["cosine"]
    assert (cosine["eer"], cosine["d_sys"]) == (0, 1)


def test_those_who_stay_linkable_are_named():
    rows = voices(recordings=10, noise=0)
    values = 4 * rows.values * (rows.speaker < 2)[:, None] + np.random.default_rng(1).normal(size=(720, 6))
    speakers = audit_embeddings(
        rows._replace(values=values, speaker=[f"s{n}" for n in rows.speaker])
    ).speakers
    assert {name for name, own in speakers.items() if own.eer < 0.1} == {"s0", "s1"}
    assert min(speakers[name].linkability for name in ("s0", "s1")) > 0.4


@pytest.mark.parametrize("speakers", [5, 11, 90])
def test_back_ends_never_learn_from_whom_they_score(monkeypatch, speakers):
    folds, score_trials = [], verification.score_trials
    monkeypatch.setattr(verification, "score_trials", lambda *a: folds.append(a) or score_trials(*a))
    assert audit(voices(speakers))["speakers"] == speakers
    assert all(not {*test.speaker} & {*training.speaker} for test, _, training, *_ in folds)


def test_pooling_their_recordings_finds_a_speaker_whom_each_one_hides():
    trials = stored(audit_embeddings(voices(speakers=40, recordings=60, rows=1, noise=4)))["trials"]
    assert trials["speaker_to_speaker"]["eer"] < 0.2 and trials["recording_to_speaker"]["eer"] > 0.33


def test_large_sets_are_sampled():
    rows = voices(recordings=10, rows=10)
    figures = stored(audit_embeddings(rows, trials=2000))
    counts = {kind: own["mated"] + own["non_mated"] for kind, own in figures["trials"].items()}
    assert counts.pop("speaker_to_speaker") < 3000  # two tests of each speaker are all there is
    assert all(1000 < count < 3000 for count in counts.values())
    recording = np.arange(2400) // 10
    kept = subsample(rows.speaker, recording, 480)
    assert len(kept) == 480 and len({*recording[kept]}) == 48 and len({*rows.speaker[kept]}) == 24


@pytest.mark.parametrize("rows", [voices(recordings=1), voices(speakers=3), voices(4, 2, 1), voices(1)])
def test_too_few_trials_give_no_figure(rows):
    figures = audit(rows)
    assert "too few trials" in figures.pop("reason") and {*figures.values()} == {None}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (Embeddings([[np.nan]], [0]), "finite"),
        (Embeddings([[1], [2]], [0]), "for each row"),
        (Embeddings([[1], [2]], [0, 0], None, "ab"), "for each row"),
        (Embeddings([[1], [2]], [0, 0], None, ["a", "b"]), "two groups"),
    ],
)
def test_unusable_embeddings_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        audit(rows)
