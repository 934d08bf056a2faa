"""Decoding and descriptors, against librosa."""

import sys

import av
import librosa
import numpy as np
import pytest
import soundfile

from gbvvc_jax.audio import inventory, waveform
from gbvvc_jax.corpus.types import Manifest, Recording, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.features import subject
from gbvvc_jax.features.extract import extract
from gbvvc_jax.features.recorded import settings_to_repeat
from gbvvc_jax.features.sets import paper
from gbvvc_jax.fields.data import FeatureSettings

pytestmark = pytest.mark.filterwarnings("ignore:Empty filters")

RATE = 16_000
PAPER = FeatureSettings()


def voice(seed, seconds, rate=RATE):
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * random.uniform(90, 260) * (time + 0.01 * np.sin(5 * time))
    tone = sum(random.random() / harmonic * np.sin(harmonic * phase) for harmonic in range(1, 12))
    return (0.1 * tone * np.sin(4 * time + 1) ** 2 + random.normal(0, 0.002, len(time))).astype(np.float32)


def wav(path, sound, rate=RATE, subtype="FLOAT"):
    soundfile.write(path, sound, rate, subtype)
    return path


def encode(path, sound, rate, codec, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(sound[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def listing(problems=(), **people):
    """Each subject's recordings are paths, or (path, start, end)."""
    recordings = []
    for number, entries in enumerate(people.values()):
        for entry in entries:
            path, *segment = entry if isinstance(entry, tuple) else (entry,)
            name = path.name + "".join(f"@{time}" for time in segment)
            recordings.append(Recording(number, name, path, f"line {len(recordings) + 2}", *segment))
    subjects = Subjects(tuple(people), tuple(f"class {name}" for name in people), {"town": tuple(people)})
    return Manifest(subjects, tuple(recordings), problems=problems)


def rows(*entries, features=PAPER):
    return extract(listing(ann=entries), features, None).features


def decoded(path, *segment):
    return np.concatenate(list(waveform.blocks(Recording(0, "", path, "", *segment))))


def librosa_rows(*sounds):
    everything, found = np.concatenate(sounds, dtype=np.float64), []
    spectrum = {"n_fft": 320, "hop_length": 160, "pad_mode": "reflect"}
    for sound in sounds:
        y = (sound - everything.mean()) / everything.std()
        pitches, heights = librosa.piptrack(y=y, sr=RATE, fmin=0, fmax=4000, threshold=0.1, **spectrum)
        frames = np.vstack(
            [
                librosa.feature.mfcc(y=y, sr=RATE, n_mfcc=13, **spectrum),
                librosa.feature.rms(y=y, frame_length=320, hop_length=160, pad_mode="reflect"),
                librosa.feature.zero_crossing_rate(y, frame_length=320, hop_length=160),
                librosa.feature.spectral_centroid(y=y, sr=RATE, **spectrum),
                librosa.feature.spectral_rolloff(y=y, sr=RATE, roll_percent=0.95, **spectrum),
                librosa.feature.spectral_flatness(y=y, **spectrum),
                np.take_along_axis(pitches, heights.argmax(0)[None], 0),
            ]
        )
        for start in range(0, len(y) // RATE * 100, 100):
            found.append([*frames[:, start : start + 100].mean(1), *frames[:, start : start + 100].std(1)])
    return np.array(found)


def assert_agree(ours, theirs):
    # Rounding can move a frame's rolloff by one bin: 0.5 Hz in the second's mean.
    allowed = np.tile([2e-3] * 13 + [1e-5, 1e-6, 0.05, 1.1, 1e-5, 0.05], 2)
    assert ours.shape == theirs.shape
    np.testing.assert_array_less(np.abs(ours - theirs) / (allowed + 1e-5 * np.abs(theirs)), 1)


def test_saved_mel_filters_are_librosas():
    np.testing.assert_allclose(paper.MEL, librosa.filters.mel(sr=RATE, n_fft=320), rtol=1e-5, atol=1e-9)


SOUNDS = {
    "voice over several blocks": lambda: voice(0, 33.3),
    "whole blocks": lambda: voice(1, 2 * waveform.BLOCK / RATE),
    "one sample past a block": lambda: voice(2, (waveform.BLOCK + 1) / RATE),
    "one second": lambda: voice(3, 1),
    "noise": lambda: np.random.default_rng(0).normal(0, 0.1, 40_000).astype(np.float32),
    "clipped": lambda: np.clip(30 * voice(4, 2), -1, 1),
    "offset": lambda: voice(5, 2.5) + 0.3,
    "a gap of zeros": lambda: np.concatenate([voice(6, 1), np.zeros(40_000, np.float32), voice(7, 1)]),
    "loudest in the dropped end": lambda: np.concatenate([1e-3 * voice(8, 17.5), 5 * voice(9, 0.01)]),
}


@pytest.mark.parametrize("kind", SOUNDS)
def test_features_agree_with_librosa(tmp_path, kind):
    sound = SOUNDS[kind]()
    assert_agree(rows(wav(tmp_path / "a.wav", sound)), librosa_rows(sound))


@pytest.mark.parametrize("seed", range(8))
def test_a_subject_is_z_scored_as_a_whole(tmp_path, seed):
    random = np.random.default_rng(seed)
    sounds = [voice(10 * seed + n, random.uniform(1, 10)) * 10 ** random.uniform(-1, 1) for n in range(3)]
    paths = [wav(tmp_path / f"{n}.wav", sound) for n, sound in enumerate(sounds)]
    assert_agree(rows(*paths), librosa_rows(*sounds))


def test_real_recordings_agree_with_librosa(real_data):
    for folder, pattern in (("speech78", "*.opus"), ("als", "*.flac")):
        paths = sorted((real_data / folder).rglob(pattern))[:4]
        theirs = librosa_rows(*(librosa.load(path, sr=RATE)[0] for path in paths))
        assert_agree(rows(*paths), theirs)


def test_rows_grow_louder_with_the_recording(tmp_path):
    sound = np.concatenate([voice(0, 1) * level for level in range(1, 12)])
    corpus = extract(listing(ann=[wav(tmp_path / "a.wav", sound)]), PAPER, None)
    energy = corpus.features[:, corpus.feature_names.index("Mean Energy")]
    np.testing.assert_allclose(energy / energy[0], range(1, 12), rtol=0.02)
    assert corpus.second.tolist() == list(range(11))
    assert corpus.feature_names[::37] == ("Mean MFCC0", "Std Pitch")


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "channels"),
    [
        ("a.WAV", "PCM_16", 8000, 1),
        ("a.wav", "ULAW", 8000, 1),
        ("a.wav", "PCM_24", 44_100, 2),
        ("a.flac", "PCM_16", 22_050, 6),
        ("a.ogg", "VORBIS", 16_000, 1),
        ("a.ogg", "OPUS", 48_000, 1),
        ("a.mp3", "MPEG_LAYER_III", 32_000, 2),
    ],
)
def test_files_and_segments_decode_as_in_librosa(tmp_path, name, subtype, rate, channels):
    sound = np.stack([voice(channel, 17.001, rate) for channel in range(channels)], axis=1)
    path = wav(tmp_path / name, sound, rate, subtype)
    whole = soundfile.read(path, dtype="float32", always_2d=True)[0].mean(1)
    np.testing.assert_allclose(
        decoded(path), librosa.resample(whole, orig_sr=rate, target_sr=RATE), atol=1e-5
    )
    cut = librosa.resample(whole[5 * rate : 7 * rate], orig_sr=rate, target_sr=RATE)
    # An Opus decoder that starts midway only converges on the same samples.
    np.testing.assert_allclose(decoded(path, 5, 7), cut, atol=5e-3 if subtype == "OPUS" else 1e-5)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.m4a", "aac", {}), ("a.M4A", "alac", {}), ("a.webm", "libopus", {"live": "1"})],
)
def test_phone_and_browser_recordings(tmp_path, name, codec, options):
    path = encode(tmp_path / name, voice(0, 6, 48_000), 48_000, codec, **options)
    original = librosa.resample(voice(0, 6, 48_000), orig_sr=48_000, target_sr=RATE)
    assert np.corrcoef(decoded(path)[: 6 * RATE], original)[0, 1] > 0.99
    assert len(rows(path)) == 6
    assert len(rows((path, 3, 5))) == 2
    if codec != "libopus":  # WebM keeps time in whole milliseconds
        assert np.corrcoef(decoded(path, 3, 5), original[3 * RATE : 5 * RATE])[0, 1] > 0.99


def test_an_mp3_that_states_no_length_is_read_to_its_end(tmp_path):
    path = encode(tmp_path / "a.mp3", voice(0, 5), RATE, "libmp3lame", write_xing="0")
    assert len(rows(path)) == 5


def test_tags_in_another_encoding_are_no_obstacle(tmp_path):
    path = encode(tmp_path / "a.m4a", voice(0, 2), RATE, "aac")
    assert b"SoundHandler" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"SoundHandler", "Grabación n1".encode("latin-1")))
    assert len(rows(path)) == 2


def test_a_segment_is_like_a_file_of_its_own(tmp_path):
    sound = voice(0, 12)
    cut = wav(tmp_path / "cut.wav", sound[24_000:168_000])
    np.testing.assert_array_equal(rows((wav(tmp_path / "a.wav", sound), 1.5, 10.5)), rows(cut))


def test_offset_and_gain_change_nothing(tmp_path):
    sound = voice(0, 3)
    assert_agree(rows(wav(tmp_path / "a.wav", 0.5 * sound + 0.2)), rows(wav(tmp_path / "b.wav", sound)))


def test_rows_depend_on_the_subject_alone(tmp_path, monkeypatch):
    ann = [wav(tmp_path / f"{n}.wav", voice(n, 3 + 7 * n, 22_050), 22_050) for n in range(3)]
    monkeypatch.setattr("gbvvc_jax.features.extract.thread_count", lambda: 1)
    alone = rows(*ann)
    monkeypatch.setattr("gbvvc_jax.features.extract.thread_count", lambda: 4)
    monkeypatch.setattr(subject, "HELD_SECONDS", 0)
    corpus = extract(listing(abe=[wav(tmp_path / "abe.wav", 9 * voice(7, 5))], ann=ann), PAPER, None)
    np.testing.assert_array_equal(corpus.features[corpus.subject == 1], alone)


def test_short_silent_and_repeated_recordings_are_listed_and_change_nothing(tmp_path):
    sound = (voice(0, 2.5) * 2**15).astype(np.int16)
    good = wav(tmp_path / "good.wav", sound, subtype="PCM_16")
    others = [
        wav(tmp_path / "copy.flac", sound, subtype="PCM_16"),
        wav(tmp_path / "short.wav", voice(1, 0.99)),
        wav(tmp_path / "empty.wav", np.zeros(0)),
        wav(tmp_path / "constant.wav", np.full(20_000, 0.25), 8000),
        zeros := wav(tmp_path / "zeros.wav", np.zeros(40_000)),
    ]
    corpus = extract(listing(abe=[zeros], ann=[good, *others]), PAPER, None)
    np.testing.assert_array_equal(corpus.features, rows(good))
    assert corpus.subjects == Subjects(("ann",), ("class ann",), {"town": ("ann",)})
    assert (corpus.subject.tolist(), corpus.recording_names) == ([0, 0], ("good.wav",))
    assert corpus.recording_facts == {"seconds": (2.5,), "sample_rate": (RATE,), "file": (0,)}
    assert tuple(map(str, corpus.notes)) == (
        "Dropped 2 recordings, shorter than a second: short.wav (ann), empty.wav (ann).",
        "Dropped 3 recordings, digitally silent: zeros.wav (abe), constant.wav (ann), zeros.wav (ann).",
        "Dropped 1 recording, the same audio as another of the subject's: copy.flac (ann).",
        "Dropped 1 last partial second, 0.5 s in all.",
        "Dropped 1 subject left with no rows: abe.",
    )
    with pytest.raises(InputError, match="no recording has a whole second"):
        rows(zeros)


def test_all_problems_are_refused_at_once_and_nothing_is_written(tmp_path):
    sound = (voice(0, 9) * 2**15).astype(np.int16)
    good, copy = (wav(tmp_path / name, sound, subtype="PCM_16") for name in ("good.wav", "copy.flac"))
    (tmp_path / "text.wav").write_text("not audio")
    (tmp_path / "cut.flac").write_bytes(copy.read_bytes()[:50_000])
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile good.wav\n")
    bad = {
        tmp_path / "missing.wav": "cannot be read",
        tmp_path / "text.wav": "cannot be decoded",
        tmp_path / "cut.flac": "cannot be decoded",
        tmp_path / "list.m4a": "cannot be decoded",
        tmp_path: "is not a file",
        wav(tmp_path / "nan.wav", np.append(voice(1, 2, 8000), np.nan), 8000): "not finite",
        wav(tmp_path / "inf.wav", np.append(voice(2, 2), np.inf)): "not finite",
        wav(tmp_path / "slow.wav", sound, 100): "sample rate of 100 Hz",
        (good, 1000, 3000): "passes its end",
    }
    with pytest.raises(InputError) as caught:
        extract(listing(("two labels",), ann=[*bad, good], bea=[copy]), PAPER, tmp_path / "store")
    _, first, *lines, last = (line.strip() for line in str(caught.value).splitlines())
    assert first == "two labels"
    for number, (line, cause) in enumerate(zip(lines, bad.values(), strict=True), 2):
        assert line.startswith(f"line {number}: ") and cause in line
    assert "ann (line 11: good.wav) and bea (line 12: copy.flac)" in last
    assert not (tmp_path / "store").exists()


def test_audio_past_the_limits_is_refused_unread(tmp_path, monkeypatch):
    path = wav(tmp_path / "a.wav", voice(0, 10))
    monkeypatch.setattr(inventory, "MOST_HOURS_EACH", 5 / 3600)
    monkeypatch.setattr(inventory, "MOST_HOURS_IN_ALL", 7 / 3600)
    assert len(rows((path, 0, 4))) == 4
    monkeypatch.delattr(waveform, "Decoding")
    with pytest.raises(InputError, match=r"line 2: a\.wav lasts .* start and end"):
        rows((path, 0, 6))
    with pytest.raises(InputError, match="the recordings last"):
        rows((path, 0, 4), (path, 4, 8))


def test_silent_seconds_can_be_dropped(tmp_path):
    sound = voice(0, 10.5) * np.repeat([1, 1e-2, 1, 0.3, 0, 1, 1, 1, 1e-2, 1, 1], RATE)[:168_000]
    manifest = listing(ann=[wav(tmp_path / "a.wav", sound), wav(tmp_path / "b.wav", 1e-3 * voice(1, 2))])
    corpus = extract(manifest, FeatureSettings(drop_silence=True), None)
    assert corpus.second.tolist() == [0, 2, 3, 5, 6, 7, 9]
    np.testing.assert_array_equal(corpus.features, extract(manifest, PAPER, None).features[corpus.second])
    assert {"Dropped 5 silent seconds.", "Dropped 1 recording, silent throughout: b.wav (ann)."} < {
        *map(str, corpus.notes)
    }
    again = extract(manifest, settings_to_repeat(corpus.feature_settings, FeatureSettings()), None)
    np.testing.assert_array_equal(again.features, corpus.features)
    with pytest.raises(InputError, match="another release"):
        settings_to_repeat({**corpus.feature_settings, "revision": 0}, FeatureSettings())


EGEMAPS = FeatureSettings(set="egemaps")


def test_egemaps_finds_the_pitch_of_each_second(tmp_path):
    pytest.importorskip("opensmile")
    time = np.arange(RATE) / RATE
    sound = np.concatenate([(hertz * time) % 1 - 0.5 for hertz in (110, 220)] + [np.zeros(24_000)])
    corpus = extract(listing(ann=[wav(tmp_path / "a.wav", sound)]), EGEMAPS, None)
    assert corpus.features.shape == (3, 88) and np.isfinite(corpus.features).all()
    semitones = corpus.features[:2, corpus.feature_names.index("F0semitoneFrom27.5Hz_sma3nz_amean")]
    np.testing.assert_allclose(semitones, [24, 36], atol=0.3)


def test_egemaps_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "opensmile", None)
    monkeypatch.delitem(sys.modules, "gbvvc_jax.features.sets.egemaps", raising=False)
    monkeypatch.delattr("gbvvc_jax.features.sets.egemaps", raising=False)
    with pytest.raises(InputError, match=r"gbvvc-jax\[opensmile\]"):
        rows(wav(tmp_path / "a.wav", voice(0, 1)), features=EGEMAPS)
