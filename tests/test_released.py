"""What released versions stored opens whole. The examples are synthetic: see released/README.md."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released.write import ANONYMIZE, ASSESS, FINISHED, MODELS, STOPPED, TINY

import gbvvc_jax
from gbvvc_jax.anonymize.key import read_key
from gbvvc_jax.features.store import read_store
from gbvvc_jax.pretrained.whisper import Whisper
from gbvvc_jax.storage import checkpoints

pytestmark = pytest.mark.usefixtures("blank_plots")

RELEASED = Path(__file__).parent / "released" / "v1"
MANIFEST = "audio/manifest.csv"


def stored(name):
    return json.loads((RELEASED / name).read_text())


EXPECTED = stored("expected.json")


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    """Its name would mislead whatever takes a path for a pattern."""
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "study [2026]"))


def scores(model, data):
    return gbvvc_jax.predict(model, data)[0].score


def test_the_store_opens_and_its_audio_still_gives_its_rows():
    corpus = read_store(Path("store"))
    np.testing.assert_array_equal(corpus.features, np.float32(EXPECTED["features"]))
    people = pd.read_csv(MANIFEST, dtype=str).drop_duplicates("subject")
    assert corpus.subjects.ids == tuple(people.subject) and corpus.subjects.labels == tuple(people.condition)
    assert corpus.subjects.covariates["age"] == tuple(people.age)
    assert corpus.recording_facts["seconds"][:2] == (3.1, 1.1) and corpus.second[:4].tolist() == [0, 1, 2, 0]
    again = gbvvc_jax.load_corpus(MANIFEST, "final", {"features.store": "store"})
    np.testing.assert_allclose(again.features, corpus.features, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("model", ["finished/model", *(f"models/{name}" for name in MODELS)])
def test_models_give_their_scores(model):
    data = MODELS.get(Path(model).name, [MANIFEST])[0]
    np.testing.assert_allclose(scores(model, data), EXPECTED["scores"][model], atol=2e-4)


def test_the_finished_run_is_shown_reported_compared_and_extended():
    before = stored("finished/results.json")
    shown = gbvvc_jax.run_experiment(MANIFEST, "final", TINY | FINISHED, "finished")
    assert shown.figures == before and "Subject AUC" in str(shown)
    reported = gbvvc_jax.write_report("finished")
    _, second = gbvvc_jax.compare("finished", RELEASED / "finished")
    assert second["dam"]["auc"]["value"] == pytest.approx(before["condition"]["dam"]["auc"])
    more = TINY | FINISHED | {"stats.permutations": 3}
    extended = gbvvc_jax.run_experiment(MANIFEST, "final", more, "finished").figures
    assert extended["permutation"]["null"][:2] == before["permutation"]["null"]
    assert reported["severity"]["dam"]["right"] == before["severity"]["dam"]["right"]
    for key in ("condition", "speaker", "seeds"):
        assert reported[key] == extended[key] == before[key]
    lines, written = (pd.read_csv(folder / "finished/subjects.csv") for folder in (RELEASED, Path()))
    assert written[lines.columns].equals(lines)
    for name in ("predictions.csv", "curves.csv"):
        assert Path("finished", name).read_bytes() == (RELEASED / "finished" / name).read_bytes()


@pytest.mark.parametrize("config", STOPPED)
def test_a_stopped_run_resumes_to_the_results_of_an_undisturbed_one(config):
    workdir = Path(f"stopped_{config}")
    (begun,) = checkpoints.load(workdir / "checkpoints", finished={0}).values()
    assert begun.position == (4, 1) and begun.state["blocks.encoder.variables.params.Dense_0.kernel"].any()
    results = gbvvc_jax.run_experiment(STOPPED[config], config, TINY, workdir)
    expected = EXPECTED["resumed"][config]
    np.testing.assert_allclose(results.subjects.dam_score, expected["subjects"], atol=1e-3)
    np.testing.assert_allclose(scores(results.model, STOPPED[config]), expected["model"], atol=1e-3)


def test_a_checkpoint_that_a_second_process_left_empty_is_passed_over():
    folder = Path(shutil.copytree(RELEASED.with_name("v1_second_process"), "checkpoints"))
    assert len([*folder.glob("wave-*")]) == 1
    assert checkpoints.load(folder, finished=()) == {} and not any(folder.iterdir())


def test_the_audit_can_be_made_again():
    from gbvvc_jax.main import main

    before = stored("finished/audit.json")
    assert main(["audit", "finished", "--config.audit.within=none"]) == 0
    after = json.loads(Path("finished/audit.json").read_text())
    assert after.keys() == before.keys()
    for name, figures in before["privacy"].items():
        assert after["privacy"][name]["eer"] == pytest.approx(figures["eer"], abs=0.05)


def test_the_key_gives_its_names_and_the_assessment_its_transcripts(monkeypatch):
    key = read_key(Path("shared.key.json"))
    assert [vars(entry) for entry in key.entries] == stored("shared.key.json")["entries"]
    gbvvc_jax.anonymize_corpus(MANIFEST, "shared", changes=ANONYMIZE)
    assert set(pd.read_csv("shared/manifest.csv").path) == {entry.output for entry in key.entries}

    # Only the anonymized audio may be transcribed again: its rounding differs between machines.
    clips, transcribe = [], Whisper.__call__
    monkeypatch.setattr(
        Whisper, "__call__", lambda self, own, *rest: clips.extend(own) or transcribe(self, own, *rest)
    )
    changes = ASSESS | {"assess.condition": False, "assess.language": "en"}
    figures = gbvvc_jax.assess(MANIFEST, "shared", "assessment", changes=changes).figures
    before = stored("assessment/shared.assessment.json")
    assert len(clips) <= 2 and figures["words"]["clear"] == before["words"]["clear"]
    assert figures["corpus"] == before["corpus"] and figures["pitch"] == pytest.approx(
        before["pitch"], abs=0.02
    )
    texts = json.loads(Path("assessment/transcripts.json").read_text())["texts"]
    assert stored("assessment/transcripts.json")["texts"].items() <= texts.items()
