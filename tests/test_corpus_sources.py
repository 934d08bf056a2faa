import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gbvvc_jax.config import load_config
from gbvvc_jax.corpus.checks import check_corpus
from gbvvc_jax.corpus.read import read_frame, read_source
from gbvvc_jax.corpus.types import Corpus, Manifest
from gbvvc_jax.errors import InputError

DOCS = (Path(__file__).parents[1] / "docs" / "data.md").read_text(encoding="utf-8")
EXAMPLES = dict(part.split("\n", 1) for part in DOCS.split("\n## ")[1].split("\n### ")[1:])
MANIFEST = "path,speaker,label,start,end\na.wav,a,pd,,\nb.wav,b,pd,,\nc.wav,c,hc,,\nd.wav,d,hc,,\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text=""):
    """Reading a manifest opens no audio, so empty files stand for it."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def read(path, labelled=True, classes=(), **flags):
    changes = {f"data.{name}": value for name, value in {"path": path, **flags}.items()}
    return read_source(load_config("final", changes).data, labelled=labelled, classes=classes)


def manifest(text, **flags):
    for name in "abcde":
        write(f"{name}.wav")
    write("m.csv", text)
    return read("m.csv", **flags)


def lay_out(title):
    """Write the files of an example in the docs, and return its flags."""
    for name, text in re.findall(r"```text ?(.*)\n([^`]*)```", EXAMPLES[title]):
        if name:
            write(name, text)
        for audio in re.findall(r"[\w/]+\.(?:wav|flac|m4a|mp3)", text, re.IGNORECASE):
            write(audio)
        for number, file in enumerate(re.findall(r"\S+_VIDEO_\S+", text)):
            rows = "".join(f"{second},{number}.{second}5,0.{second}{number}1\n" for second in (1, 2, 3))
            vad = "timestamp,VAD\n3,1\n2,0\n1,1\n"
            write(file, vad if "/vad/" in file else "timestamp,Mean MFCC0,Std Pitch\n" + rows)
    return dict(
        flag.split("=", 1) for flag in shlex.split(re.findall(r"(?m)^    (--.*)", EXAMPLES[title])[0])
    )


def example(title):
    flags = {name.removeprefix("--config.data."): value for name, value in lay_out(title).items()}
    return read(**flags)


EXPECTED = {
    "A manifest": ("007 008 011 012", "als als healthy healthy", None),
    "Segments, nkululeko and audformat": ("ana eva ines luz", "calm afraid calm afraid", None),
    "A table of features": ("s1 s2 s3 s4", "pd pd control control", ("jitter", "shimmer")),
    "No header": ("1 2 3 4", "1 1 0 0", ("column 2", "column 3")),
    "The subject inside another column": ("S01 S02 S03 S04", "1 1 0 0", ("jitter",)),
    "Labels in a second table": ("s1 s2 s3 s4", "ptsd ptsd control control", None),
    "Folders": ("s1 s2 s3 s4", "als als healthy healthy", None),
    "Folders with the subject in the file name": ("002 008 als/024 hc/024", "HC ALS ALS HC", None),
    "A Kaldi data directory": ("s1 s2 s3 s4", "pd pd control control", None),
    "WEMAC's feature folders": ("G30 G31 V025 V026", "VVG VVG noVVG noVVG", ("Mean MFCC0", "Std Pitch")),
    "WEMAC's training table": ("G30 G31 V025 V026", "VVG VVG noVVG noVVG", ("Mean MFCC0", "Std Pitch")),
}


@pytest.mark.parametrize("title", EXAMPLES)
def test_examples_in_the_docs(title):
    source, (ids, labels, features) = example(title), EXPECTED[title]
    assert source.subjects.ids == tuple(ids.split())
    assert source.subjects.labels == tuple(labels.split())
    if features:
        check_corpus(source)
        assert source.feature_names == features
    else:
        assert not source.problems
        assert [recording.subject for recording in source.recordings] == [0, 1, 2, 3]
        assert all(recording.path.is_file() for recording in source.recordings)


def test_segment_times():
    spans = [(r.start, r.end) for r in example("Segments, nkululeko and audformat").recordings]
    assert spans == [(0, 12.5), (12.5, None), (0, 62.5), (62.5, None)]


@pytest.mark.parametrize(
    "names", ["start_time,end_time", "begin,stop", "Onset,Offset", "Begin Time (s),stopTime", "start_s,end_s"]
)
def test_other_names_of_segment_times(names):
    found = manifest(MANIFEST.replace("start,end", names).replace(",,", ",1.5,3"))
    assert [(r.start, r.end) for r in found.recordings] == [(1.5, 3)] * 4
    assert not found.subjects.covariates


@pytest.mark.parametrize("names", ["offset,duration", "start_ms,end_ms", "start,duration", "onset,age"])
def test_unclear_segment_times(names):
    text = MANIFEST.replace("start,end", names).replace(",,", ",1.5,3")
    with pytest.raises(InputError, match="unclear how"):
        manifest(text)
    assert [(r.start, r.end) for r in manifest(text, ignore=names).recordings] == [(0, None)] * 4


def test_an_onset_in_words_is_a_covariate():
    found = manifest(MANIFEST.replace("start,end", "onset,stops").replace(",,", ",bulbar,3"))
    assert list(found.subjects.covariates) == ["onset", "stops"]


def test_audio_features_cannot_be_ignored():
    with pytest.raises(InputError, match=r"no column Mean Pitch\. .* cannot be ignored"):
        manifest(MANIFEST, ignore="end, Mean Pitch")


def test_a_pattern_looks_at_file_names_first():
    for n, suffix in enumerate(("webm", "amr", "wma", "mp4", "3gp")):
        write(f"v/{'pd' if n % 2 else 'hc'}/202{n}_visit/00{n}_a.{suffix}")
    assert read("v", subject_pattern=r"(\d+)_").subjects.ids == tuple(f"00{n}" for n in range(5))
    for pattern in (r"/(\d+)_", r"(\d+)_visit"):
        assert read("v", subject_pattern=pattern).subjects.ids == tuple(f"202{n}" for n in range(5))
    write("v/pd/2021_visit/b.wav")
    assert "no ID in 'pd/2021_visit/b.wav'" in read("v", subject_pattern=r"(\d+)_").problems[0]


def test_audformat_parquet():
    manifest(MANIFEST)
    frame = pd.read_csv("m.csv").rename(columns={"path": "file"})
    frame["start"], frame["end"] = pd.to_timedelta([0, 1.5, 0, 0], "s"), pd.to_timedelta([2, 4, None, 3], "s")
    frame.set_index(["file", "start", "end"]).to_parquet("m.parquet")
    assert [(r.start, r.end) for r in read("m.parquet").recordings] == [(0, 2), (1.5, 4), (0, None), (0, 3)]


def test_a_manifest_carries_all_its_problems():
    lines = [
        "gone.wav,a,pd,,",
        "e.wav,,pd,,",
        "e.wav,b,pd,3,2",
        "e.wav,b,pd,soon,",
        "a.wav,c,hc,,",
        ",d,hc,,",
    ]
    found = manifest(MANIFEST + "\n".join(lines))
    assert sorted(found.problems) == [
        "m.csv line 10: the same recording is under another subject at m.csv line 2",
        "m.csv line 11: no audio file is named",
        "m.csv line 6: no such file: gone.wav",
        "m.csv line 7: no subject ID",
        "m.csv line 8: a segment cannot run from 3 s to 2 s",
        "m.csv line 9: start is 'soon', neither seconds (see data.decimal) nor a time like 0:01:02.5",
    ]
    assert [recording.name for recording in found.recordings] == ["a.wav", "b.wav", "c.wav", "d.wav"]


def test_two_labels_and_a_class_of_one():
    found = manifest(MANIFEST + "e.wav,a,hc,,")
    problems = "\n".join([*found.problems, *found.class_problems])
    assert "'a' has two labels: 'pd' at m.csv line 2 and 'hc' at m.csv line 6" in problems
    assert "class 'pd' has one subject" in problems


def test_no_audio_counts_twice():
    lines = ["./a.wav,a,pd,,", "e.wav,b,pd,0,4", "e.wav,b,pd,2,6", "e.wav,b,pd,6,8", "e.wav,c,hc,7.5,12"]
    found = manifest(MANIFEST + "\n".join(lines))
    assert not found.problems
    assert [r.name for r in found.recordings] == [
        *("a.wav", "b.wav", "e.wav 0-6", "e.wav 6-8", "c.wav", "e.wav 7.5-12", "d.wav")
    ]
    assert "line 6 with m.csv line 2" in found.notes[-1].text


def test_paths_as_typed_and_in_any_order(tmp_path):
    write("one/Jose\u0301.wav")
    write("two/x.wav")
    lines = [*MANIFEST.splitlines()[1:], "one\\José.wav,f,pd", f"{tmp_path}/two/x.wav,f,pd"]
    for ordered in (lines, lines[::-1]):
        found = manifest("\n".join([" File ,SPEAKER_ID,Label,start,end", *ordered]))
        assert not found.problems
        assert [r.name for r in found.recordings][3:] == ["d.wav", "one/José.wav", "two/x.wav"]


def test_a_manifest_without_a_header_takes_the_subject_from_its_paths():
    found = manifest("a.wav,pd\nb.wav,pd\nc.wav,hc\nd.wav,hc\n", subject=1, label=2, subject_pattern=r"(.)\.")
    assert found.subjects.ids == tuple("abcd")
    assert len(found.recordings) == 4


def test_features_beside_file_names():
    frame = pd.DataFrame(
        {"file": [f"{s}.wav" for s in "abcd"], "speaker": list("abcd"), "label": list("xxyy")}
    )
    frame[list("ijklmnop")] = np.random.default_rng(0).random((4, 8))
    frame.to_csv("m.csv", index=False)
    assert read("m.csv").recording_names == tuple(frame.file)
    with pytest.raises(InputError, match="both audio files and measurements"):
        manifest(frame.to_csv(index=False))
    assert isinstance(read("m.csv", recording="file"), Corpus)
    assert isinstance(read("m.csv", ignore="i,j,k"), Manifest)


def test_second_table():
    assert example("Labels in a second table").subjects.covariates == {"severity": ("7", "12", "", "")}
    write("people.csv", "id;diagnosis;score\ns1;ptsd;1,5\ns1;ptsd;2\nS2;ptsd;3\ns3;control;\ns4;control;\n")
    problems = "\n".join(read("clips.csv", subjects="people.csv").problems)
    assert "clips.csv line 3: 's2' is not in people.csv, which has 'S2'" in problems
    assert "people.csv line 3: 's1' has other values at people.csv line 2" in problems


def test_the_two_tables_must_agree_on_labels():
    write("people.csv", "subject,label\na,hc\nb,pd\nc,hc\nd,hc\nz,pd\n")
    found = manifest(MANIFEST, subjects="people.csv")
    assert "'pd' at m.csv line 2 and 'hc' at people.csv line 2" in found.problems[0]
    assert "only people.csv has them: z" in " ".join(map(str, found.notes))


def test_class_folders():
    expected = example("Folders")
    write("voices/als/s1/._a.wav")
    write("voices/notes.txt")
    Path("voices/als/s1/up").symlink_to("..")
    write("ages.csv", "subject,age\ns1,50\ns2,51\ns3,52\ns4,53\n")
    found = read("voices", subjects="ages.csv")
    assert found.recordings == expected.recordings
    assert found.subjects.labels == expected.subjects.labels
    assert found.subjects.covariates == {"age": ("50", "51", "52", "53")}
    assert "notes.txt" in found.notes[0].text

    write("voices/healthy/s1/b.wav")
    assert "data.ids_per_class" in read("voices").problems[0]
    with pytest.raises(InputError, match="'s1' is in both als, healthy"):
        read("voices", labelled=False, classes=("ALS", "healthy"))
    assert read("voices", ids_per_class=True).subjects.ids[:2] == ("als/s1", "healthy/s1")
    write("voices/als/loose.wav")
    with pytest.raises(InputError, match=r"whose recording is als/loose\.wav"):
        read("voices")


def test_new_people():
    for name in ("ana/1.wav", "ana/2.wav", "eva/1.wav"):
        write(f"new/{name}")
    assert read("new", labelled=False, subject="ID").subjects.ids == ("ana", "eva")
    one = read("new/eva/1.wav", labelled=False)
    assert (one.subjects.ids, one.subjects.labels, one.problems) == (("1",), ("",), ())
    with pytest.raises(InputError, match=r"data\.subject_pattern"):
        read("new/ana", labelled=False)
    assert read("new/ana", labelled=False, subject_pattern=r"^(\d)").subjects.ids == ("1", "2")
    assert not manifest("path,subject\na.wav,a\na.wav,b\n", labelled=False).problems


def test_new_people_two_folders_deep():
    for name in ("ana/may/1.wav", "ana/june/1.wav", "eva/july/1.wav"):
        write(f"new/{name}")
    with pytest.raises(InputError, match="which folder") as caught:
        read("new", labelled=False, classes=("ana", "pd"))
    first, second = re.findall(r"'(\^.*?)'", str(caught.value))
    assert read("new", labelled=False, subject_pattern=first).subjects.ids == ("ana", "eva")
    inner = read("new", labelled=False, subject_pattern=second)
    assert inner.subjects.ids == ("ana/june", "ana/may", "eva/july")
    assert read("new", labelled=False, classes=("Ana", "eva", "x")).subjects.ids == ("july", "june", "may")


def test_a_frame_may_be_a_manifest():
    expected = manifest(MANIFEST)
    found = read_frame(pd.read_csv("m.csv").assign(duration=[5.1, 6.2, 7.3, 4.4]), load_config("final").data)
    assert not found.problems
    assert [(r.path, r.end) for r in found.recordings] == [(r.path, None) for r in expected.recordings]


def test_kaldi_segments_and_commands():
    lay_out("A Kaldi data directory")
    write("data/train/wav.scp", "r1 audio/1.wav\nr2 touch ran |\n")
    write("data/train/segments", "u1 r1 0 2.5\nu2 r1 2.5 4\nu3 r1 4 -1\nu4 r2 0 1\nu5 r1 9 10\n")
    found = read("data/train")
    assert [(r.start, r.end) for r in found.recordings] == [(0, 2.5), (2.5, 4), (4, None)]
    assert "wav.scp line 2: a command, which is never run" in found.problems[0]
    assert "segments line 5: 'u5' has no line in utt2spk" in found.problems[1]
    assert not Path("ran").exists()


def test_wemac_keeps_speech_by_timestamp():
    corpus = example("WEMAC's feature folders")
    np.testing.assert_allclose(corpus.features[:, 0], np.add.outer(range(4), [0.15, 0.35]).ravel(), rtol=1e-6)
    assert corpus.recording_names == ("VIDEO_1",) * 4
    assert list(corpus.second) == [1, 3] * 4
    write("wemac/features/librosa/G30_VIDEO_0.csv", "timestamp,Mean MFCC0,Std Pitch\n")
    again = read("wemac/features/librosa")
    np.testing.assert_array_equal(again.features, corpus.features)
    assert "Skipped, with only a header: G30_VIDEO_0.csv." in map(str, again.notes)
    Path("wemac/vad/G31_VIDEO_1.csv").unlink()
    write("wemac/vad/G30_VIDEO_1.csv", "timestamp,VAD\n1,1\n2,1\n")
    with pytest.raises(InputError, match=r"(?s)G30_VIDEO_1.csv line 4: .* no 0 or 1.*vad/G31_VIDEO_1.csv"):
        read("wemac")


def test_checks_and_description_need_only_numpy():
    code = "import sys, gbvvc_jax.corpus.checks, gbvvc_jax.corpus.labels; print(*sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=Path(__file__).parents[1]
    )
    assert {"numpy", "pandas", "pyarrow"} & set(result.stdout.split()) == {"numpy"}


def test_als(real_data):
    found = read(real_data / "als")
    assert (found.subjects.labels.count("als"), len(found.subjects.ids), len(found.recordings)) == (
        31,
        64,
        128,
    )
    assert not found.problems
    assert len(read(real_data / "als", subject_pattern=r"(\d+)_").problems) == 3
    assert len(read(real_data / "als", subject_pattern=r"(\d+)_", ids_per_class=True).subjects.ids) == 64
