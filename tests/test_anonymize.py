"""`gbvvc anonymize` and `gbvvc assess`, on synthetic voices unless a test takes `real_data`."""

import json
import shutil
import stat

import numpy as np
import pandas as pd
import pytest
import soundfile
from small import SMALL, gbvvc

import gbvvc_jax
from gbvvc_jax import anonymize_corpus
from gbvvc_jax.anonymize import vocoder
from gbvvc_jax.anonymize.attacks import Clips, attack
from gbvvc_jax.anonymize.key import read_key
from gbvvc_jax.anonymize.outside import read_outside
from gbvvc_jax.anonymize.selection import Target
from gbvvc_jax.anonymize.verifier import CEPSTRA, ClipFeatures
from gbvvc_jax.anonymize.wording import embed_words
from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus.synthetic import synthesize
from gbvvc_jax.corpus.types import Recording
from gbvvc_jax.errors import InputError

pytestmark = pytest.mark.usefixtures("blank_plots")

MCADAMS = {"anonymize.method": "mcadams"}
ATTACKS_ONLY = {"assess.transcribed": 0, "assess.condition": False, "audit.within": "none"}


def cohort(folder, **fields):
    synthesize(load_settings("final", {f"cohort.{name}": v for name, v in fields.items()}).cohort, folder)
    return folder / "manifest.csv"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return cohort(tmp_path_factory.mktemp("clear") / "audio", subjects=10, recordings=4, seconds=2)


@pytest.fixture(scope="module")
def small(corpus):
    lines = pd.read_csv(corpus).groupby("subject").head(2).head(6)
    lines.assign(note="=1+1", code="of " + lines.subject).to_csv(corpus.with_name("small.csv"), index=False)
    return corpus.with_name("small.csv")


@pytest.fixture(scope="module")
def shared(corpus, tmp_path_factory):
    output = tmp_path_factory.mktemp("public") / "shared"
    anonymize_corpus(corpus, output, changes=MCADAMS | {"anonymize.seed": "a"})
    return output


def test_the_output_names_nobody_and_trains(small, tmp_path):
    before = contents(small.parent)
    done = gbvvc(
        "anonymize", "--config.anonymize.method=mcadams", "--output=out", "--keep=Note", small, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert contents(small.parent) == before
    listed, clear = pd.read_csv(tmp_path / "out" / "manifest.csv"), pd.read_csv(small)
    assert list(listed) == ["path", "subject", "condition", "note"] and set(listed.note) == {"'=1+1"}
    written = contents(tmp_path / "out")
    assert set(written) == {"manifest.csv", *listed.path}
    assert not any(name in written["manifest.csv"].decode() for name in clear.subject)
    for path in listed.path:  # a bare header, and whole steps of 20 ms
        assert written[path][36:40] == b"data" and (len(written[path]) - 44) % 640 == 0
    key = tmp_path / "out.key.json"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    originals = {entry.output: entry.subject for entry in read_key(key).entries}
    labels = dict(zip(clear.subject, clear.condition, strict=True))
    assert [labels[originals[path]] for path in listed.path] == list(listed.condition)
    assert len(gbvvc_jax.load_corpus(tmp_path / "out", "fast").subjects.ids) == 3


def test_draws_come_from_the_system_unless_a_seed_is_given(small, tmp_path):
    for name, seed in (("a", ""), ("b", ""), ("c", "7"), ("d", "7")):
        anonymize_corpus(small, tmp_path / name, changes=MCADAMS | {"anonymize.seed": seed})
    a, b, c, d = (contents(tmp_path / name) for name in "abcd")
    assert set(a) & set(b) == {"manifest.csv"} and not set(a.values()) & set(b.values())
    assert c == d


def test_it_resumes_to_the_same_bytes(small, tmp_path):
    anonymize_corpus(small, tmp_path / "out", changes=MCADAMS)
    whole, (lost, kept, *_) = contents(tmp_path / "out"), (tmp_path / "out").glob("*/*.wav")
    lost.rename(lost.with_name(f".{lost.name}.x1y2.partial"))
    (tmp_path / "out" / "manifest.csv").unlink()
    stamp = kept.stat().st_mtime_ns
    anonymize_corpus(small, tmp_path / "out", changes=MCADAMS)
    assert contents(tmp_path / "out") == whole and kept.stat().st_mtime_ns == stamp


def test_what_would_leak_or_overwrite_is_refused(small, corpus, shared, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("keep")
    out = tmp_path / "out"
    for message, data, output, keep, changes in [
        ("holds the input", small, small.parent, (), {}),
        ("written into the input", small.parent, small.parent / "out", (), {}),
        ("outside the output folder", small, out, (), {"anonymize.key": out / "key.json"}),
        ("holds notes.txt", small, tmp_path / "mine", (), {}),
        ("holds the subjects' IDs", small, out, ["code"], {}),
        ("not among the columns", small, out, ["path"], {}),
        ("applies only with anonymize.method=convert", small, out, (), {"anonymize.bottleneck": "vq"}),
        ("give --target", small, out, (), {"anonymize.method": "convert", "anonymize.level": "melody"}),
        ("another audio", small, shared, (), {"anonymize.seed": "a"}),
        ("another anonymize.seed", corpus, shared, (), {}),
    ]:
        with pytest.raises(InputError, match=message):
            anonymize_corpus(data, output, keep=keep, changes=MCADAMS | changes)
    with pytest.raises(InputError, match="needs a minute or more"):
        anonymize_corpus(small, out, small.with_name("S10_1.wav"))
    with pytest.raises(InputError, match="is in the corpus"):
        anonymize_corpus(small, out, small.parent)
    assert not out.exists() and contents(tmp_path / "mine") == {"notes.txt": b"keep"}


def test_kept_columns_are_banded_among_those_who_are_published(corpus, tmp_path):
    lines = pd.read_csv(corpus).drop_duplicates("subject")[["path", "subject"]].assign(age=range(30, 50, 2))
    lines["path"] = [corpus.with_name(name) for name in lines.path]
    lines.to_csv(tmp_path / "aged.csv", index=False)
    key = anonymize_corpus(tmp_path / "aged.csv", tmp_path / "out", keep=["age"], changes=MCADAMS)
    ages = pd.read_csv(tmp_path / "out" / "manifest.csv", index_col="path").age
    assert [ages[each.output] for each in read_key(key).entries] == ["under 40"] * 5 + ["40 or more"] * 5

    soundfile.write(tmp_path / "silent.wav", np.zeros(32_000), 16_000)
    lines.assign(path=["silent.wav", *lines.path[1:]]).to_csv(tmp_path / "aged.csv", index=False)
    with pytest.raises(InputError, match="'age' cannot be cut"):
        anonymize_corpus(tmp_path / "aged.csv", tmp_path / "fewer", keep=["age"], changes=MCADAMS)
    assert not (tmp_path / "fewer").exists()


def test_names_and_voices_of_participants_are_not_published(corpus, tmp_path):
    lines = pd.read_csv(corpus).assign(path=lambda table: [corpus.with_name(name) for name in table.path])
    for path, subject in zip(lines.path[:20], lines.subject, strict=False):
        shutil.copytree(path.parent, tmp_path / "people" / subject / path.stem, ignore=only(path.name))
    with pytest.raises(InputError, match="would show 5 classes"):
        anonymize_corpus(tmp_path / "people", tmp_path / "out", changes=MCADAMS)
    lines.assign(note=["S01v2", *["fine"] * 39]).to_csv(tmp_path / "noted.csv", index=False)
    with pytest.raises(InputError, match="holds the subjects' IDs"):
        anonymize_corpus(tmp_path / "noted.csv", tmp_path / "out", keep=["note"], changes=MCADAMS)
    lines.head(1).assign(start=0.2, end=1.4).to_csv(tmp_path / "cut.csv", index=False)
    with pytest.raises(InputError, match="is in the corpus"):
        anonymize_corpus(tmp_path / "cut.csv", tmp_path / "out", corpus.parent)


def only(wanted):
    return lambda _, names: set(names) - {wanted}


def test_short_recordings_are_checked_too_and_can_be_assessed(tmp_path):
    word = np.random.default_rng(0).normal(0, 0.1, 4000)
    (tmp_path / "clear" / "ana").mkdir(parents=True)
    for name, sound in (("word", word), ("copy", word), ("silent", 0 * word)):
        soundfile.write(tmp_path / "clear" / "ana" / f"{name}.wav", sound, 16_000)
    assert len(read_key(anonymize_corpus(tmp_path / "clear", tmp_path / "out", changes=MCADAMS)).entries) == 1
    assessment = gbvvc_jax.assess(
        tmp_path / "clear", tmp_path / "out", tmp_path / "work", changes=ATTACKS_ONLY
    )
    assert "too few trials" in assessment.figures["privacy"]["reason"]


def test_a_short_constant_clip_stays_in_the_key_as_in_released_keys(tmp_path):
    (tmp_path / "clear" / "ana").mkdir(parents=True)
    for name, samples in (("short", 4000), ("long", 12_000)):  # A-law has no zero
        soundfile.write(tmp_path / "clear" / "ana" / f"{name}.wav", np.zeros(samples), 8000, subtype="ALAW")
    (entry,) = read_key(anonymize_corpus(tmp_path / "clear", tmp_path / "out", changes=MCADAMS)).entries
    assert "short" in entry.recording


def test_the_assessment_says_whom_and_what_it_could_not_test(corpus, shared, tmp_path):
    one_each = cohort(tmp_path / "clear", subjects=8, recordings=1, seconds=70)
    short = tmp_path / "clear" / "S1_1.wav"
    soundfile.write(short, soundfile.read(short)[0][:8000], 16_000)
    key = read_key(anonymize_corpus(one_each, tmp_path / "shared", changes=MCADAMS))
    tables = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for table, column in zip(tables, ("recording", "output"), strict=True):
        paths = [getattr(entry, column) for entry in key.entries]
        pd.DataFrame(np.eye(8)).add_prefix("e").assign(path=paths).to_csv(table)
    changes = ATTACKS_ONLY | {"assess.condition": True, "split.folds": 20}  # more than training can have
    assessment = gbvvc_jax.assess(one_each, tmp_path / "shared", tmp_path / "work", tables, "fast", changes)
    for note in ("1 more speakers had too little", "risk is overstated", "outside verifier is not among"):
        assert note in str(assessment)
    assert assessment.figures["privacy"]["targets_eer"] is None and assessment.figures["condition"] is None
    with pytest.raises(InputError, match="is of another corpus"):
        gbvvc_jax.assess(corpus, shared, tmp_path / "work", changes=ATTACKS_ONLY)


def test_conversion_keeps_words_and_length_and_gives_the_target_pitch(real_data, tmp_path):
    lines = pd.read_csv(real_data / "speech78" / "manifest.csv", dtype=str)
    lines["path"] = [real_data / "speech78" / path for path in lines.path]
    lines[lines.speaker == "0036"].head(4).to_csv(tmp_path / "clear.csv", index=False)
    target = real_data / "speech78" / lines[lines.sex == "M"].speaker.iloc[0]
    key = anonymize_corpus(tmp_path / "clear.csv", tmp_path / "out", target, changes={"anonymize.seed": "a"})

    def pitch(paths):
        f0 = np.concatenate([vocoder.pitch(soundfile.read(path)[0]) for path in paths])
        return np.log(np.median(f0[f0 > 0]))

    clear, converted = zip(
        *((e.path, tmp_path / "out" / e.output) for e in read_key(key).entries), strict=True
    )
    for before, after in zip(clear, converted, strict=True):
        assert 0 <= soundfile.info(before).frames - soundfile.info(after).frames < 320
    assert abs(pitch(converted) - pitch(target.iterdir())) < 0.2 < abs(pitch(converted) - pitch(clear))
    changes = {"assess.whisper": "openai/whisper-tiny"}
    assessment = gbvvc_jax.assess(
        tmp_path / "clear.csv", tmp_path / "out", tmp_path / "work", changes=changes
    )
    words = assessment.figures["words"]
    assert words["words"] == sum(len(text.split()) for text in lines[lines.speaker == "0036"].text.head(4))
    assert words["clear"] < 0.5 and words["anonymized"] < 0.75  # Whisper-tiny, on a learner of English
    assert "Not measured, so assume that they can" in str(assessment)


def test_any_audio_converts_with_a_pool_and_a_bottleneck(tmp_path):
    voices = cohort(tmp_path / "made", subjects=4, recordings=1, seconds=15, seed=5).parent
    for path in voices.glob("*.wav"):
        (tmp_path / "pool" / path.stem).mkdir(parents=True)
        shutil.copy(path, tmp_path / "pool" / path.stem)
    time = np.arange(17 * 44_100) / 44_100
    sounds = {"long": np.sin(900 * time) * (time < 5) / 3, "blip": np.sin(700 * time[:6000]) / 3}
    for name, sound in sounds.items():
        (tmp_path / "clear" / name).mkdir(parents=True)
        soundfile.write(tmp_path / "clear" / name / "take.flac", np.column_stack([sound, sound]), 44_100)
    changes = {"anonymize.bottleneck": "vq", "anonymize.codes": 48, "anonymize.selection": "farthest"}
    key = read_key(anonymize_corpus(tmp_path / "clear", tmp_path / "out", tmp_path / "pool", changes=changes))
    for entry in key.entries:
        converted = soundfile.read(tmp_path / "out" / entry.output)[0]
        assert len(converted) / 16_000 == pytest.approx(len(sounds[entry.subject]) / 44_100, abs=0.021)
        assert converted.std() > 1e-3 and (abs(converted) > 0.99).mean() < 0.01


def test_the_assessment_reports_every_attacker_and_the_condition(corpus, shared, tmp_path):
    changes = SMALL | ATTACKS_ONLY | {"assess.condition": True, "split.folds": 2}
    figures, speakers = gbvvc_jax.assess(corpus, shared, tmp_path, config="fast", changes=changes)
    attacks = figures["privacy"]
    assert figures["assessed"] == MCADAMS
    eers = {name: own["eer"]["value"] for name, own in attacks["attackers"].items()}
    assert eers.pop("clear") < eers[attacks["strongest"]] == min(eers.values()) < 0.3
    assert len(eers) == 4 and eers["informed"] < eers["ignorant"]
    assert attacks["targets_eer"] > 0.3 and sum(own["clips"] for own in attacks["by_target"].values()) == 40
    assert figures["pitch"]["voiced_correlation"] > 0.6  # McAdams leaves F0 alone
    runs = [tmp_path / figures["condition"][name]["run"] for name in ("clear", "anonymized")]
    before, after = (pd.read_csv(run / "subjects.csv") for run in runs)
    assert before[["subject", "fold"]].equals(after[["subject", "fold"]])
    assert not before.dam_score.equals(after.dam_score)
    aucs = [json.loads((run / "results.json").read_text())["condition"]["dam"]["auc"] for run in runs]
    assert figures["condition"]["change"]["auc"]["value"] == pytest.approx(aucs[1] - aucs[0])
    passed_on = [tmp_path / "shared.assessment.json", *(tmp_path / "shared.assessment").glob("*.csv")]
    text = "".join(path.read_text() for path in passed_on)
    assert all(line["alias"] in text and line["subject"] not in text for line in speakers)
    assert str(tmp_path) not in (tmp_path / "shared.assessment.html").read_text() + text

    # Another output under the same seed has the same names and secret, but needs a run of its own.
    other = shutil.copytree(shared, tmp_path / "copy" / "other")
    for path in other.glob("*/*.wav"):
        soundfile.write(path, np.tanh(5 * soundfile.read(path)[0]), 16_000)
    changes["anonymize.key"] = shared.with_name("shared.key.json")
    again = gbvvc_jax.assess(corpus, other, tmp_path, config="fast", changes=changes).figures["condition"]
    assert again["clear"] == figures["condition"]["clear"] and again["anonymized"]["run"] != runs[1].name


def test_an_outside_verifier_that_sees_through_it_makes_the_headline(corpus, shared, tmp_path):
    entries, random = read_key(shared.with_name("shared.key.json")).entries, np.random.default_rng(0)
    voices = random.normal(size=(10, 6))[np.arange(40) // 4]
    for name, paths in (("a", [e.recording for e in entries]), ("b", [e.output for e in entries])):
        rotation = np.linalg.qr(random.normal(size=(6, 6)))[0]
        rows = pd.DataFrame((voices + 0.01 * random.normal(size=(40, 6))) @ rotation).add_prefix("e")
        rows.assign(path=paths).sample(frac=1, random_state=0).to_csv(tmp_path / f"{name}.csv", index=False)
    flags = [f"--config.{name}={value}" for name, value in ATTACKS_ONLY.items()]
    done = gbvvc("assess", f"--anonymized={shared}", "--embeddings=a.csv,b.csv", *flags, corpus, cwd=tmp_path)
    assert done.returncode == 0 and "Yes, easily" in done.stdout, done.stderr
    attacks = json.loads((tmp_path / "runs/assessment/shared.assessment.json").read_text())["privacy"]
    outside = {name: own["verifiers"].get("outside") for name, own in attacks["attackers"].items()}
    assert outside["semi_informed"]["eer"] == 0 and outside["ignorant"]["eer"] > 0.15
    assert attacks["attackers"][attacks["strongest"]]["eer"]["value"] == 0
    assert attacks["inversion"]["outside"]["attacks"]["procrustes_oracle"]["acc"] == 1


def test_people_whose_voices_are_gone_are_found_by_their_words():
    random, speaker = np.random.default_rng(0), np.arange(96) // 8
    sounds = [
        ClipFeatures(np.float32(random.normal(size=(40, CEPSTRA))), np.ones(40, bool), np.zeros(40))
        for _ in speaker
    ]
    chosen = np.flatnonzero(np.arange(96) % 8 < 6)
    texts = [
        f"the {'abcdefghijkl'[n] * 3} {' '.join(random.choice([*'mnopqrstuvwxyz'], 3))}"
        for n in speaker[chosen]
    ]
    rows = embed_words(texts, [[sounds[n]] for n in chosen])
    clips = Clips(np.arange(96), speaker, np.arange(96), 0 * speaker, 0 * speaker)
    found, _ = attack(clips, sounds, sounds, [Target("one", ())], worded=(chosen, rows, rows))
    strongest = found.attackers[found.strongest]
    assert (
        strongest.verifier == "words" and strongest.eer.value < 0.15 < 0.3 < strongest.verifiers["joined"].eer
    )


def test_outside_embeddings_need_one_line_for_each_recording(tmp_path):
    recordings = [
        Recording(n, "1.wav", tmp_path / name / "1.wav", "") for n, name in enumerate(("ana", "eva"))
    ]
    table = tmp_path / "outside.csv"
    table.write_text("Path;subject;e0;e1\n..\\eva\\1.wav;2;3,5;4\n./ana/1.wav;1;1,5;2\n")
    assert read_outside(table, recordings).tolist() == [[1.5, 2], [3.5, 4]]
    table.write_text(",e1,path,e0\n0,2,ana/1.wav,1.5\n1,4,eva/1.wav,3.5\n2,9,ida/1.wav,9\n")
    assert read_outside(table, recordings).tolist() == [[1.5, 2], [3.5, 4]]
    for lines in ("1.wav,1\n", "ana/1.wav,1\n", "ana/1.wav,1\neva/1.wav,2\neva/1.wav,7\n"):
        table.write_text(f"path,e0\n{lines}")
        with pytest.raises(InputError, match="one line of its own"):
            read_outside(table, recordings)


def test_the_assessment_refuses_what_does_not_belong_together(small, corpus, shared, tmp_path):
    for message, data, output, workdir in [
        ("other audio or subjects", small, shared, tmp_path),
        ("give a finished output", corpus, tmp_path / "none", tmp_path),
        ("outside the anonymized folder", corpus, shared, shared / "work"),
    ]:
        with pytest.raises(InputError, match=message):
            gbvvc_jax.assess(data, output, workdir)
    assert not any(tmp_path.iterdir())
