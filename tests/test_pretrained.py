"""Our JAX networks with the real weights, against what `transformers` computes."""

import json
import subprocess
import sys
from pathlib import Path

import librosa
import numpy as np
import pytest
import soundfile
from data.pretrained import CLIPS, COLUMNS, DEPTHS, FRAMES, TINY, chirp

import gbvvc_jax
from gbvvc_jax.audio.spectra import _filters
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.sets import wav2vec2
from gbvvc_jax.fields.data import WAV2VEC2
from gbvvc_jax.pretrained.hub import model_file
from gbvvc_jax.pretrained.wav2vec2 import Recognizer, load_recognizer
from gbvvc_jax.pretrained.whisper import Whisper
from gbvvc_jax.pretrained.whisper_encoder import WhisperEncoder

REFERENCE = json.loads((Path(__file__).parent / "data" / "pretrained.json").read_text())


def test_the_recognizer_matches_transformers():
    for ours, theirs in zip(load_recognizer(WAV2VEC2)(chirp(), *DEPTHS), REFERENCE["states"], strict=True):
        assert ours.shape == (REFERENCE["frames"], 768)
        np.testing.assert_allclose(ours[FRAMES, COLUMNS], theirs, atol=2e-3)


def test_whispers_encoder_matches_transformers_without_padding():
    (states,) = WhisperEncoder("openai/whisper-tiny", 4).states([chirp()[:36_800]], range(5))
    np.testing.assert_allclose([x[FRAMES, COLUMNS] for x in states], REFERENCE["whisper_states"], atol=2e-3)


@pytest.mark.parametrize("name", REFERENCE["tiny"])
def test_other_sizes_match_transformers_whatever_else_is_in_the_batch(name):
    load, clip = (WhisperEncoder, chirp()[:36_800]) if name == "whisper" else (Recognizer, chirp())
    encoder, words = load(str(TINY / name), 2), [chirp()[start:][:n] for start, n in ((0, 1600), (99, 9000))]
    first, ours, second = encoder.states([words[0], clip, words[1]], range(3))
    np.testing.assert_allclose([x[FRAMES] for x in ours], REFERENCE["tiny"][name], atol=1e-3)
    np.testing.assert_equal([first, second], [encoder.states([word], range(3))[0] for word in words])
    shallow = load(str(TINY / name), 1)
    assert len(shallow._layers) == 1 and shallow.digest != encoder.digest


def test_the_mel_filters_are_librosas():
    for bands in (40, 80, 128):
        np.testing.assert_allclose(
            _filters(bands).T, librosa.filters.mel(sr=16_000, n_fft=400, n_mels=bands), atol=1e-8
        )


def test_whisper_matches_transformers(real_data):
    clips = [soundfile.read(real_data / "speech78" / clip, dtype="float32")[0] for clip in CLIPS]
    whisper = Whisper("openai/whisper-tiny")
    assert whisper(clips, whisper.language_of(clips)) == REFERENCE["transcripts"]


def test_the_recognizer_is_a_feature_set(tmp_path):
    soundfile.write(tmp_path / "ana.wav", chirp(), 16_000, "FLOAT")
    corpus = gbvvc_jax.load_corpus(tmp_path / "ana.wav", "fast", {"features.set": "wav2vec2"})
    (frames,) = load_recognizer(WAV2VEC2)(np.pad(chirp(), 40), wav2vec2.LAYER)
    np.testing.assert_allclose(corpus.features, [frames[:50].mean(0), frames[50:100].mean(0)], atol=2e-3)


def test_a_folder_serves_as_the_model_and_is_checked(tmp_path):
    with pytest.raises(InputError, match=r"has no config\.json"):
        Recognizer(str(tmp_path))
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="not of the wav2vec2 family"):
        Recognizer(str(tmp_path))
    (tmp_path / "config.json").write_bytes(model_file(WAV2VEC2, "config.json").read_bytes())
    with pytest.raises(InputError, match="pickle, which is never read"):
        Recognizer(str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        Recognizer(str(tmp_path))


def test_without_the_extra_the_command_says_what_to_install(tmp_path):
    soundfile.write(tmp_path / "ana.wav", chirp(), 16_000)
    program = """
import sys
sys.modules.update(pyworld=None)
import gbvvc_jax.api, gbvvc_jax.main
assert not [name for name in sys.modules if ".anonymize." in name or "pretrained" in name]
gbvvc_jax.main.cli()
"""
    command = [sys.executable, "-c", program, "anonymize", "--target=voice", "--output=out", "ana.wav"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "pip install '.[anonymize]'" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["ana.wav"]
