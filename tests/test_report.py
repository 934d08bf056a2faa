import base64
import json
import re
import shutil
import stat
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from made_up import cohort, made_up_evaluation, made_up_run, made_up_settings
from scipy import stats
from small import flags, small_corpus

from gbvvc_jax import evaluation
from gbvvc_jax import write_report as report
from gbvvc_jax.errors import InputError
from gbvvc_jax.evaluation.severity import severity_figures
from gbvvc_jax.evaluation.types import Severity
from gbvvc_jax.features.store import write_store
from gbvvc_jax.features.stored_notes import stored_notes
from gbvvc_jax.main import main
from gbvvc_jax.report.aliases import aliases
from gbvvc_jax.report.blocks import Number, Section, Table
from gbvvc_jax.report.page import write_page
from gbvvc_jax.report.sections.severity import severity_table
from gbvvc_jax.training.protocol import protocol_of

CLASSES = ("<script>alert(1)</script>", "=1+1", "_$x$ a_b% 中")
NOTES = {
    "Subjects are from 'ID', classes from 'y' of secret.csv.": "Subjects are from 'ID', classes from 'y'.",
    "Dropped 1 recording, silent: secret.wav (secret03).": "Dropped 1 recording, silent.",
    "Dropped 2 last partial seconds, 0.9 s in all.": "Dropped 2 last partial seconds, 0.9 s in all.",
    "Left out, as only secret.csv has them: secret99.": "Left out subjects that only the second table has.",
    "Left out, with no second of speech: secret98.": "Left out, with no second of speech.",
    "Skipped, as not audio: secret.txt.": "Skipped, as not audio.",
    "secret.csv: skipped what is above line 3.": "In a table, skipped what is above line 3.",
    "Not a feature (text): name, ward.": "Not a feature (text): name, ward.",
    "Something new about secret07.": "A note (withheld).",
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def shared_files(folder):
    paths = [folder / "report.html", *(folder / "report").iterdir()]
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Three classes with hostile names, and a secret in every place that can hold one."""
    number = np.arange(36)
    corpus = cohort(
        36,
        3,
        ids=tuple(f"=secret{n:02}" for n in number),
        labels=tuple(CLASSES[n % 3] for n in number),
        covariates={
            "name": tuple(f"secret person {n}" for n in number),
            "<b>ward</b>": tuple("secret ward" if n < 4 else "$a$" if n < 20 else "<i>" for n in number),
            "folder": tuple(f"/secret/{n // 18}" for n in number),
            "age": tuple("" if n == 5 else f"{20 + n}.777" for n in number),
            "$\\score_$": tuple(f"{n * 7 % 36}.777" for n in number),
        },
    )
    changes = {"data.path": "secret.csv", "data.subject_pattern": "(secret..)", "data.severity": "$\\score_$"}
    path = tmp_path_factory.mktemp("secret")
    made_up_run(
        path, replace(corpus, notes=stored_notes(list(NOTES), None)), changes | {"data.positive": CLASSES[2]}
    )
    report(path)
    return path


def test_users_text_stays_text(awkward):
    page, written = Page(awkward / "report.html"), shared_files(awkward)
    assert all(name in page.text for name in (*CLASSES, "<b>ward</b>", "$\\score_$"))
    assert not page.tags & {"script", "i"} and all(link.startswith(("#", "data:")) for link in page.links)
    pictures = [
        base64.b64decode(link.partition(",")[2]).decode() for link in page.links if "svg" in link[:20]
    ]
    assert sorted(pictures) == sorted(text for name, text in written.items() if name.endswith(".svg"))
    assert " _$x$ a_b%" in ElementTree.fromstring(written["subject_scores_dam.svg"]).itertext()
    assert "'=1+1" in written["subjects.csv"] and ",=1+1" not in written["subjects.csv"]
    assert r"\_\$x\$ a\_b\% 中" in written["subjects.tex"]


def test_nothing_points_to_a_person_or_a_file(awkward):
    for name, text in shared_files(awkward).items():
        assert "secret" not in text, name
    assert not re.search(r"\d\d\.777", Page(awkward / "report.html").text)
    assert [note.public for note in stored_notes(list(NOTES), None)] == list(NOTES.values())
    key, shown = pd.read_csv(awkward / "aliases.csv"), pd.read_csv(awkward / "report" / "subjects.csv")
    assert stat.S_IMODE((awkward / "aliases.csv").stat().st_mode) == 0o600
    assert shown.Subject.tolist() == sorted(key.alias)
    own = pd.read_csv(awkward / "subjects.csv").set_index("subject").loc[key.subject]
    np.testing.assert_allclose(shown["DAM score"], own.dam_score)


def test_the_page_shows_who_is_misclassified_and_what_its_verdicts_rest_on(tmp_path):
    corpus = cohort(32, labels=tuple("0111" * 8), covariates={"age": tuple(map(str, range(20, 52)))})
    made_up_run(tmp_path, corpus, skill=1)
    figures, text = report(tmp_path), Page(tmp_path / "report.html").text
    assert "32 subjects: 8 in class “0”, 24 in class “1”" in text
    assert all(name in text for name in ("aliases.csv", "report/baselines.csv", "Adversarial detector (DAM)"))
    lines = pd.read_csv(tmp_path / "subjects.csv").merge(pd.read_csv(tmp_path / "aliases.csv"))
    wrong = pd.read_csv(tmp_path / "report" / "misclassified.csv")
    assert len(wrong) > 2 and set(wrong.Subject) == set(lines.alias[lines.dam_vote == 0])
    lead = figures["baselines"]["confounds"]["dam_gain"]["balanced_accuracy"]
    shown = "{:+.1f} points ({:+.1f} to {:+.1f})".format(*(100 * x for x in lead.values()))
    assert shown in text
    for name, style in (("auc", "{:.3f} ({:.3f} to {:.3f})"), ("gain", "{:+.3f} ({:+.3f} to {:+.3f})")):
        assert text.count(style.format(*figures["adjusted"][name].values())) == 2  # in an answer and a table


def test_aliases_follow_neither_the_ids_nor_their_order():
    corpus = cohort(200)
    names, others = aliases(corpus), aliases(replace(corpus, features=corpus.features + 1))
    assert len(set(names)) == 200 and np.mean(np.array(names) == others) < 0.05
    assert abs(stats.spearmanr([int(name[-3:]) for name in names], range(200)).statistic) < 0.2


def test_a_later_report_hides_ids_again_and_keeps_other_files(awkward, tmp_path):
    folder = shutil.copytree(awkward, tmp_path / "run")
    (folder / "report" / "mine.txt").write_text("mine")
    main(["report", str(folder), "--config.report.aliases=false"])
    assert all(
        text in Page(folder / "report.html").text for text in ("=secret07", "secret.wav", "Do not pass")
    )
    main(["report", f"--workdir={folder}"])
    assert shared_files(folder) == shared_files(awkward) | {"mine.txt": "mine"}


def test_a_report_that_fails_keeps_the_earlier_one(awkward, tmp_path, monkeypatch):
    folder = shutil.copytree(awkward, tmp_path / "run")
    run = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(run | {"from_a_later_release": 1}))
    monkeypatch.setitem(sys.modules, "gbvvc_jax.report.markup", None)
    with pytest.raises(ModuleNotFoundError):
        report(folder)
    assert shared_files(folder) == shared_files(awkward) and (folder / "report.html").exists()


@pytest.mark.parametrize(
    ("subjects", "changes", "failed", "words"),
    [
        (4, {"split.folds": 0}, (), "Not detected"),
        (
            8,
            {"split.folds": 0, "split.limit": 1},
            (),
            "that takes scored subjects with and without the condition",
        ),
        (8, {}, (1, 2, 3, 4), "4 of the folds diverged"),
    ],
)
def test_runs_with_little_to_show(tmp_path, subjects, changes, failed, words):
    corpus = cohort(subjects, covariates={"score": tuple(map(str, range(subjects)))})
    made_up_run(tmp_path, corpus, changes | {"data.severity": "score"}, failed=failed)
    report(tmp_path)
    text = Page(tmp_path / "report.html").text
    assert words in text and not re.search(r"\b(nan|None|inf)\b", text)
    if subjects == 4:  # a mean of two would give their severities away
        assert pd.read_csv(tmp_path / "report" / "severity.csv").filter(like="Mean").isna().all(axis=None)


def test_a_trained_run_has_every_part(tmp_path):
    write_store(tmp_path / "store", small_corpus())
    folder, further = tmp_path / "run", {"stats.seeds": 2, "stats.permutations": 2}
    assert main([str(tmp_path / "store"), f"--workdir={folder}", *flags(further)]) == 0
    plots = {
        "scores_roc",
        "scores_calibration",
        "confusion_rows",
        "permutation",
        "subject_scores_icm",
        "curves_usm",
    }
    plots |= {f"embeddings_by_{what}_{key}" for what in ("speaker", "class") for key in ("icm", "ism", "dam")}
    tables = {"paper", "detectors", "confusion", "seeds", "baselines", "subjects", "excluded", "config"}
    written = shared_files(folder)
    assert {f"{name}.svg" for name in plots} | {f"{name}.tex" for name in tables} <= written.keys()
    assert "Logistic regression" in written["scores_roc.svg"]
    assert "Speaker 1" in written["embeddings_by_speaker_dam.svg"]
    assert "Class" not in written["embeddings_by_speaker_dam.svg"]
    results = json.loads((folder / "results.json").read_text())
    detectors = pd.read_csv(folder / "report" / "detectors.csv", index_col=0)
    assert detectors["Adversarial detector (DAM)"]["AUC"] == pytest.approx(results["condition"]["dam"]["auc"])
    assert report(folder) == results and shared_files(folder) == written


def test_only_baselines_need_scikit_learn(monkeypatch):
    whole = made_up_evaluation(cohort(8))
    monkeypatch.delattr(evaluation, "baselines")
    monkeypatch.setitem(sys.modules, "gbvvc_jax.evaluation.baselines", None)
    roc = {key: whole.roc[key] for key in ("icm", "dam")}
    assert whole.baselines and made_up_evaluation(cohort(8)) == replace(whole, baselines=None, roc=roc)


def test_refusals(tmp_path):
    with pytest.raises(InputError, match="holds no run"):
        main(["report", str(tmp_path / "absent")])
    workdir = made_up_run(tmp_path, cohort(8))
    with pytest.raises(InputError, match=r"cannot change data\.positive"):
        main(["report", str(tmp_path), "--config.data.positive=a"])
    with pytest.raises(InputError, match="takes one run"):
        main(["report", str(tmp_path), str(tmp_path)])
    before = report(tmp_path)
    workdir.subjects.write_text(workdir.subjects.read_text().replace("s03", "3"))  # as a spreadsheet might
    assert report(tmp_path) == before
    (workdir.fold(1) / "record.npz").unlink()
    with pytest.raises(InputError, match=r"record\.npz is missing"):
        report(tmp_path)
    workdir.results.write_text('{"format_version": 1}')
    with pytest.raises(InputError, match="not as the run wrote it"):
        report(tmp_path)
    workdir.results.unlink()
    with pytest.raises(InputError, match="not finished"):
        report(tmp_path)


def test_a_page_removes_only_its_own_files(tmp_path):
    def page(name, table):
        write_page(
            tmp_path / name, "", [Section("", [Table(table, "", ["x"], [[Number(0.5, ".0%", 0.25, 1)]])])]
        )

    page("a.html", "old")
    page("a.html", "new")
    assert sorted(path.name for path in tmp_path.glob("a/*.csv")) == ["new.csv"]
    assert (tmp_path / "a" / "new.csv").read_text() == "x,x low,x high\n0.5,0.25,1\n"
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "new.csv").write_text("mine")
    with pytest.raises(InputError, match="holds something else"):
        page("b.html", "new")


@pytest.mark.parametrize(("wrong", "shown"), [(4, [True, True]), (5, [False, True]), (2, [False, True])])
def test_means_give_away_no_subjects_severity(wrong, shown):
    def figures(wrong):
        return severity_figures(np.arange(12.0), np.arange(12) >= wrong, np.ones(12))

    detectors = {"icm": figures(wrong), "dam": figures(4)}
    severity = Severity(column="x", subjects=12, disagreements=abs(wrong - 4), detectors=detectors)
    table = severity_table(protocol_of(made_up_settings().recipe), severity, 3)
    assert [row[2].value is not None for row in table.rows] == shown
