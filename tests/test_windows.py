"""Rows of whole recordings and windows, joined sets, and models that keep their features."""

import shutil

import numpy as np
import pytest
import safetensors.numpy
import soundfile
from data.pretrained import TINY
from huggingface_hub import constants

import gbvvc_jax
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.recorded import differences
from gbvvc_jax.features.windows import LONGEST, windows
from gbvvc_jax.model.trained import Model
from gbvvc_jax.pretrained.wav2vec2 import Recognizer
from gbvvc_jax.pretrained.whisper_encoder import WhisperEncoder
from gbvvc_jax.report.settings import shown_settings

RATE = 16_000
PAPER = {"features.set": "paper"}
MODELS = {"features.wav2vec2": str(TINY / "wav2vec2_base"), "features.whisper": str(TINY / "whisper")}


def noise(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, round(seconds * RATE)).astype(np.float32)


def corpus_of(folder, changes, **sounds):
    (folder / "ana").mkdir(parents=True, exist_ok=True)
    for name, sound in sounds.items():
        soundfile.write(folder / "ana" / f"{name}.wav", sound, RATE, "FLOAT")
    return gbvvc_jax.load_corpus(folder, changes=changes)


@pytest.mark.parametrize(
    "samples", [1600, LONGEST, LONGEST + 1, *np.random.default_rng(0).integers(10**6, size=5)]
)
def test_windows_hold_every_sample_once(samples):
    sound = noise(samples / RATE)
    seconds, parts = zip(
        *windows(np.split(sound, range(256_000, samples, 256_000)), samples, True), strict=True
    )
    lengths = [*map(len, parts)]
    np.testing.assert_array_equal(np.concatenate(parts), sound)
    assert max(lengths) <= LONGEST and np.ptp(lengths) <= 1 and (len(parts) - 1) * LONGEST < samples
    assert [*seconds] == (np.cumsum([0, *lengths[:-1]]) // RATE).tolist()


def test_nothing_is_dropped_but_silence(tmp_path):
    paused = np.concatenate([noise(10, 1), noise(10, 2) / 100, noise(10, 3)])
    sounds = {"a_word": noise(0.3), "b_paused": paused, "c_click": noise(0.05), "d_flat": np.full(4000, 0.1)}
    corpus = corpus_of(tmp_path, PAPER, **sounds)
    assert corpus.recording.tolist() == [0, 1, 1] and corpus.second.tolist() == [0, 0, 20]
    notes = " ".join(map(str, corpus.notes))
    assert all(
        words in notes for words in ("10.0 s in silent windows", "a tenth of a second", "digitally silent")
    )


def test_a_row_depends_on_its_own_sound_alone(tmp_path):
    word = noise(0.5)
    alone = corpus_of(tmp_path / "alone", MODELS, a=word).features
    listed = corpus_of(tmp_path / "listed", MODELS, a=word, b=5 * noise(0.4, 1)).features
    padded = corpus_of(tmp_path / "padded", MODELS, a=np.pad(word / 8, RATE))
    np.testing.assert_array_equal(listed[:1], alone)
    np.testing.assert_allclose(padded.features, alone, atol=1e-4)
    assert padded.second.tolist() == [1]


def test_joined_sets_pool_the_chosen_layers(tmp_path):
    word = noise(0.5)
    changes = MODELS | {"features.set": "whisper, paper,wav2vec2", "features.wav2vec2_layers": "0,2"}
    corpus, level = corpus_of(tmp_path, changes, a=word), (word - word.mean()) / word.std()
    ((whisper,),) = WhisperEncoder(MODELS["features.whisper"], 2).states([0.05 * level], [2])
    means = [x.mean(0) for x in Recognizer(MODELS["features.wav2vec2"])(level, 0, 2)]
    paper = corpus_of(tmp_path, PAPER).features[0]
    expected = np.concatenate([whisper.mean(0), whisper.std(0), paper, *means])
    np.testing.assert_allclose(corpus.features, [expected], atol=1e-4)
    assert corpus.feature_names[8] == "whisper layer 2 deviation 0"
    with pytest.raises(InputError, match="has 2 layers, not 3"):
        corpus_of(tmp_path, MODELS | {"features.whisper_layers": 3})


def test_sets_of_clips_give_seconds_too(tmp_path):
    changes = MODELS | {"features.set": "paper,whisper", "features.rows": "seconds"}
    corpus = corpus_of(tmp_path / "whole", changes, a=(sound := noise(2.5)))
    second = corpus_of(tmp_path / "part", changes, a=sound[RATE : 2 * RATE])
    np.testing.assert_allclose(corpus.features[1, 38:], second.features[0, 38:], atol=1e-4)
    assert corpus.second.tolist() == [0, 1]


def test_a_model_keeps_its_features_wherever_the_encoder_lies(tmp_path):
    folder = shutil.copytree(TINY / "whisper", tmp_path / "whisper")
    changes = {"features.set": "whisper", "features.whisper": str(folder), "features.whisper_layers": 1}
    corpus = corpus_of(tmp_path / "audio", changes, a=noise(0.5))
    weights = {"mean": np.zeros((1, 16)), "scale": np.ones((1, 16))}
    weights |= {"encoder.params.Dense_0.kernel": np.eye(16), "encoder.params.Dense_0.bias": np.full(16, 99.0)}
    model = Model(("a", "b"), "b", corpus.feature_names, corpus.feature_settings, "16", "", False, weights)

    def features(changes=None):
        return gbvvc_jax.embed(model, tmp_path / "audio", changes).filter(like="z") - 99

    np.testing.assert_allclose(features(), corpus.features, atol=1e-4)
    arrays = safetensors.numpy.load_file(folder / "model.safetensors")
    arrays["encoder.conv1.bias"] = arrays["encoder.conv1.bias"] + 1
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    with pytest.raises(InputError, match="other weights of whisper"):
        features()
    np.testing.assert_allclose(features(MODELS), corpus.features, atol=1e-4)


def test_offline_it_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(InputError, match=r"features\.wav2vec2=FOLDER\. Or use --config=fast"):
        corpus_of(tmp_path / "audio", {}, a=noise(1))


def test_records_differ_whichever_of_them_has_the_digest():
    released = {"revision": 1, "set": "wav2vec2", "drop_silence": False}
    other = released | {"wav2vec2": "folder", "wav2vec2_layers": "6", "wav2vec2_digest": "0"}
    assert differences(released, other) == differences(other, released) == ["other weights of wav2vec2"]
    assert not differences(other, other | {"wav2vec2": "moved"})


def test_a_page_shows_a_models_name_only_if_the_hub_would_be_asked_for_it():
    shown = {"openai/whisper-small": True, "hf:some/model": True, "openai/whisper-base-ana": False}
    for name, is_shown in shown.items():
        assert (shown_settings({"features.whisper": name}, True)["features.whisper"] == name) == is_shown
