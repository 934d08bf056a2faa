"""From synthetic audio to results."""

import shutil

import numpy as np
import pandas as pd
import pytest

import gbvvc_jax
from gbvvc_jax.main import main

pytestmark = pytest.mark.usefixtures("blank_plots")

QUICK = {
    "cohort.recordings": 3,
    "cohort.seconds": 4,
    "split.folds": 6,
    "model.encoder": "32,N,16",
    "model.speaker": "16",
    "model.condition": "16",
}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("planted")
    return workdir, gbvvc_jax.run_experiment(
        config="demo", changes={**QUICK, "cohort.effect": 2}, workdir=workdir
    )


def test_a_planted_effect_is_found(planted):
    _, results = planted
    assert results.figures["synthetic"] and "SYNTHETIC" in str(results)
    assert min(results.figures["condition"][model]["auc"] for model in ("icm", "dam")) > 0.85


def test_without_an_effect_speakers_are_known_but_the_condition_is_at_chance():
    figures = gbvvc_jax.run_experiment(config="demo", changes={**QUICK, "cohort.effect": 0}).figures
    assert figures["speaker"]["ism"]["strong_accuracy"] > 10 / 65  # a leak would have much to feed on
    for model in ("icm", "dam"):  # with 39 subjects a side, a chance AUC has a deviation of 0.066
        assert figures["condition"][model]["auc"] == pytest.approx(0.5, abs=0.17)


def test_predicting_from_audio_reproduces_a_fold(planted):
    workdir, results = planted
    held_out = results.predictions.query("fold == 2")
    subject = held_out.subject.iloc[0]
    folder = workdir.parent / "new" / subject
    folder.mkdir(parents=True)
    for file in (workdir / "cohort").glob(f"{subject}_*.wav"):
        shutil.copy(file, folder)
    _, rows = gbvvc_jax.predict(gbvvc_jax.load_model(workdir / "folds" / "002"), folder.parent)
    np.testing.assert_allclose(rows.p_case, held_out[held_out.subject == subject].dam_p_case, atol=1e-5)


def test_changed_audio_is_refused_and_the_store_stays(planted, tmp_path):
    workdir, _ = planted
    audio, changes = shutil.copytree(workdir / "cohort", tmp_path / "audio"), {**QUICK, "cohort.effect": 2}
    before = (workdir / "features" / "corpus.json").read_bytes()
    assert gbvvc_jax.run_experiment(audio, "demo", changes, workdir).figures == planted[1].figures
    (audio / "S07_1.wav").write_bytes((audio / "S07_1.wav").read_bytes()[:-100])
    with pytest.raises(gbvvc_jax.InputError, match="audio changed: S07"):
        gbvvc_jax.run_experiment(audio, "demo", changes, workdir)
    assert (workdir / "features" / "corpus.json").read_bytes() == before


def test_the_exported_table_reads_back_as_the_same_corpus(planted, tmp_path):
    workdir, _ = planted
    table = tmp_path / "rows.csv"
    assert (
        main(
            [
                "features",
                "--config=fast",
                str(workdir / "cohort"),
                f"--output={table}",
                f"--workdir={tmp_path}",
            ]
        )
        == 0
    )
    stored = gbvvc_jax.load_corpus(workdir / "features")
    assert tuple(pd.read_csv(table, nrows=0)) == ("subject", "recording", "second", *stored.feature_names)
    read = gbvvc_jax.load_corpus(table, changes={"data.subjects": tmp_path / "rows.subjects.csv"})
    np.testing.assert_array_equal(read.features, stored.features)
    assert (read.subjects.labels, read.recording_names) == (stored.subjects.labels, stored.recording_names)


@pytest.mark.parametrize("lines", ["path,subject\n{0},ana", "path,subject,label\n{0},ana,case"])
def test_features_need_no_classes(planted, tmp_path, lines):
    manifest = tmp_path / "manifest.csv"
    manifest.write_text(lines.format(planted[0] / "cohort" / "S01_1.wav"))
    assert main(["features", "--config=fast", str(manifest), f"--workdir={tmp_path}"]) == 0
    assert gbvvc_jax.load_corpus(tmp_path / "features").subjects.ids == ("ana",)
    with pytest.raises(gbvvc_jax.InputError, match=r"data\.label"):
        main([str(tmp_path / "features"), f"--workdir={tmp_path / 'run'}"])
