"""Recording conditions, on synthetic sound of known noise, band and hum unless a test takes `real_data`."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from made_up import made_up_evaluation, made_up_run, made_up_settings
from test_released import RELEASED

from gbvvc_jax import load_corpus, write_report
from gbvvc_jax.audio.conditions import BAND_EDGES
from gbvvc_jax.commands.steps.prepare import prepare
from gbvvc_jax.features.store import read_store
from gbvvc_jax.report.summary import summary
from gbvvc_jax.storage.results import RunResults, results_as_json
from gbvvc_jax.storage.workdir import Workdir

RATE = 16_000


def talk(seconds=4, floor=-60, level=-20, pauses=0.4, seed=0):
    """Bursts of noise with a falling spectrum stand for speech, over white noise. Levels are in dBFS."""
    random, time = np.random.default_rng(seed), np.arange(int(seconds * RATE))
    speech = np.convolve(random.normal(size=len(time)), 0.8 ** np.arange(20), "same")
    speech *= 10 ** (level / 20) / speech.std() * (time % 16_384 >= pauses * 16_384)
    return speech + random.normal(size=len(time)) * 10 ** (floor / 20)


def measured(tmp_path, sound, rate=RATE, name="take.wav", **options):
    soundfile.write(tmp_path / name, sound, rate, **options)
    return {key: own[0] for key, own in load_corpus(tmp_path / name, "final").recording_conditions.items()}


@pytest.mark.parametrize(("seconds", "floor", "pauses"), [(4, -60, 0.25), (4, -45, 0.75), (50, -70, 0.25)])
def test_noise_and_level_are_as_made_however_much_is_said(tmp_path, seconds, floor, pauses):
    found = measured(tmp_path, talk(seconds, floor, pauses=pauses))
    assert found["noise_floor"] == pytest.approx(floor, abs=0.7)
    assert (found["level"], found["snr"]) == pytest.approx((-20, -20 - floor), abs=0.8)
    by_band = floor + 10 * np.log10(np.diff(BAND_EDGES) / 8000)
    np.testing.assert_allclose(found["noise_spectrum"][4:], by_band[4:], atol=1.2)
    assert found["silence"] == pytest.approx(100 * pauses, abs=2)
    assert (found["bandwidth"], found["hum"], found["clipping"], found["holes"]) == (8000, -120, 0, 0)


@pytest.mark.parametrize("rate", [8000, 11_025])
def test_narrow_audio_is_narrow_at_any_sample_rate(tmp_path, rate):
    sound = soxr.resample(soxr.resample(talk(), RATE, rate), rate, 48_000)
    assert measured(tmp_path, sound, 48_000)["bandwidth"] == pytest.approx(rate / 2, abs=200)


@pytest.mark.parametrize("hertz", [50, 60.2])
def test_hum_has_its_level(tmp_path, hertz):
    hum = 2**0.5 * 10 ** (-35 / 20) * np.sin(2 * np.pi * hertz * np.arange(4 * RATE) / RATE)
    assert measured(tmp_path, talk(level=-30) + hum)["hum"] == pytest.approx(-35, abs=1)


def test_clipping_is_counted_before_resampling_and_padding_is_no_noise_floor(tmp_path):
    loud = soxr.resample(talk(), RATE, 44_100)
    found = measured(tmp_path, np.append(loud.clip(-0.2, 0.2), 0 * loud), 44_100)
    assert found["clipping"] == pytest.approx(50 * (abs(loud) >= 0.2).mean(), rel=0.05)
    assert found["digital_silence"] == pytest.approx(50, abs=1)
    assert found["noise_floor"] == pytest.approx(-60, abs=1)


@pytest.mark.parametrize(
    ("name", "subtype", "codec"),
    [
        *(("a.wav", "FLOAT", "lossless"), ("a.flac", "PCM_24", "lossless"), ("a.wav", "PCM_U8", "8-bit")),
        *(("a.wav", "ULAW", "ulaw"), ("a.ogg", "OPUS", "opus"), ("a.mp3", "MPEG_LAYER_III", "mp3")),
    ],
)
def test_the_codec_is_named(tmp_path, name, subtype, codec):
    found = measured(tmp_path, talk(), name=name, subtype=subtype)
    assert found["codec"] == codec and (found["bit_rate"] is None) == (codec == "lossless")


def study(folder, of_cases, of_controls=None, suffix="wav"):
    """Each subject has a room of their own, and each function makes a class's sound from `talk`'s options."""
    random, lines = np.random.default_rng(1), []
    for number in range(24):
        options = {"floor": random.normal(-62, 3), "level": random.normal(-22, 1), "seed": number}
        name = f"{number}.{suffix if number % 2 else 'wav'}"
        soundfile.write(folder / name, (of_cases if number % 2 else of_controls or talk)(**options), RATE)
        lines.append((name, f"person{number}", "case" if number % 2 else "control"))
    pd.DataFrame(lines, columns=["path", "subject", "condition"]).to_csv(folder / "manifest.csv", index=False)
    return load_corpus(folder / "manifest.csv", "final")


def figures_of(corpus, changes=None):
    """What is said of a detector that makes no mistake."""
    return results_as_json(RunResults(made_up_evaluation(corpus, changes, skill=9)))


def with_hiss(**options):
    """It is too faint to raise the whole noise floor beyond the rooms' spread."""
    hiss = np.diff(np.random.default_rng(options["seed"] + 99).normal(size=4 * RATE + 6), 6)
    return talk(**options) + hiss / hiss.std() * 10 ** (-64 / 20)


def narrow(**options):
    return soxr.resample(soxr.resample(talk(**options), RATE, 8000), 8000, RATE)


def drowned(**options):
    return talk(**options | {"floor": -30})


@pytest.mark.parametrize(
    ("name", "of_cases", "suffix"),
    [
        ("noise floor", with_hiss, "wav"),
        ("noise floor", drowned, "wav"),
        ("bandwidth", narrow, "wav"),
        ("codec", talk, "ogg"),
    ],
)
def test_equipment_that_differs_is_named_and_is_never_a_finding(tmp_path, name, of_cases, suffix):
    corpus = study(tmp_path, of_cases, suffix=suffix)
    for changes in ({}, {"data.adjust": "none"}):
        verdict = figures_of(corpus, changes)["verdict"]
        assert verdict["detected"] == "unclear" and name in verdict["confounds"]
        assert verdict["figure"] == "equipment_auc" and verdict["value"] > 0.9
    assert f"“{name}”" in summary(RunResults(made_up_evaluation(corpus, skill=9))).splitlines()[1]


def test_a_quiet_and_halting_voice_is_no_equipment_and_is_not_adjusted_for_unasked(tmp_path):
    corpus = study(
        tmp_path, lambda **own: talk(**own | {"level": own["level"] - 8, "pauses": 0.7}), suffix="flac"
    )
    figures = figures_of(corpus)
    assert figures["verdict"]["detected"] == "yes" and figures["adjusted"] is None
    assert {*figures["verdict"]["may_follow"]} == {"level", "signal-to-noise ratio", "share of silence"}
    assert figures["verdict"]["confounds"] == figures["verdict"]["may_follow"]
    assert figures["baselines"]["non_speech"]["auc"]["low"] < 0.5
    assert figures_of(corpus, {"data.adjust": "Level"})["verdict"]["detected"] == "unclear"


def test_a_class_that_never_pauses_is_not_taken_for_a_noisy_one(tmp_path):
    def fluent(**options):
        speech, room = talk(**options | {"pauses": 0, "floor": -200}), talk(**options | {"level": -200})
        return speech * abs(np.sin(np.pi * np.arange(len(speech)) / 4000)) ** 2 + room

    verdict = figures_of(study(tmp_path, talk, fluent))["verdict"]
    assert verdict["detected"] == "yes" and "noise floor" not in verdict["confounds"] + verdict["unchecked"]


def test_without_pauses_the_noise_floor_is_unchecked(real_data):
    corpus = load_corpus(real_data / "als" / "manifest.csv", "final")
    figures = figures_of(corpus)
    assert figures["verdict"]["unchecked"] == ["noise floor"] and figures["baselines"]["non_speech"] is None
    assert figures["verdict"]["detected"] == "yes" and figures["equipment_auc"] is None


def test_real_speech_that_was_once_an_mp3_is_told_from_untouched_speech(real_data, tmp_path):
    lines = pd.read_csv(real_data / "speech78" / "manifest.csv", dtype=str).groupby("speaker").head(2)
    lines["path"] = [real_data / "speech78" / path for path in lines.path]
    lines.to_csv(tmp_path / "untouched.csv", index=False)
    assert (
        figures_of(load_corpus(tmp_path / "untouched.csv", "final", {"data.label": "sex"}))["verdict"][
            "detected"
        ]
        == "yes"
    )
    lines = lines.head(60).assign(condition=np.arange(60) // 2 % 2)
    for number, line in enumerate(lines.itertuples()):
        sound = soundfile.read(line.path)[0]
        if line.condition:
            soundfile.write(tmp_path / "lossy.mp3", sound, RATE)
            sound = soundfile.read(tmp_path / "lossy.mp3")[0]
        soundfile.write(tmp_path / f"{number}.wav", sound, RATE)
    lines.assign(path=[f"{n}.wav" for n in range(60)]).to_csv(tmp_path / "once.csv", index=False)
    verdict = figures_of(load_corpus(tmp_path / "once.csv", "final"))["verdict"]
    assert verdict["detected"] == "unclear" and "codec" in verdict["confounds"]


def test_before_training_differences_are_said_and_outliers_listed_in_private(tmp_path, capsys):
    study(tmp_path, narrow)
    soundfile.write(tmp_path / "10.wav", talk(level=-3, seed=10).clip(-1, 1), RATE)
    workdir = Workdir(tmp_path / "run")
    assert prepare(made_up_settings({"data.path": tmp_path / "manifest.csv"}), workdir, None)
    said = capsys.readouterr().err
    assert "recorded differently, in" in said and re.search(
        r"bandwidth \(Hz: case (38|39|40)\d\d, control 8000", said
    )
    table = pd.read_csv(workdir.conditions)
    assert table.subject[0] == "person10" and table["outlying in"].dropna().tolist() == ["clipping, level"]
    assert len(table) == 24 and not workdir.conditions.stat().st_mode & 0o077


def test_a_released_run_gains_its_conditions_and_keeps_its_rows(tmp_path):
    shutil.copytree(RELEASED / "stopped_final", tmp_path / "run")
    workdir, before = Workdir(tmp_path / "run"), read_store(tmp_path / "run" / "features")
    assert not before.recording_conditions and "bandwidth" in figures_of(before)["verdict"]["unchecked"]
    config = json.loads(workdir.run.read_text())["config"] | {
        "data.path": RELEASED / "audio" / "manifest.csv"
    }
    prepare(made_up_settings(config), workdir, None)
    after = read_store(workdir.store)
    np.testing.assert_array_equal(after.features, before.features)
    assert after.recording_conditions == load_corpus(config["data.path"], "final").recording_conditions


def test_the_page_lists_each_condition_once_and_names_no_recording(tmp_path):
    made_up_run(tmp_path / "run", study(tmp_path, narrow))
    write_report(tmp_path / "run")
    table = pd.read_csv(tmp_path / "run" / "report" / "conditions.csv").set_index("Recording condition")
    assert table.Finding["bandwidth (Hz)"] == "differs" and table.Finding["hum (dBFS)"] == "no sign"
    assert not (tmp_path / "run" / "report" / "covariates.csv").exists()
    assert not re.search(r"person\d|\d\.wav", (tmp_path / "run" / "report.html").read_text())


def test_a_users_column_may_share_a_conditions_name(tmp_path):
    corpus = study(tmp_path, drowned)
    own = {"noise floor": tuple("xy"[n // 12] for n in range(24))}
    figures = figures_of(replace(corpus, subjects=replace(corpus.subjects, covariates=own)))
    assert figures["verdict"]["confounds"][0] == "noise floor (measured)"
