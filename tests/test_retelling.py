"""The levels `words` and `timing`, on real sentences with pauses of known lengths between them."""

import json
import shutil
import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from gbvvc_jax import InputError, anonymize_corpus
from gbvvc_jax.anonymize import speaking
from gbvvc_jax.anonymize.alignment import Word, _starts, stretches, timed_words
from gbvvc_jax.anonymize.converters import open_converter
from gbvvc_jax.anonymize.key import read_key
from gbvvc_jax.anonymize.retelling import _shared_out
from gbvvc_jax.anonymize.transcripts import Transcriber
from gbvvc_jax.anonymize.utility import word_errors, words
from gbvvc_jax.config import load_settings
from gbvvc_jax.fields.anonymization import AnonymizeSettings, AssessSettings
from gbvvc_jax.fields.data import WHISPER
from gbvvc_jax.pretrained.piper import Voice
from gbvvc_jax.pretrained.weights import file_digest
from gbvvc_jax.pretrained.whisper import Transcript, Whisper

RATE, RANDOM = 16_000, np.random.default_rng(0)


@pytest.fixture(scope="module")
def voice():
    return Voice(AnonymizeSettings().voice)


@pytest.fixture(scope="module")
def hear():
    judge = Whisper("openai/whisper-tiny", trims=True)
    return lambda *clips: judge([np.float32(each) for each in clips], "en")


@pytest.fixture(scope="module")
def clear(real_data, tmp_path_factory):
    """Two sentences with 2 s between them, and claps."""
    folder, lines = (
        tmp_path_factory.mktemp("clear"),
        pd.read_csv(real_data / "speech78" / "manifest.csv", dtype=str),
    )
    lines = lines[lines.speaker == "0036"].head(2)
    first, second = (soundfile.read(real_data / "speech78" / path)[0] for path in lines.path)
    soundfile.write(
        folder / "talk.wav", np.concatenate([first, RANDOM.normal(0, 1e-3, 2 * RATE), second]), RATE
    )
    claps = RANDOM.normal(0, 0.3, 3 * RATE) * (np.exp(-20 * (np.arange(3 * RATE) / RATE % 0.9)) + 0.003)
    soundfile.write(folder / "claps.wav", claps, RATE)
    own = ["MY SISTER JOHANNA LIVES NEAR THE OLD BRIDGE AND JON SELLS FRESH BREAD", ""]
    table = pd.DataFrame({"path": ["talk.wav", "claps.wav"], "subject": "ana", "Own text": own})
    table.to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv", " ".join(lines.text), len(first)


def outputs(key):
    folder = key.with_name(key.name.removesuffix(".key.json"))
    return {each.recording: soundfile.read(folder / each.output)[0] for each in read_key(key).entries}


def test_the_default_keeps_words_pauses_and_length_and_invents_nothing(clear, hear, tmp_path, capsys):
    manifest, text, pause = clear
    key = anonymize_corpus(manifest, tmp_path / "out")
    made, original = outputs(key), soundfile.read(manifest.with_name("talk.wav"))[0]
    talk = made["talk.wav"]
    assert 0 <= len(original) - len(talk) < 320 and np.divide(*word_errors(text, *hear(talk))) < 0.4
    assert abs(talk[pause : pause + 2 * RATE]).max() < 1e-3 < 0.02 < talk[:pause].std()
    assert abs(np.corrcoef(talk, original[: len(talk)])[0, 1]) < 0.05  # no sample is the speaker's
    assert not made["claps.wav"].any() and "no words were left to say: claps.wav" in capsys.readouterr().err

    next(path for path in tmp_path.glob("out/*/*.wav") if soundfile.read(path)[0].any()).unlink()
    np.testing.assert_array_equal(outputs(anonymize_corpus(manifest, tmp_path / "out"))["talk.wav"], talk)
    maker = read_key(key).made_from["anonymize.whisper"]
    assert maker == file_digest(WHISPER)
    with pytest.raises(InputError, match="would miss its own errors"):
        Transcriber(AssessSettings(whisper=WHISPER), tmp_path / "texts.json", None, maker)


def test_a_transcript_is_said_without_the_muted_names_however_they_are_spelt(clear, hear, tmp_path):
    changes = {
        "anonymize.level": "words",
        "anonymize.transcript": "own_text",
        "anonymize.mute": "johanna, John",
    }
    made = outputs(anonymize_corpus(clear[0], tmp_path / "out", changes=changes))
    (heard,) = hear(made["talk.wav"])
    assert word_errors("my sister lives near the old bridge and sells fresh bread", heard)[0] <= 1
    assert not {"johanna", "john", "jon"} & {*words(heard)} and not made["claps.wav"].any()
    assert len(stretches(np.float32(made["talk.wav"]))) == 1  # the pause is gone


def test_vowels_and_other_languages_are_refused_beforehand(real_data, clear, voice, tmp_path):
    lines = pd.read_csv(real_data / "als" / "manifest.csv").head(4)[["path", "speaker"]]
    lines.assign(path=[real_data / "als" / path for path in lines.path]).to_csv(
        tmp_path / "als.csv", index=False
    )
    with pytest.raises(InputError, match=r"4 of 4 sampled recordings hold no words.*level=melody"):
        anonymize_corpus(tmp_path / "als.csv", tmp_path / "out")
    described = json.loads(voice._path.with_suffix(".onnx.json").read_text(encoding="utf-8"))
    (tmp_path / "german.onnx.json").write_text(json.dumps(described | {"language": {"family": "de"}}))
    with pytest.raises(
        InputError, match=r"in the language 'en', and the voice speaks 'de'.*anonymize\.voice"
    ):
        changes = {"anonymize.voice": shutil.copy(voice._path, tmp_path / "german.onnx")}
        anonymize_corpus(clear[0], tmp_path / "out", changes=changes)
    assert not (tmp_path / "out").exists() and not (tmp_path / "out.key.json").exists()


@pytest.mark.parametrize(
    ("message", "target", "changes"),
    [
        ("takes no --target", "voice", {"anonymize.level": "timing"}),
        ("mute applies only with anonymize.level=words or timing", "voice", {"anonymize.mute": "ana"}),
        (
            "mute applies only with anonymize.method=convert",
            None,
            {"anonymize.mute": "a", "anonymize.method": "mcadams"},
        ),
        ("f0 applies only with anonymize.level=melody", None, {"anonymize.f0": "quantize"}),
        ("neither a file nor named like", None, {"anonymize.voice": "voices/ana.onnx"}),
    ],
)
def test_a_setting_that_would_protect_nobody_is_refused(message, target, changes):
    with pytest.raises(InputError, match=message):
        open_converter(load_settings(changes=changes).anonymize, target, None)


def test_phrases_lie_where_the_words_did(voice):
    said = [
        ("Good", 0.5, 0.8),
        ("morning,", 0.8, 1.3),
        ("take", 2.6, 2.9),
        ("a", 2.9, 3.0),
        ("seat.", 3.0, 3.5),
    ]
    sound = speaking.in_time(voice, [Word(*each) for each in said], 5 * RATE)
    found = [(each.start / 50, each.stop / 50) for each in stretches(sound)]
    assert len(sound) == 5 * RATE
    np.testing.assert_allclose(found, [(0.5, 1.3), (2.6, 3.5)], atol=0.16)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "1,250", "…", "Mr.", "[[x]]", "你好", "^$_"]),
            st.integers(0, 30),
            st.integers(0, 20),
        ),
        max_size=4,
    )
)
def test_any_words_at_any_times_give_the_length_that_was_asked_for(voice, parts):
    edges = np.cumsum([x for _, pause, length in parts for x in (pause, length)]).reshape(-1, 2) / 50
    length = 320 * sum(pause + length for _, pause, length in parts) + 320
    sound = speaking.in_time(
        voice, [Word(text, *own) for (text, *_), own in zip(parts, edges, strict=True)], length
    )
    assert len(sound) == length and abs(sound).max() <= 1


@pytest.mark.parametrize("seed", range(3))
def test_the_path_is_the_best_of_all(seed):
    fit = np.random.default_rng(seed).normal(size=(4, 9))
    smooth = sum(np.pad(fit, ((0, 0), (1, 1)), "edge")[:, n : n + 9] for n in range(3))
    paths = [(0, *cuts) for cuts in combinations(range(1, 9), 3)]
    best = max(
        paths, key=lambda path: smooth[np.searchsorted(path, np.arange(9), "right") - 1, np.arange(9)].sum()
    )
    assert tuple(_starts(fit)) == best


def test_no_word_lies_across_a_pause():
    heard_at = np.array([[12], [22], [30], [58]])
    attention = np.float32(np.exp(-(((np.arange(80)[None] - heard_at) / 4) ** 2)))
    transcript = Transcript([b" Go", b"od", b",", b" bye"], attention, 0, 0)
    assert timed_words(transcript, [range(10, 30), range(55, 70)]) == [("Good,", 0.2, 0.6), ("bye", 1.1, 1.4)]
    assert stretches(np.float32(RANDOM.normal(size=RATE))) == []


def test_a_long_recordings_transcript_is_cut_where_its_pieces_end():
    heard = [["the", "cat", "sad"], [], ["On", "a", "mat."], ["then", "it", "left"]]
    given = ["The", "cat", "sat", "on", "the", "mat,", "and", "then", "it", "left"]
    assert _shared_out(given, heard)[:2] == ["The cat sat", ""]
    assert (
        " ".join(_shared_out(given, heard)).split() == given == " ".join(_shared_out(given, [[], []])).split()
    )


def test_telemetry_is_off_before_onnx_runtime_is_imported():
    program = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
def stop(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        os._exit(7 if os.environ.get("ORT_DISABLE_TELEMETRY") == "1" else 1)
sys.addaudithook(stop)
import gbvvc_jax.commands.anonymize
from gbvvc_jax.pretrained.piper import Voice
Voice("none")
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 7
