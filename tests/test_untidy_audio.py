"""Each kind of untidy audio: what is decoded accounts for the file, and copies are found."""

import io
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from test_features import PAPER, RATE, decoded, encode, listing, rows, voice, wav

from gbvvc_jax import InputError, anonymize_corpus, load_corpus
from gbvvc_jax.audio import copies, waveform
from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus import checks
from gbvvc_jax.corpus.synthetic import synthesize
from gbvvc_jax.features.extract import extract
from gbvvc_jax.fields.data import FeatureSettings

DROPPING = FeatureSettings(drop_digital_silence=True)


def saved(sound, form, subtype="PCM_16"):
    soundfile.write(buffer := io.BytesIO(), sound, RATE, subtype, format=form)
    return buffer.getvalue()


def written(path, data):
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("form", ["WAV", "WAVEX", "AIFF", "AU", "CAF", "W64", "RF64", "NIST", "FLAC", "m4a"])
def test_joined_files_are_read_whole_or_named(tmp_path, form):
    halves = np.split(voice(0, 6), 2)
    if form == "m4a":
        parts = [encode(tmp_path / "part.m4a", half, RATE, "aac").read_bytes() for half in halves]
    else:
        parts = [saved(half, form) for half in halves]
    assert len(rows(written(tmp_path / "one.wav", parts[0]))) == 3
    try:
        assert len(rows(written(tmp_path / "two.wav", b"".join(parts)))) == 6
    except InputError as error:
        assert "line 2: two.wav" in str(error)


@pytest.mark.parametrize(
    ("form", "subtype"),
    [("WAV", "PCM_24"), ("WAV", "IMA_ADPCM"), *((form, "PCM_16") for form in ("AIFF", "AU", "W64", "NIST"))],
)
def test_a_file_that_is_cut_short_is_named(tmp_path, form, subtype):
    whole = saved(voice(0, 6), form, subtype)
    with pytest.raises(InputError, match=r"is cut short: it states 6\.\d s and holds 3\.\d s"):
        rows(written(tmp_path / "a.wav", whole[: len(whole) // 2]))


def test_an_ogg_file_that_breaks_off_is_named(tmp_path):
    whole = saved(voice(0, 12), "OGG", "VORBIS")
    with pytest.raises(InputError, match="is cut short"):
        rows(written(tmp_path / "a.ogg", whole[: len(whole) // 2]))


def test_a_format_that_cannot_be_sought_has_segments(tmp_path):
    path = wav(tmp_path / "a.wav", voice(0, 20), subtype="GSM610")
    np.testing.assert_array_equal(decoded(path, 17, 19), decoded(path)[17 * RATE : 19 * RATE])


def test_tags_padding_and_unstated_sizes_are_ordinary(tmp_path):
    whole, picture = saved(voice(0, 3), "WAV"), np.random.default_rng(0).bytes(200_001)
    chunk = b"id3 " + struct.pack("<I", len(picture)) + picture + b"\0"
    ordinary = {
        "chunk": whole[:4] + struct.pack("<I", len(whole) + len(chunk) - 8) + whole[8:] + chunk,
        "tag": whole + b"ID3\4\0\0" + picture,
        "zeros": whole + bytes(100_000),
        "filled": whole + b"\xff" * 20_000,
        "piped": whole[:4] + b"\xff" * 4 + whole[8:40] + b"\xff" * 4 + whole[44:],
    }
    expected = rows(written(tmp_path / "a.wav", whole))
    for name, data in ordinary.items():
        np.testing.assert_array_equal(rows(written(tmp_path / f"{name}.wav", data)), expected)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp3", "libmp3lame"), ("a.aac", "aac"), ("a.webm", "libopus")]
)
def test_much_damage_is_refused(tmp_path, name, codec):
    data = encode(tmp_path / name, voice(0, 30, 48_000), 48_000, codec).read_bytes()
    third = len(data) // 3
    with pytest.raises(InputError, match=r"is damaged: (9|1\d)\.\d s"):
        rows(written(tmp_path / name, data[:third] + bytes(third) + data[2 * third :]))


def test_a_segment_of_a_chained_file_is_cut_from_the_whole(tmp_path):
    parts = [
        encode(tmp_path / "part.ogg", voice(n, 4, 48_000), 48_000, "libopus").read_bytes() for n in range(3)
    ]
    path = written(tmp_path / "a.ogg", b"".join(parts))
    assert np.corrcoef(decoded(path, 9, 11), decoded(path)[9 * RATE : 11 * RATE])[0, 1] > 0.99
    with pytest.raises(InputError, match="passes its end"):
        rows((path, 9, 14))


@pytest.mark.parametrize("gains", [(1, -1), (0, 1, -1), (1, -1, 1, -1), (-0.5, 1)])
def test_channels_in_opposite_phase_do_not_cancel(tmp_path, gains):
    sound = voice(0, 20)
    mixed = decoded(wav(tmp_path / "a.wav", np.outer(sound, gains)))
    assert abs(np.corrcoef(mixed, sound)[0, 1]) > 0.9999 and mixed.std() > 0.6 * sound.std()


@pytest.mark.parametrize(("before", "after", "level"), [(0, 7.3, 0), (3, 0, 0), (20, 20, 0), (2, 2, 0.01)])
def test_digital_silence_changes_no_row(tmp_path, before, after, level):
    sound = voice(0, 5.6)
    padded = np.pad(sound, (before * RATE, int(after * RATE)), constant_values=level)
    corpus = extract(listing(ann=[wav(tmp_path / "a.wav", padded)]), DROPPING, None)
    assert corpus.second.tolist() == list(range(before, before + 5))
    # The first frame has silence before it, where the twin has a reflection.
    np.testing.assert_allclose(corpus.features[1:], rows(wav(tmp_path / "b.wav", sound))[1:], 1e-3, 1e-3)
    assert len(rows(tmp_path / "a.wav")) == int(before + 5.6 + after)


def test_quiet_sound_is_no_digital_silence(tmp_path):
    path = wav(tmp_path / "a.wav", 1e-3 * voice(0, 4))
    np.testing.assert_array_equal(rows(path, features=DROPPING), rows(path))


@pytest.mark.parametrize("told_by", ["segments", "reco2file_and_channel"])
def test_kaldis_channels(tmp_path, told_by):
    sides = np.column_stack([voice(0, 3), voice(1, 3)])
    wav(tmp_path / "call.wav", sides)
    files = {"wav.scp": "a call.wav\nb call.wav\n", "utt2spk": "a ann\nb bea\n"}
    files[told_by] = "a a 0 3 0\nb b 0 3 1\n" if told_by == "segments" else "a call A\nb call B\n"
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    alone = np.vstack([rows(wav(tmp_path / f"{n}.wav", sides[:, n])) for n in (0, 1)])
    np.testing.assert_array_equal(load_corpus(tmp_path, "fast").features, alone)
    (tmp_path / "segments").write_text("a a 0 3 0\nb b 0 3 2\n")
    with pytest.raises(InputError, match=r"segments line 2: call\.wav has no channel 2"):
        load_corpus(tmp_path, "fast")


def test_a_root_and_skipped_files(tmp_path):
    (root := tmp_path / "elsewhere").mkdir()
    wav(root / "a.wav", voice(0, 2))
    (root / "b.wav").write_text("not audio")
    (manifest := tmp_path / "m.csv").write_text("path,subject\na.wav,ann\nb.wav,ann\nc.wav,bea\n")
    changes = {"features.store": tmp_path / "store"}
    with pytest.raises(InputError, match=r"data\.root"):
        load_corpus(manifest, "fast")
    corpus = load_corpus(
        manifest, "fast", changes=changes | {"data.root": root, "data.skip_unreadable": True}
    )
    assert (corpus.subjects.ids, corpus.recording_names) == (("ann",), ("a.wav",))
    assert all(name in " ".join(map(str, corpus.notes)) for name in ("b.wav (ann)", "c.wav", "no rows: bea"))
    with pytest.raises(InputError, match=r"b\.wav cannot be decoded.*data\.skip_unreadable"):
        load_corpus(manifest, "fast", changes=changes | {"data.root": root})


def test_the_limit_on_rows_is_checked_before_decoding(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "MOST_VALUES", 4 * 38)
    monkeypatch.delattr(waveform, "Decoding")
    with pytest.raises(InputError, match="5 seconds of audio would give more than 152 values"):
        rows(wav(tmp_path / "a.wav", voice(0, 5)))


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    sizes = {"cohort.subjects": 6, "cohort.recordings": 1, "cohort.seconds": 20}
    manifest = synthesize(load_settings(changes=sizes).cohort, tmp_path_factory.mktemp("speech"))
    return [soundfile.read(each.path, dtype="float32")[0] for each in manifest.recordings]


ALTERED = {
    "a.mp3": lambda path, x: encode(path, soxr.resample(x, RATE, 44_100), 44_100, "libmp3lame"),
    "a.m4a": lambda path, x: encode(path, x[12_345:], RATE, "aac"),
    "a.webm": lambda path, x: encode(path, soxr.resample(x, RATE, 48_000), 48_000, "libopus"),
    "quiet.wav": lambda path, x: wav(path, -x / 20, subtype="PCM_16"),
    "trimmed.wav": lambda path, x: wav(path, x[100_001:140_000]),
    "spliced.wav": lambda path, x: wav(path, x[np.arange(len(x)) % 50_000 > 9001]),
    "padded.wav": lambda path, x: wav(path, np.pad(x, 54_321)),
    "telephone.wav": lambda path, x: wav(path, soxr.resample(x, RATE, 8000), 8000, "ULAW"),
}


@pytest.mark.parametrize("name", ALTERED)
def test_an_altered_copy_under_another_subject_is_refused(tmp_path, speech, name):
    people = {f"s{n}": [wav(tmp_path / f"{n}.wav", sound)] for n, sound in enumerate(speech)}
    copy = ALTERED[name](tmp_path / name, speech[1])
    extract(listing(**people), PAPER, tmp_path / "store")  # so the original's marks come from the store
    manifest = listing(**people, zoe=[copy])
    with pytest.raises(
        InputError, match=rf"^the same audio .* s1 \(line 3: 1\.wav\) and zoe \(line 8: {name}\)"
    ):
        extract(manifest, PAPER, tmp_path / "store")
    assert "zoe" in extract(manifest, PAPER, None, for_training=False).subjects.ids


def test_a_shared_prompt_or_hum_makes_no_copy(tmp_path, speech):
    prompt, *voices = speech
    buzz = 0.05 * (np.arange(6 * RATE) % 320 < 20)
    sounds = [np.concatenate([prompt[:RATE], x[: 6 * RATE]]) for x in voices[:2]]
    for delay, x in zip((0, 3000), voices[:2], strict=True):  # words that are played, and said after
        turns = [(prompt[n * RATE :][:RATE], x[(n + 6) * RATE :][: RATE + delay]) for n in range(1, 9)]
        sounds.append(np.concatenate([part for turn in turns for part in turn]))
    sounds += [buzz + np.pad(x[: RATE // 2], (2 * RATE, 7 * RATE // 2)) for x in voices[2:]]
    people = {f"s{n}": [wav(tmp_path / f"{n}.wav", sound)] for n, sound in enumerate(sounds)}
    assert len(extract(listing(**people), PAPER, None).subjects.ids) == 7


def marks_together(*sounds):
    marker = copies.Marker()
    for number, sound in enumerate(sounds):
        marker.add(number, sound, 0)
    return [marker.marks(number) for number in range(len(sounds))]


def test_a_recordings_marks_do_not_depend_on_its_neighbours(speech):
    sounds = [speech[0][: 3 * RATE], 0 * speech[1], speech[1][:100], speech[1][RATE:] / 1000, speech[2]]
    together = marks_together(*sounds)
    assert [len(own) > 0 for own in together] == [True, False, False, True, True]
    for sound, own in zip(sounds, together, strict=True):
        np.testing.assert_array_equal(own["time"], marks_together(sound)[0]["time"])


def test_the_pairs_that_are_decoded_grow_no_faster_than_the_corpus(monkeypatch, speech):
    """Even if every recording's marks are those of every other."""
    tried, marks = [], marks_together(speech[0][: 3 * RATE])[0]
    monkeypatch.setattr(copies, "_is_copy", lambda *pair: tried.append(pair))
    everyone = listing(**{f"s{n}": [Path(f"{n}.wav")] for n in range(500)})
    assert not [
        *copies.find_copies([copies.Marked(each, 3, marks) for each in everyone.recordings], range(500))
    ]
    pairs = {(shorter.recording, longer.recording) for shorter, longer, _ in tried}
    assert 0 < len(pairs) <= copies.MOST_PAIRS * 500
    assert len(tried) <= 2 * len(pairs)  # whole, and in pieces


def test_real_speech_and_vowels_are_told_from_their_copies(real_data, tmp_path):
    for name, every in (("als", 16), ("speech78", 200)):
        lines = pd.read_csv(real_data / name / "manifest.csv", dtype=str).rename(
            columns={"speaker": "subject"}
        )
        lines = lines[["path", "subject"]].assign(path=[str(real_data / name / path) for path in lines.path])
        added = [
            (
                str(
                    encode(
                        tmp_path / f"{name}{n}.mp3", decoded(real_data / path)[999:] / 2, RATE, "libmp3lame"
                    )
                ),
                f"new{n}",
            )
            for n, path in enumerate(lines.path[::every])
        ]
        with pytest.raises(InputError, match=f"^{len(added)} problems") as caught:
            load_corpus(pd.concat([lines, pd.DataFrame(added, columns=lines.columns)]), "fast")
        assert all(f"{name}{n}.mp3" in str(caught.value) for n in range(len(added)))


def test_a_participants_copy_is_refused_as_the_target(tmp_path, speech):
    (tmp_path / "clear" / "ann").mkdir(parents=True)
    wav(tmp_path / "clear" / "ann" / "a.wav", speech[2][RATE : 5 * RATE])
    target = encode(tmp_path / "voice.mp3", np.concatenate(speech), RATE, "libmp3lame")
    with pytest.raises(InputError, match=r"voice\.mp3 is in the corpus \(ann/a\.wav"):
        anonymize_corpus(tmp_path / "clear", tmp_path / "out", target)
