import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from small import SMALL, flags, frame_of, gbvvc, small_corpus

import gbvvc_jax
from gbvvc_jax import InputError
from gbvvc_jax.main import main
from gbvvc_jax.storage.workdir import Workdir


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """With IDs that spreadsheets and pandas like to spoil."""
    path = tmp_path_factory.mktemp("data") / "table.csv"
    frame = frame_of(small_corpus()).replace({"s00": "007", "s01": "=1+1", "s02": "NA", "b": "Parkinson's"})
    frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def finished(table, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("runs") / "first"
    done = gbvvc(table, f"--workdir={workdir}", *flags({"runtime.cpu_devices": 4}))
    assert done.returncode == 0, done.stderr
    assert "Subject accuracy" in done.stdout and "Positive class: Parkinson's" in done.stderr
    return workdir


def test_the_files_agree_with_each_other(finished):
    subjects = pd.read_csv(finished / "subjects.csv", dtype={"subject": str}, keep_default_na=False)
    rows = pd.read_csv(finished / "predictions.csv", dtype={"subject": str}, keep_default_na=False)
    results = json.loads((finished / "results.json").read_text())
    assert list(subjects.subject) == ["007", "'=1+1", "NA", "s03", "s04", "s05"]
    assert (results["subjects"], results["rows"], len(rows)) == (6, 57, 57)
    assert not results["synthetic"] and not results["partial"]
    is_positive = subjects.set_index("subject").condition == "Parkinson's"
    for model in ("icm", "dam"):
        score = rows[f"{model}_p_Parkinson's"]
        right = (score > 0.5) == rows.subject.map(is_positive)
        np.testing.assert_allclose(
            subjects[f"{model}_score"], score.groupby(rows.subject, sort=False).mean(), 1e-6
        )
        np.testing.assert_allclose(subjects[f"{model}_acc"], right.groupby(rows.subject, sort=False).mean())
        assert results["condition"][model] == pytest.approx(
            {
                "frame_accuracy": subjects[f"{model}_acc"].mean(),
                "subject_accuracy": subjects[f"{model}_vote"].mean(),
                "auc": roc_auc_score(is_positive, subjects[f"{model}_score"] - subjects[f"{model}_offset"]),
            }
        )
    assert results["speaker"]["usm"]["accuracy"] == pytest.approx(subjects.usm_acc.mean())
    assert results["speaker"]["ism"]["strong_accuracy"] > 0.5  # guessing names 0.2
    curves = pd.read_csv(finished / "curves.csv")
    assert curves.value.notna().all() and set(curves.fold) == {*"123456", "final"}
    assert "jax" in json.loads((finished / "run.json").read_text())["versions"]


def test_everything_is_private(finished):
    assert not [path for path in [finished, *finished.rglob("*")] if path.stat().st_mode & 0o077]


def test_a_finished_run_is_shown_again_without_jax(finished, table, tmp_path):
    before, moved = contents(finished), shutil.copy(table, tmp_path)
    program = (
        "import sys; from gbvvc_jax.main import main; main(sys.argv[1:]); assert 'jax' not in sys.modules"
    )
    shown = subprocess.check_output([sys.executable, "-c", program, moved, f"--workdir={finished}", *flags()])
    assert b"Subject accuracy" in shown
    assert contents(finished) == before


def test_another_run_is_refused_with_the_difference(finished, table, tmp_path):
    before, frame = contents(finished), pd.read_csv(table, dtype=str, keep_default_na=False)
    with pytest.raises(InputError, match=r"dam\.weight was 0\.2, not 0\.3"):
        main([str(table), f"--workdir={finished}", *flags({"dam.weight": 0.3})])
    others = {
        "subjects removed: s05": frame[frame.subject != "s05"],
        "rows changed: s05": frame[:-1],
        "labels changed: s05": frame.assign(condition=frame.condition.mask(frame.subject == "s05", "a")),
    }
    for difference, other in others.items():
        other.to_csv(tmp_path / "other.csv", index=False)
        for command in ("run", "features"):
            with pytest.raises(InputError, match=difference):
                main([command, str(tmp_path / "other.csv"), f"--workdir={finished}", *flags()])
    assert contents(finished) == before


def test_a_users_own_files_are_never_overwritten(table, tmp_path):
    (tmp_path / "subjects.csv").write_text("mine")
    with pytest.raises(InputError, match=r"subjects\.csv"):
        main([str(table), f"--workdir={tmp_path}"])
    with pytest.raises(InputError, match="overwrite the input"):
        main(["features", str(table), f"--output={table}", f"--workdir={tmp_path / 'run'}"])
    assert contents(tmp_path) == {tmp_path / "subjects.csv": b"mine"}


def test_a_second_process_is_refused(table, tmp_path):
    with Workdir(tmp_path).claimed():
        done = gbvvc(table, f"--workdir={tmp_path}")
    assert done.returncode == 2 and "another process" in done.stderr


def test_more_folds_than_subjects(table, tmp_path):
    with pytest.raises(InputError, match=r"split\.folds"):
        main([str(table), f"--workdir={tmp_path}", "--config.split.folds=7"])
    assert not (tmp_path / "run.json").exists()


def test_a_fold_s_model_reproduces_its_held_out_probabilities(finished, table, tmp_path):
    assert (
        main(
            ["predict", f"--model={finished / 'folds' / '004'}", f"--output={tmp_path / 'p.csv'}", str(table)]
        )
        == 0
    )
    rows = pd.read_csv(tmp_path / "p.rows.csv").query("subject == 's03'")
    held_out = pd.read_csv(finished / "predictions.csv").query("fold == 4")
    np.testing.assert_allclose(rows["p_Parkinson's"], held_out["dam_p_Parkinson's"], atol=1e-6)
    ours, theirs = (pd.read_csv(path).iloc[3] for path in (tmp_path / "p.csv", finished / "subjects.csv"))
    assert ours.score == pytest.approx(theirs.dam_score, abs=1e-6)
    assert (ours.predicted == theirs.condition) == theirs.dam_vote


def test_the_model_names_nobody_and_travels(finished, table, tmp_path):
    folder = shutil.copytree(finished / "model", tmp_path / "elsewhere")
    model = gbvvc_jax.load_model(folder)
    assert {name.partition(".")[0] for name in model.weights} == {
        "encoder",
        "condition",
        "mean",
        "scale",
        "fill",
    }
    text = (folder / "model.json").read_text() + (folder / "README.md").read_text()
    assert "Subject accuracy" in text and "s03" not in text and str(table.parent) not in text

    frame = frame_of(small_corpus(seed=1)).drop(columns="condition")
    everyone, _ = gbvvc_jax.predict(model, frame)
    alone, _ = gbvvc_jax.predict(model, frame[frame.subject == "s04"].iloc[::-1, ::-1])
    assert alone.iloc[0].tolist() == everyone.iloc[4].tolist()
    with pytest.raises(InputError, match="f3"):
        gbvvc_jax.predict(model, frame.drop(columns="f3"))

    frame.to_csv(tmp_path / "new.csv", index=False)
    assert (
        main(["embed", f"--model={folder}", f"--output={tmp_path / 'z.csv'}", str(tmp_path / "new.csv")]) == 0
    )
    written = pd.read_csv(tmp_path / "z.csv")
    assert list(written) == ["subject", "recording", "second", *(f"z{n}" for n in range(8))]
    np.testing.assert_array_equal(
        written.iloc[:, 3:].to_numpy("f"), gbvvc_jax.embed(model, frame).iloc[:, 3:]
    )


def test_a_damaged_or_newer_model_is_refused(finished, tmp_path):
    folder = shutil.copytree(finished / "model", tmp_path / "model")
    (folder / "weights.npz").write_bytes((folder / "weights.npz").read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        gbvvc_jax.load_model(folder)
    (folder / "model.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="upgrade"):
        gbvvc_jax.load_model(folder)


def test_python_gives_what_the_command_line_does(finished, table, optimized):
    frame = pd.read_csv(table, dtype={"subject": str}, keep_default_na=False).sample(frac=1, random_state=0)
    corpus = gbvvc_jax.corpus_from_arrays(frame.iloc[:, 4:], frame.condition, frame.subject, frame.recording)
    assert corpus.features.shape == (57, 5) and len(corpus.recording_names) == 18
    results = gbvvc_jax.run_experiment(frame, "final", SMALL)
    assert results.figures == json.loads((finished / "results.json").read_text())
    assert list(results.subjects.subject[:3]) == ["007", "=1+1", "NA"]
    np.testing.assert_equal(results.model.weights, gbvvc_jax.load_model(finished).weights)


def test_in_a_notebook():
    frame = frame_of(small_corpus())
    frame = frame.assign(subject=frame.subject.str[1:].astype(int) * 5, condition=frame.condition == "b")
    frame["recording"] = frame.recording.str[1:].astype(float)
    corpus = gbvvc_jax.load_corpus(frame)
    results = gbvvc_jax.run_experiment(corpus, "final", SMALL)
    assert len(frame.merge(results.subjects)) == len(frame.merge(results.predictions)) == 57
    for table in (
        *gbvvc_jax.predict(results.model, frame.set_index("subject")),
        gbvvc_jax.embed(results.model, frame),
    ):
        assert len(frame.merge(table)) == 57
    assert results.predictions.dam_p_true.dtype == np.float64
    assert repr(corpus).startswith(
        "<Corpus of 6 subjects (3 in 'false', 3 in 'true'), 18 recordings, 57 rows"
    )
    assert f"{results.evaluation.headline.auc.value:.3f}" in repr(results)
    assert max(len(repr(value)) for value in (results, corpus, results.model)) < 700
    assert {*gbvvc_jax.__all__} < {*dir(gbvvc_jax)} and "importlib" not in dir(gbvvc_jax)
    assert all(getattr(gbvvc_jax, name).__doc__ for name in gbvvc_jax.__all__)


def test_a_fold_that_diverges_is_failed_and_not_scored(tmp_path):
    corpus = small_corpus()
    features = corpus.features.copy()
    features[corpus.subject == 0] = 3e38  # overflows in the one fold whose scaler has not seen it
    results = gbvvc_jax.run_experiment(replace(corpus, features=features), "final", SMALL)
    assert results.figures["failed_folds"] == [1] and results.figures["partial"]
    assert list(results.subjects.status) == ["failed"] + ["ok"] * 5
    assert results.subjects.drop(columns=["fold", "status"]).iloc[0, 2:].isna().all() and "s00" not in set(
        results.predictions.subject
    )
    assert results.figures["condition"]["dam"]["frame_accuracy"] == pytest.approx(
        results.subjects.dam_acc[1:].mean()
    )
    assert "FAILED" in str(results)


def test_a_run_that_diverges_everywhere_has_no_figures(table, tmp_path, capsys):
    assert main([str(table), f"--workdir={tmp_path}", *flags({"optimizer.rate": 1e9, "split.limit": 4})]) == 1
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["failed_folds"] == [1, 2, 3, 4] and not (tmp_path / "model").exists()
    assert set(results["condition"]["dam"].values()) == {None}
    assert "FAILED" in capsys.readouterr().out


def test_three_classes_and_one_recording_each():
    changes = {**SMALL, "split.folds": 3, "split.limit": 2, "train.epochs": 30}
    results = gbvvc_jax.run_experiment(small_corpus(12, classes=3, recordings=1, effect=4), "final", changes)
    assert results.figures["partial"] and results.model is None and len(results.subjects) == 8
    assert results.figures["speaker"]["usm"] == {"accuracy": None, "strong_accuracy": None}
    assert results.figures["condition"]["icm"]["subject_accuracy"] >= 7 / 8
    np.testing.assert_allclose(results.predictions.filter(like="dam_p_").sum(axis=1), 1, 1e-6)


def test_a_store_refuses_flags_that_it_was_not_made_with(table, tmp_path):
    assert main(["features", str(table), "--config.data.ignore=f0", f"--workdir={tmp_path}"]) == 0
    store = tmp_path / "features"
    for same in ({}, {"data.ignore": ["f0"], "data.positive": "a"}):
        assert gbvvc_jax.load_corpus(store, changes=same).feature_names == ("f1", "f2", "f3", "f4")
    for name, value in {"data.ignore": "f1", "data.label": "sex", "features.drop_silence": True}.items():
        with pytest.raises(InputError, match=name):
            gbvvc_jax.load_corpus(store, changes={name: value})


def test_no_command_writes_into_another_run(finished, table, tmp_path):
    before = contents(finished)
    with pytest.raises(InputError, match="give that as data"):
        main([f"--workdir={finished}", *flags()])
    with pytest.raises(InputError, match="belongs to a run"):
        main(["features", f"--config.features.store={finished / 'features'}", f"--workdir={tmp_path}"])
    with pytest.raises(InputError, match="a result of the run"):
        main(["predict", f"--model={finished}", f"--output={finished / 'subjects.csv'}", str(table)])
    assert contents(finished) == before


def test_a_corpus_built_by_hand_must_be_sorted():
    corpus = small_corpus()
    with pytest.raises(InputError, match="sorted"):
        gbvvc_jax.run_experiment(replace(corpus, subject=corpus.subject[::-1]))
