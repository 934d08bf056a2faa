import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ortho_group
from small import SMALL, frame_of, small_corpus, small_settings

from gbvvc_jax import audit, run_experiment, sweep
from gbvvc_jax.commands import run as run_command
from gbvvc_jax.commands import sweep as sweeping
from gbvvc_jax.commands.audit import audit_sources
from gbvvc_jax.config import load_settings
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.types import Estimate
from gbvvc_jax.main import main
from gbvvc_jax.privacy import encoders
from gbvvc_jax.privacy.bottleneck import budget
from gbvvc_jax.privacy.findings import Recognition, recognition_in
from gbvvc_jax.privacy.groups import trial_sessions
from gbvvc_jax.privacy.types import AGAINST_SPEAKERS, RECORDING, ROW, BottleneckFigures
from gbvvc_jax.report.privacy import privacy_answer, privacy_blocks
from gbvvc_jax.storage.fold_models import FoldModels
from gbvvc_jax.storage.models import load_model
from gbvvc_jax.storage.records import Records
from gbvvc_jax.storage.workdir import Workdir

CORPUS = small_corpus(subjects=12, recordings=4)
FEATURES = list(CORPUS.feature_names)


def audited(*frames, **changes):
    return audit(*frames, changes={name.replace("_", "."): value for name, value in changes.items()})


def privacy_of(frame):
    return audit_sources([frame], load_settings()).privacy


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A leave-one-out run, and its audit."""
    path = tmp_path_factory.mktemp("audit")
    run_experiment(CORPUS, "final", SMALL | {"split.limit": 2, "train.epochs": 1}, path)
    assert main(["audit", f"--workdir={path}"]) == 0
    return path


def test_leave_one_out_is_audited_on_its_own_folds(run, monkeypatch):
    figures = json.loads((run / "audit.json").read_text())["privacy"]
    assert list(figures) == ["input", "icm", "ism", "dam"]
    assert all(own["speakers"] == 12 and own["within"] == "class" for own in figures.values())
    assert figures["input"]["eer"] < 0.2
    assert json.loads((run / "results.json").read_text()).get("privacy") is None
    saved = Workdir(run / "audit-2-folds").read_run().config
    assert (saved["split.folds"], saved["model.encoder"]) == (2, "12,N,8")

    monkeypatch.setattr(run_command, "_train_and_finish", None)  # the second time, nothing is trained
    assert audit(run).figures["privacy"] == figures
    assert audit(run / "audit-2-folds").figures["privacy"] == figures


def test_a_sweep_tabulates_each_runs_own_figures(tmp_path, monkeypatch):
    assert len({small_settings(changes) for changes in sweeping.POINTS.values()}) == 7
    monkeypatch.setattr(
        sweeping, "POINTS", {name: sweeping.POINTS[name] for name in ("no-adversary", "entropy")}
    )
    points = sweep(CORPUS, tmp_path, "final", SMALL | {"split.folds": 2, "train.epochs": 1})
    table = pd.read_csv(tmp_path / "sweep" / "trade_off.csv", index_col="Run")
    for name, weight in (("no-adversary", 1), ("entropy", 0.2)):
        saved = json.loads((tmp_path / name / "results.json").read_text())
        assert (
            saved == points[name] and Workdir(tmp_path / name).read_run().settings.recipe.dam.weight == weight
        )
        expected = saved["condition"]["dam"]["auc"], saved["privacy"]["dam"]["eer"]
        assert tuple(table.loc[name, ["AUC", "EER, a row"]]) == pytest.approx(expected)


def test_the_page_uses_aliases_and_the_table_has_the_key(run):
    speakers = pd.read_csv(run / "audit.speakers.csv")
    assert sorted(speakers.subject) == list(CORPUS.subjects.ids) and speakers.dam_eer.is_monotonic_increasing
    shared = [run / "audit.json", *(run / "audit").glob("*.csv")]
    page = (run / "audit.html").read_text(encoding="utf-8")
    assert all(f">{alias}<" in page for alias in speakers.alias) and ">s03<" not in page
    assert not any("s03" in path.read_text(encoding="utf-8") for path in shared)


def test_a_folds_encoder_is_tested_on_its_unseen_subjects(run, monkeypatch):
    workdir, seen, audit_folds = Workdir(run / "audit-2-folds"), [], encoders.audit_folds
    monkeypatch.setattr(encoders, "audit_folds", lambda f, *a: seen.append([*f]) or audit_folds(seen[-1], *a))
    records = Records.of_finished_run(workdir)
    figures, _ = encoders.audit_encoders(
        records.predictions(), FoldModels(records).load, "", AGAINST_SPEAKERS
    )
    held_out = pd.read_csv(workdir.subjects).fold.to_numpy()[CORPUS.subject] - 1
    for folds, place in zip(seen[1:], ("icm", "ism", ""), strict=True):
        assert len(folds) == 2
        for test, _, training in folds:
            number = held_out[np.searchsorted(CORPUS.subject, test.speaker[0])]
            expected = load_model(workdir.fold(number) / place).embeddings(
                CORPUS.features[held_out == number]
            )
            assert np.array_equal(test.values, expected) and not {*test.speaker} & {*training.speaker}
    audit = json.loads((run / "audit.json").read_text())["privacy"]
    assert all(
        figures.sets[name].trials[RECORDING].eer.value == audit[name]["eer_recording"] for name in audit
    )


def test_segments_of_one_file_stay_on_one_side():
    corpus = replace(
        small_corpus(subjects=2, recordings=4), recording_facts={"file": (0, 1, 0, 1, 2, 2, 2, 2)}
    )
    heads = np.unique(corpus.recording, return_index=True)[1]
    assert trial_sessions(corpus)[heads].tolist() == [0, 1, 0, 1, 4, 5, 6, 7]


def test_the_command_catches_a_rotation(tmp_path, capsys):
    clear = frame_of(small_corpus(subjects=24, classes=1, recordings=4))
    rotated = clear.drop(columns="condition").sample(frac=1, random_state=0)
    rotated[FEATURES] = rotated[FEATURES].to_numpy() @ ortho_group.rvs(5, random_state=0)
    clear.to_csv(tmp_path / "clear.csv")
    rotated.to_csv(tmp_path / "rotated.csv", sep=";", decimal=",", index=False)
    tables = [str(tmp_path / name) for name in ("clear.csv", "rotated.csv")]
    assert main(["audit", *tables, f"--output={tmp_path / 'out'}"]) == 0
    figures = json.loads((tmp_path / "out" / "audit.json").read_text())
    before, naive, after = (own["eer"] for own in figures["privacy"].values())
    assert after == pytest.approx(before, abs=0.005) and naive > 2 * after
    assert figures["inversion"]["attacks"]["procrustes"]["acc"] == 1
    printed = capsys.readouterr().out
    assert "Yes, easily" in printed and "whether its encoder was trained" in printed


def test_columns_in_another_order_protect_nobody():
    clear = frame_of(small_corpus(subjects=4, classes=1, recordings=2))
    figures = audited(clear, clear.iloc[:, ::-1]).figures["privacy"]
    assert figures["against_clear"] == figures["clear"] and not figures["clear"]["reason"]


def test_a_column_that_training_would_drop_is_the_leak():
    frame, random = frame_of(CORPUS), np.random.default_rng(0)
    frame[FEATURES] = random.normal(size=CORPUS.features.shape)
    frame["f0"], frame["f1"] = random.normal(size=12)[CORPUS.subject], CORPUS.subject % 2 + 0.5
    assert audited(frame).figures["privacy"]["embeddings"]["eer"] < 0.15


def test_groups_come_from_any_column_or_table(tmp_path):
    frame = frame_of(CORPUS).assign(site=np.where(CORPUS.subject < 4, "x", "y"))
    frame[["subject", "condition"]].drop_duplicates().to_csv(tmp_path / "labels.csv", index=False)
    bare = frame.drop(columns="condition")

    def figures(table, **changes):
        return audited(table, **changes).figures["privacy"]["embeddings"]

    by_class = figures(frame)
    assert figures(bare, data_subjects=tmp_path / "labels.csv") == by_class
    assert figures(frame.rename(columns={"condition": "Sex"}).iloc[::-1]) == by_class
    assert figures(frame, audit_within="none") == figures(bare) != by_class
    by_site = figures(bare.rename(columns={"site": "label"}))
    assert figures(frame, audit_within="site")["trials"] == by_site["trials"] != by_class["trials"]
    with pytest.raises(InputError, match="room"):
        figures(frame, audit_within="room")


def test_what_cannot_be_measured_is_no_assurance():
    frame = frame_of(small_corpus(subjects=12, recordings=1))
    assert privacy_answer(privacy_of(frame)).tone == "warning" and "Not measured" in str(audited(frame))
    few = frame_of(CORPUS).assign(**dict.fromkeys(FEATURES, np.random.default_rng(0).normal(size=168)))
    assert privacy_answer(privacy_of(few)).tone == "warning"


def test_linkability_overrules_a_reassuring_eer():
    figures = privacy_of(frame_of(CORPUS).assign(**dict.fromkeys(FEATURES, 0.5))).sets["embeddings"]
    assert recognition_in(figures) is Recognition.HARDLY
    linked = figures.trials | {ROW: replace(figures.rows, d_sys=Estimate(0.98, 0.97, 0.99))}
    assert recognition_in(replace(figures, trials=linked)) is Recognition.IN_PART


def test_the_laplace_budget_is_stated():
    blocks = privacy_blocks(privacy_of(frame_of(CORPUS)), BottleneckFigures("laplace", 4, budget(2, 600)))
    text = " ".join(getattr(block, "text", "") for block in blocks)
    assert "ε = 2 for one row" in text and "ε = 1,200" in text


def test_mistakes_name_the_cause(tmp_path):
    frame = frame_of(CORPUS)
    frame.to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "mine.json").write_text("{}")
    for arguments, message in (
        ([tmp_path], "no finished run"),
        ([tmp_path / "absent.csv"], "no such file"),
        ([tmp_path / "table.csv", f"--output={tmp_path / 'mine.json'}"], "would overwrite"),
    ):
        with pytest.raises(InputError, match=message):
            main(["audit", *map(str, arguments)])
    for tables, message in (
        ([frame, frame[frame.subject != "s03"]], "only one has s03"),
        ([frame, frame.drop(columns="recording")], "recording column"),
        ([frame.drop(columns=FEATURES)], "no column of numbers"),
        ([frame.drop(columns="condition").replace("s03", "S04")], "differ only in case"),
    ):
        with pytest.raises(InputError, match=message):
            audited(*tables)
