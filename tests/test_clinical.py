"""The clinical measures, on synthetic voices whose true values are known, and on a few real ones."""

import importlib
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from scipy import signal

from gbvvc_jax.corpus.names import CLINICAL_MEASURES
from gbvvc_jax.errors import InputError

parselmouth = pytest.importorskip("parselmouth")
describe = importlib.import_module("gbvvc_jax.features.sets.clinical").FEATURE_SET.describe
pytestmark = pytest.mark.filterwarnings("error")

RATE, FINE = 16_000, 192_000  # pulses are placed at the finer rate, so that rounding adds no jitter
F0, RANGE, DEVIATION, JITTER, SHIMMER, HNR, CPPS = CLINICAL_MEASURES[:7]
FORMANTS, TIMING = list(CLINICAL_MEASURES[7:10]), list(CLINICAL_MEASURES[10:])
SPEECH_RATE, ARTICULATION_RATE, PAUSE_RATE, PAUSE_LENGTH, PAUSE_SHARE = TIMING
MAN, WOMAN = (700, 1200, 2600, 3500, 4500), (850, 1400, 2900, 4000, 5000)


def scaled(samples):
    return np.float32((samples - samples.mean()) / samples.std())


def measured(clip):
    return pd.Series(describe([scaled(clip)])[0], CLINICAL_MEASURES)


def noise(seconds, seed=0):
    return np.random.default_rng(seed).normal(size=round(seconds * RATE))


def voice(periods, amplitudes=1.0, formants=MAN):
    """Glottal pulses with these periods in seconds, through a resonator for each formant."""
    pulses = np.zeros(round(periods.sum() * FINE) + 1)
    pulses[np.round(periods.cumsum() * FINE).astype(int)] = amplitudes
    samples = signal.lfilter([1], [1, -0.95], soxr.resample(pulses, FINE, RATE))
    for hertz in formants:
        pole = np.exp((-np.pi * (100 + hertz / 30) + 2j * np.pi * hertz) / RATE)
        samples = signal.lfilter([1], np.poly([pole, pole.conjugate()]).real, samples)
    return scaled(samples)


def vowel(f0=120, seconds=1.0, **options):
    return voice(np.full(round(f0 * seconds), 1 / f0), **options)


def sentence(phrases, pause=0.5, f0=120, edge=0.5, floor=45):
    """Phrases of so many syllables, four a second, with noise `floor` dB below the vowels."""
    syllable = vowel(f0, 0.3)[: RATE // 4] * (0.15 + 0.85 * signal.windows.hann(RATE // 4))
    parts = [x for count in phrases for x in (np.tile(syllable, count), np.zeros(round(pause * RATE)))]
    samples = np.pad(np.concatenate(parts[:-1]), round(edge * RATE))
    return samples + 10 ** (-floor / 20) * noise(len(samples) / RATE)


def local(values):
    return 100 * np.abs(np.diff(values)).mean() / values.mean()


@pytest.mark.parametrize(
    ("f0", "formants"),
    [(70, MAN), (120, (300, 2200, 2900, 3500, 4500)), (210, WOMAN), (230, (450, 2500, 3100, 4100, 5000))],
)
def test_a_steady_vowel_has_its_f0_and_formants_and_no_rates(f0, formants):
    found = measured(vowel(f0, 1.5, formants=formants))
    assert found[F0] == pytest.approx(f0, rel=0.002) and found[RANGE] < 0.05 and found[JITTER] < 0.1
    np.testing.assert_allclose(found[FORMANTS], formants[:3], rtol=0.08)
    assert found[TIMING].isna().all()


@pytest.mark.parametrize("lowest", [90, 180, 350])
def test_a_glide_has_its_range_in_semitones(lowest):
    hertz = lowest * 2 ** (np.linspace(0, 8, 2000) / 12)  # evenly over one second
    pulses = np.interp(np.arange(int(hertz.mean())), hertz.cumsum() / 2000, np.linspace(0, 1, 2000))
    found = measured(voice(np.diff(pulses)))
    assert found[F0] == pytest.approx(lowest * 2 ** (4 / 12), rel=0.02)
    np.testing.assert_allclose(found[[RANGE, DEVIATION]], [0.9 * 8, 8 / 12**0.5], rtol=0.06)


@pytest.mark.parametrize("f0", [110, 220])
@pytest.mark.parametrize("spread", [0.004, 0.015])
def test_jitter_and_shimmer_are_those_of_the_pulses(f0, spread):
    change = spread * np.random.default_rng(0).normal(size=f0)
    assert measured(voice((1 + change) / f0))[JITTER] == pytest.approx(local(1 + change), rel=0.2)
    amplitudes = 1 + 5 * change
    assert measured(vowel(f0, amplitudes=amplitudes))[SHIMMER] == pytest.approx(local(amplitudes), rel=0.2)


@pytest.mark.parametrize("f0", [100, 200])
def test_hnr_is_the_level_above_the_noise_and_cpps_rises_with_it(f0):
    clean, levels = vowel(f0)[:RATE], [5, 15, 25]
    found = pd.DataFrame([measured(clean + 10 ** (-level / 20) * noise(1)) for level in levels])
    np.testing.assert_allclose(found[HNR], levels, atol=1.5)
    assert (np.diff(found[CPPS]) > 1).all()


def test_cpps_is_close_to_that_of_praats_finer_step_and_ignores_silence():
    clip, call = vowel() + 0.1 * noise(2)[: len(vowel())], parselmouth.praat.call
    cepstra = call(parselmouth.Sound(clip, RATE), "To PowerCepstrogram", 60, 0.002, 5000, 50)
    usual = call(
        cepstra, "Get CPPS", False, 0.01, 0.001, 60, 330, 0.05, "Parabolic", 0.001, 0, "Straight", "Robust"
    )
    for own in (clip, np.pad(clip, RATE)):
        assert measured(own)[CPPS] == pytest.approx(usual, abs=0.4)


@pytest.mark.parametrize(("f0", "edge", "floor"), [(120, 0, 45), (220, 1, 45), (120, 0.5, 20)])
def test_syllables_and_inner_pauses_are_counted_whatever_surrounds_them(f0, edge, floor):
    found = measured(sentence([4, 3, 5], 0.5, f0, edge, floor))
    np.testing.assert_allclose(found[TIMING[:3]], [12 / 4, 12 / 3, 60 * 2 / 4], rtol=0.05)
    np.testing.assert_allclose(found[TIMING[3:]], [0.5, 25], rtol=0.12)


def test_the_hum_of_the_mains_is_no_voice():
    clean = sentence([3, 3], f0=80, edge=1.5)
    hum = 0.1 * np.sin(2 * np.pi * 60 * np.arange(len(clean)) / RATE)
    found = measured(clean + hum)
    assert found[F0] == pytest.approx(80, rel=0.01) and found[RANGE] < 1
    np.testing.assert_allclose(found[TIMING[:3]], [6 / 2, 6 / 1.5, 60 / 2], rtol=0.05)


def test_speech_without_a_pause_has_zero_pauses_of_no_length():
    found = measured(sentence([4, 4], pause=0.15))
    assert found[PAUSE_RATE] == found[PAUSE_SHARE] == 0 and np.isnan(found[PAUSE_LENGTH])
    assert found[SPEECH_RATE] == found[ARTICULATION_RATE] == pytest.approx(8 / 2.15, rel=0.05)


def test_what_is_undefined_is_missing():
    assert measured(noise(1.5)).dropna().index.tolist() == [CPPS]
    held = vowel(seconds=2)
    tremor = held * (1 + 0.2 * np.sin(2 * np.pi * 4 * np.arange(len(held)) / RATE))
    for clip in (tremor, held * np.geomspace(1, 0.1, len(held)), sentence([3]), vowel(seconds=0.2)):
        found = measured(clip)
        assert found[TIMING].isna().all() and found.drop(TIMING).notna().all()
    click = np.eye(1, RATE, 5000, dtype=np.float32)[0]
    odd = [np.zeros(RATE, np.float32), np.ones(RATE, np.float32), click, vowel()[:100], vowel()[:1600]]
    rows = describe(odd)
    assert rows.dtype == np.float32 and np.isnan(rows[:4]).all() and not (rows == 0).any()
    assert describe([]).shape == (0, len(CLINICAL_MEASURES))


def test_a_row_depends_on_neither_other_clips_nor_threads_nor_gain():
    clips = [scaled(sentence([2, 2], edge=0)), vowel(200, 0.3), scaled(noise(0.3)), vowel()[:100]]
    rows = describe(clips)
    with ThreadPoolExecutor(4) as pool:
        alone = np.concatenate(list(pool.map(lambda clip: describe([clip]), clips[::-1] * 2)))
    np.testing.assert_array_equal(alone, np.tile(rows[::-1], (2, 1)))
    np.testing.assert_allclose(describe([clips[0] / 16]), rows[:1], rtol=1e-3)


def test_without_the_extra_the_error_names_it_and_its_licence(monkeypatch):
    monkeypatch.setitem(sys.modules, "parselmouth", None)
    monkeypatch.delitem(sys.modules, "gbvvc_jax.features.sets.clinical", raising=False)
    with pytest.raises(InputError, match=r"GPL-3\.0.*gbvvc-jax\[clinical\]"):
        importlib.import_module("gbvvc_jax.features.sets.clinical")


def test_real_sentences_have_rates_and_real_vowels_have_none(real_data):
    def of(corpus):
        lines = pd.read_csv(real_data / corpus / "manifest.csv").groupby("sex").sample(3, random_state=0)
        sounds = (soundfile.read(real_data / corpus / path) for path in lines.path)
        return pd.DataFrame([measured(soxr.resample(*own, RATE)[: 4 * RATE]) for own in sounds], lines.sex)

    sentences, vowels = of("speech78"), of("als")
    assert sentences[F0]["F"].median() > 170 > sentences[F0]["M"].median()
    assert sentences[SPEECH_RATE].between(1, 6).sum() >= 5 and vowels[TIMING].isna().all(axis=None)
    assert vowels[JITTER].median() < 1 < sentences[JITTER].median()
