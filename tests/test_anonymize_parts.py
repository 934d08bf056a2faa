"""The signal processing and the measures of anonymization, on synthetic input."""

from functools import cache

import librosa
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from gbvvc_jax.anonymize import decoder, mcadams, melody, pieces
from gbvvc_jax.anonymize.selection import Pool
from gbvvc_jax.anonymize.transcripts import Errors, word_figures
from gbvvc_jax.anonymize.utility import pitch_correlation, word_errors
from gbvvc_jax.config import load_config
from gbvvc_jax.corpus.types import Recording
from gbvvc_jax.privacy.trials import Embeddings
from gbvvc_jax.privacy.verification import audit_embeddings

CONTOUR = np.where(np.arange(3000) % 100 < 70, 120 * np.exp(0.15 * np.sin(np.arange(3000) / 23)), 0)
VOICED = CONTOUR > 0


def resonance(angle, count=16_000):
    noise = np.random.default_rng(0).normal(size=count)
    return signal.lfilter([1], [1, -2 * 0.98 * np.cos(angle), 0.98**2], noise).astype(np.float32)


def test_burg_matches_librosa():
    frames = resonance(0.4, 960).astype(float).reshape(3, -1)
    np.testing.assert_allclose(mcadams.burg(frames), librosa.lpc(frames, order=20), atol=1e-7)


def test_mcadams_moves_a_formant_to_the_power_of_its_angle():
    sound = resonance(0.4)
    np.testing.assert_allclose(mcadams.mcadams(sound, 1.0), 0.99 * sound / abs(sound).max(), atol=1e-4)
    angles, power = signal.welch(mcadams.mcadams(sound, 0.7), 2 * np.pi)
    assert angles[power.argmax()] == pytest.approx(0.4**0.7, abs=0.03)
    assert not mcadams.mcadams(np.zeros(800, np.float32), 0.7).any()


def transformed(kind, f0=CONTOUR, **changes):
    fields = {f"anonymize.{name}": value for name, value in {"f0": kind, **changes}.items()}
    return melody.transform(
        f0, np.log(200), 0.2, load_config("final", fields).anonymize, np.random.default_rng(0)
    )


@pytest.mark.parametrize("kind", ["shift", "quantize", "gaussian", "laplace"])
def test_f0_ends_in_the_target_range_and_unvoiced_frames_stay(kind):
    moved = transformed(kind)
    assert ((moved > 0) == VOICED).all()
    assert np.log(moved[VOICED]).mean() == pytest.approx(np.log(200), abs=0.04)
    assert not transformed(kind, np.zeros(9)).any()


def test_each_f0_transform_has_its_stated_size():
    shifted = transformed("shift")
    assert np.log(shifted[VOICED]).std() == pytest.approx(0.2)
    np.testing.assert_allclose(transformed("shift", 2 * CONTOUR), shifted)
    assert len(np.unique(transformed("quantize")[VOICED])) == 16
    signal_share = np.corrcoef(CONTOUR[VOICED], transformed("gaussian")[VOICED])[0, 1] ** 2
    assert CONTOUR[VOICED].std() * np.sqrt(1 / signal_share - 1) == pytest.approx(5.62, rel=0.1)
    centres = melody.laplace(np.zeros(50_000), 20, np.random.default_rng(0))[2 :: melody.BLOCK]
    assert abs(centres).mean() / (2 * melody.REACH) == pytest.approx(1 / 20, rel=0.05)


def test_the_bottlenecks_give_the_nearest_code_and_noise_of_two_over_epsilon():
    random = np.random.default_rng(0)
    arrays, rows = {"axes": np.eye(8), "codes": random.normal(size=(5, 8))}, random.normal(size=(40, 8))
    nearest = np.linalg.norm(rows[:, None] - arrays["codes"], axis=2).argmin(1)
    assert (decoder.bottleneck(arrays, rows, {"bottleneck": "vq"}, random) == arrays["codes"][nearest]).all()
    one_hot = np.tile(7 * np.eye(8)[0], (5000, 1))
    noisy = decoder.bottleneck(arrays, one_hot, {"bottleneck": "laplace", "epsilon": 400}, random)
    assert abs(noisy[:, 1:] / noisy[:, :1]).mean() == pytest.approx(2 / 400, rel=0.03)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(*[st.lists(st.sampled_from("abc"), max_size=7).map(tuple)] * 2)
def test_word_errors_are_the_edit_distance(said, heard):
    @cache
    def distance(a, b):
        if not (a and b):
            return len(a + b)
        return min(distance(a[1:], b) + 1, distance(a, b[1:]) + 1, distance(a[1:], b[1:]) + (a[0] != b[0]))

    assert word_errors(" ".join(said), " ".join(heard)) == (distance(said, heard), len(said))


def test_case_and_punctuation_are_no_word_errors():
    assert word_errors("IT'S SO HARD", "It\N{RIGHT SINGLE QUOTATION MARK}s so, hard.") == (0, 3)


def test_word_error_rates_weigh_words_and_their_interval_resamples_subjects():
    owners, words = np.arange(200) // 2, np.tile([2, 8], 100)
    after = words * (owners % 2)  # half of the subjects lose every word
    figures = word_figures(
        Errors(np.arange(200), words, words * (words == 2), after, "en", ([], [])), owners, "a/b"
    )
    assert (figures.clear, figures.anonymized, figures.words) == (0.2, 0.5, 1000)
    assert (figures.rise, *figures.rise_interval) == pytest.approx((0.3, 0.3 - 0.098, 0.3 + 0.098), abs=0.012)


def test_pitch_correlation_forgives_a_shift_and_can_ignore_voicing():
    assert pitch_correlation(CONTOUR, np.roll(1.5 * CONTOUR, 7)) == pytest.approx(1)
    flat = np.random.default_rng(0).normal(200, 5, len(CONTOUR)) * VOICED
    assert pitch_correlation(CONTOUR, flat) > 0.9 and abs(pitch_correlation(CONTOUR, flat, True)) < 0.1
    assert pitch_correlation(CONTOUR, np.zeros(10)) == 0


def test_long_audio_is_cut_in_pauses_and_nothing_is_lost(tmp_path):
    time = np.arange(50 * 16_000 + 77) / 16_000
    sound = (np.sin(2000 * time) * (time % 9 > 0.4) / 2).astype(np.float32)
    soundfile.write(tmp_path / "long.wav", sound, 16_000, "FLOAT")
    cut = list(pieces.pieces(Recording(0, "", tmp_path / "long.wav", "")))
    assert (np.concatenate(cut) == sound).all() and max(map(len, cut)) <= 15 * 16_000
    assert not any(piece[-800:].any() for piece in cut[:-1])


def test_a_long_pause_is_silenced_and_quiet_speech_is_not(tmp_path):
    time = np.arange(60 * 16_000) / 16_000
    speech = np.sin(2000 * time) * (0.3 * (time < 4) + 0.02 * (time > 59.7))
    sound = speech + np.random.default_rng(0).normal(0, 1e-4, len(time))
    soundfile.write(tmp_path / "long.wav", sound, 16_000, "FLOAT")
    first, *pause, last = pieces.spoken_pieces(Recording(0, "", tmp_path / "long.wav", ""))
    assert first.all() and last.all() and len(pause) > 1 and not np.concatenate(pause).any()


@pytest.mark.parametrize(
    ("strategy", "leaks"),
    [("constant", False), ("random_speaker", False), ("random_vector", False), ("farthest", True)],
)
def test_only_a_choice_that_looks_at_the_source_gives_their_away(strategy, leaks):
    random = np.random.default_rng(0)
    pool, speaker = Pool([*map(str, range(60))], random.normal(size=(60, 12))), np.arange(400) // 20
    sources = random.normal(size=(20, 12))[speaker] + 0.2 * random.normal(size=(400, 12))
    chosen = np.array([pool.choose(strategy, lambda own=own: own, random).vector for own in sources])
    eer = audit_embeddings(Embeddings(chosen, speaker)).figures.rows.eer.value
    assert eer < 0.15 if leaks else eer > 0.43


def test_dense_never_takes_the_cluster_of_the_source():
    random = np.random.default_rng(0)
    pool = Pool([*map(str, range(30))], np.repeat(np.eye(3), 10, 0) + 0.05 * random.normal(size=(30, 3)))
    assert {np.argmax(pool.choose("dense", lambda: np.eye(3)[0], random).vector) for _ in range(30)} == {1, 2}


@pytest.mark.parametrize(
    ("said", "heard", "errors"),
    [
        ("我今天很好。", "我昨天很好", (1, 5)),
        ("これはiPhoneです", "これは iphone でした", (2, 6)),
        ("สวัสดี", "สวัสดา", (2, 4)),
        ("मैं ठीक हूँ।", "मैं ठीक है", (1, 3)),
        ("안녕 하세요", "안녕 하세요", (0, 2)),
    ],
)
def test_word_errors_in_other_scripts(said, heard, errors):
    assert word_errors(said, heard) == errors
