"""Missing cells through a whole run, and what a later command does to a run or a store that exists."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released.write import TINY
from sklearn.metrics import roc_auc_score
from small import frame_of, small_corpus, small_table
from test_released import RELEASED

import gbvvc_jax
from gbvvc_jax import InputError
from gbvvc_jax.features.store import read_store
from gbvvc_jax.main import main

pytestmark = pytest.mark.usefixtures("blank_plots")

FLAGS = [f"--config.{name}={value}" for name, value in TINY.items()]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "study"))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("standardize", [True, False])
def test_missing_cells_are_filled_from_training_subjects_alone(standardize):
    corpus = small_corpus()
    corpus.features[::7, 1] = np.nan
    run = small_table(corpus, {"train.standardize": standardize})[0]
    trained = corpus.features[run.training.index[: run.training.size]]
    np.testing.assert_allclose(run.fill[0], np.nanmean(trained, 0, np.float64), 1e-6)
    corpus.features[corpus.subject == 0] = 1000
    np.testing.assert_equal(small_table(corpus, {"train.standardize": standardize})[0], run)


def test_a_table_with_gaps_trains_and_takes_new_covariates_without_training():
    frame = frame_of(small_corpus(16))
    frame.loc[::9, "f1"] = np.nan
    changes = TINY | {"split.folds": 3, "data.missing": "-99"}
    first = gbvvc_jax.run_experiment(frame, changes=changes, workdir="run")
    assert not first.figures["partial"] and first.figures["privacy"]["input"]["eer"] is not None
    assert pd.read_csv("run/report/features.csv")["Missing cells"].tolist() == [
        0,
        frame.f1.isna().sum(),
        0,
        0,
        0,
    ]
    filled = frame.fillna({"f1": first.model.weights["fill"][0, 1]})
    with_gaps, without = (gbvvc_jax.predict(first.model, each)[0].score for each in (frame, filled))
    np.testing.assert_allclose(with_gaps, without, 1e-6)
    model, row = gbvvc_jax.load_model("run"), frame.head(1)
    assert gbvvc_jax.predict(model, row.assign(f1=-99))[0].equals(gbvvc_jax.predict(model, row)[0])
    with pytest.raises(InputError, match="'f1' holds 999, far outside the model's training values"):
        gbvvc_jax.predict(model, row.assign(f1=999))
    with pytest.raises(InputError, match=r"add f1:99 to data\.missing"):
        gbvvc_jax.predict(model, row.assign(f1=99))
    no_scaler = {"mean": 0 * model.weights["mean"], "scale": 1 + 0 * model.weights["scale"]}
    assert (
        len(gbvvc_jax.predict(replace(model, weights=model.weights | no_scaler), row.assign(f1=99))[0]) == 1
    )
    # The saved model trains on every row.
    np.testing.assert_allclose(first.model.weights["mean"][0], frame.filter(regex=r"f\d").mean(), 1e-5)
    lines = first.subjects
    assert lines.dam_offset.any() and first.figures["statistics"]["dam"]["auc"]["value"] == pytest.approx(
        roc_auc_score(lines.condition == "b", lines.dam_score - lines.dam_offset)
    )
    assert first.figures["statistics"]["dam"]["auc"]["value"] == first.figures["condition"]["dam"]["auc"]

    trained = {path: path.stat().st_mtime_ns for path in Path("run").glob("folds/*/record.npz")}
    for site, is_nested in ((frame.condition, True), (np.where(frame.subject < "s08", "x", "y"), False)):
        frame.assign(site=site).to_csv("sites.csv", index=False)
        figures = gbvvc_jax.run_experiment("sites.csv", changes=changes, workdir="run").figures
        assert [each["nested"] for each in figures["covariates"] if each["name"] == "site"] == [is_nested]
        for page in ("run/report.html", "run/model/README.md"):
            text = Path(page).read_text(encoding="utf-8")
            assert bool(re.search("may be a confound of [^.]*“site”", text)) == is_nested
        assert figures["condition"] == first.figures["condition"]
    frame["UPDRS, total"] = frame.subject.str[1:].astype(int)
    frame.assign(site=frame.condition).to_csv("sites.csv", index=False)
    named = {"report.consequences": "site", "data.severity": "UPDRS, total"}
    gbvvc_jax.run_experiment("sites.csv", changes=changes | named, workdir="run")
    frame.assign(clinic=frame.condition).to_csv("sites.csv", index=False)
    figures = gbvvc_jax.run_experiment("sites.csv", changes=changes, workdir="run").figures
    assert "clinic" in [each["name"] for each in figures["covariates"] if each["nested"]]
    assert figures["severity"]["column"] == "UPDRS, total"
    with pytest.raises(InputError, match=r"rows that it began with: --config\.data\.path=run/features"):
        gbvvc_jax.run_experiment(frame.rename(columns={"f1": "UPDRS"}), changes=changes, workdir="run")
    assert gbvvc_jax.run_experiment("run/features", changes=changes, workdir="run").figures == figures
    assert trained == {path: path.stat().st_mtime_ns for path in trained}


def test_a_corrected_manifest_and_a_new_report_reach_a_finished_run():
    lines = pd.read_csv("audio/manifest.csv")
    lines.assign(room=lines.condition).to_csv("audio/manifest.csv", index=False)
    gbvvc_jax.run_experiment("audio/manifest.csv", "final", TINY, "finished")
    assert "“room”" in Path("finished/model/README.md").read_text(encoding="utf-8")
    figures = gbvvc_jax.write_report("finished", {"report.consequences": "room,Recording length"})
    named = {each["name"] for each in figures["covariates"] if each["left_out"] == "named as a consequence"}
    assert named == {"room", "recording length (s)", "score"}
    assert "“room”" not in Path("finished/model/README.md").read_text(encoding="utf-8")


def test_a_run_of_the_former_default_says_which_flags_resume_it():
    Path("runs").mkdir()
    Path("stopped_final").rename("runs/final")
    with pytest.raises(InputError, match="add --config=final to go on"):
        main(["audio/manifest.csv", *FLAGS])
    with pytest.raises(InputError, match="give --config=final ") as caught:
        main(["audio/manifest.csv", "--workdir=runs/final", *FLAGS])
    flags = shlex.split(re.search("give (.*);", str(caught.value))[1])
    assert main(["audio/manifest.csv", "--workdir=runs/final", *flags]) == 0
    assert json.loads(Path("runs/final/results.json").read_text())["scored_subjects"] == 12


def test_a_named_store_is_not_replaced_by_other_rows():
    before = contents("store")
    lines = pd.read_csv("audio/manifest.csv")
    lines.assign(subject="other " + lines.subject).to_csv("audio/others.csv", index=False)
    others = [
        ("audio/manifest.csv", {"features.drop_silence": True}, "features.drop_silence=False"),
        ("audio/others.csv", {}, "mostly other recordings"),
        ("table.csv", {}, "rows from audio"),
    ]
    for data, changes, why in [*others, ("audio/manifest.csv", {"data.label": "condition"}, "")]:
        changes = changes | {"features.store": "store"}
        corpus = gbvvc_jax.load_corpus(data, "final", changes)
        assert (corpus.feature_settings or {}).get("drop_silence", False) == ("drop_silence" in why)
        if why:
            with pytest.raises(InputError, match=why):
                main(["features", "--config=final", data, *(f"--config.{n}={v}" for n, v in changes.items())])
    gbvvc_jax.run_experiment("audio/manifest.csv", "fast", TINY | {"features.store": "store"}, "new")
    assert len(read_store(Path("new/features")).features) == len(read_store(Path("store")).features) - 2
    lines.head(20).to_csv("audio/some.csv", index=False)
    assert (
        len(gbvvc_jax.load_corpus("audio/some.csv", "final", {"features.store": "store"}).subjects.ids) == 10
    )
    assert contents("store") == before
    assert main(["features", "--config=final", "audio/some.csv", "--config.features.store=store"]) == 0
    assert len(read_store(Path("store")).subjects.ids) == 10

    table = ["features", "table.csv", "--config.features.store=of_table"]
    assert main(table) == 0
    with pytest.raises(InputError, match="holds other features"):
        main([*table, f"--config.data.ignore={read_store(Path('of_table')).feature_names[0]}"])


def test_folders_whose_ids_are_split_say_so_and_labels_that_are_ids_are_not_published():
    paths = sorted(Path("audio").glob("*.flac"))[:4]
    for number, path in enumerate(paths):
        (folder := Path("people", "ab"[number // 2], str(number % 2))).mkdir(parents=True)
        shutil.copy(path, folder)
    ids = ["a/0", "a/1", "b/0", "b/1"]
    pd.DataFrame({"subject": ids, "condition": [*"xxyy"]}).to_csv("people.csv", index=False)
    corpus = gbvvc_jax.load_corpus(
        "people", "fast", {"data.subjects": "people.csv", "data.ids_per_class": True}
    )
    assert any(note.text.startswith("Split 2 of 2 IDs into 4 subjects") for note in corpus.notes)

    names = ["ana", "ana", "eva", "eva"]
    pd.DataFrame({"path": paths, "speaker": names, "label": names}).to_csv("named.csv", index=False)
    with pytest.raises(InputError, match="would show 2 classes: ana, eva"):
        gbvvc_jax.anonymize_corpus("named.csv", "out", changes={"anonymize.method": "mcadams"})


def test_litter_blocks_no_folder():
    for folder in ("out", "kept", "run"):
        Path(folder).mkdir()
        Path(folder, ".DS_Store").touch()
    assert main(["features", "table.csv", "--config.features.store=kept", "--workdir=run"]) == 0
    for litter in ("Thumbs.db", "._manifest.csv"):
        gbvvc_jax.anonymize_corpus("audio/manifest.csv", "out", changes={"anonymize.method": "mcadams"})
        Path("out", litter).touch()
    assert len(list(Path("out").glob("*/*.wav"))) == 24


@pytest.mark.parametrize(("folders", "is_published"), [(("ana", "eva"), False), (("ALS", "Healthy"), True)])
def test_folders_that_may_be_people_are_not_published_as_classes(folders, is_published):
    for number, path in enumerate(sorted(Path("audio").glob("*.flac"))[:4]):
        (visit := Path("people", folders[number // 2], f"visit{number}")).mkdir(parents=True)
        shutil.copy(path, visit)
    changes = {"anonymize.method": "mcadams"}
    if not is_published:
        with pytest.raises(InputError, match="would show 2 classes: ana, eva"):
            gbvvc_jax.anonymize_corpus("people", "out", changes=changes)
    gbvvc_jax.anonymize_corpus("people", "out", keep=[] if is_published else ["condition"], changes=changes)
    assert set(pd.read_csv("out/manifest.csv").condition) == set(folders)
