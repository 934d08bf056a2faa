import pandas as pd
import pytest
from made_up import cohort, made_up_run
from scipy import stats
from sklearn.metrics import roc_auc_score

from gbvvc_jax import compare
from gbvvc_jax.errors import InputError
from gbvvc_jax.main import main


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return made_up_run(tmp_path_factory.mktemp("first"), cohort(), skill=1).path


@pytest.mark.parametrize(
    ("changes", "notes"),
    [
        ({}, []),
        ({"data.positive": "a", "seed": 1}, ["it has other folds"]),
        (
            {"split.limit": 2},
            ["paired on the 20 subjects that both scored", "PARTIAL: 20 subjects are scored"],
        ),
    ],
)
def test_runs_are_paired_by_subject(first, tmp_path, changes, notes):
    made_up_run(tmp_path, cohort(), changes, seed=1)
    reference, other = compare(first, tmp_path)
    both = pd.merge(
        *(pd.read_csv(run / "subjects.csv") for run in (first, tmp_path)), on=["subject", "condition"]
    )
    before = roc_auc_score(both.condition == "b", both.dam_score_x)
    after = roc_auc_score(both.condition == changes.get("data.positive", "b"), both.dam_score_y)
    won, lost = (both.dam_vote_y > both.dam_vote_x).sum(), (both.dam_vote_y < both.dam_vote_x).sum()
    gain = other["gain"]
    assert reference["gain"] is None and other["notes"] == notes
    assert gain["auc"]["value"] == pytest.approx(after - before)
    assert (gain["subjects"], gain["won"], gain["lost"]) == (len(both), won, lost)
    assert gain["mcnemar_p"] == pytest.approx(min(2 * stats.binom.cdf(min(won, lost), won + lost, 0.5), 1))


@pytest.mark.parametrize(
    ("corpus", "failed", "reason"),
    [
        (cohort(38), (), "it has other subjects (2 are in only one of the two)"),
        (cohort(labels=tuple("ba" + "ab" * 19)), (), "2 of its subjects have other labels"),
        (cohort(), (1, 2, 3, 4), "no subject is scored in both"),
    ],
)
def test_other_runs_are_shown_but_not_paired(first, tmp_path, capsys, corpus, failed, reason):
    made_up_run(tmp_path, corpus, failed=failed)
    assert compare(first, tmp_path)[1]["gain"] is None
    main(["compare", str(first), str(tmp_path)])
    assert f"not paired, since {reason}" in capsys.readouterr().out


def test_outputs(first, tmp_path):
    other = tmp_path / "<b>"
    made_up_run(other, cohort(), {"dam.weight": 0.7, "data.path": "/secret/data.csv"})
    for name in ("both.csv", "both.html"):
        main(["compare", str(first), str(other), f"--output={tmp_path / name}"])
    gain, table = compare(first, other)[1]["gain"]["auc"], pd.read_csv(tmp_path / "both.csv")
    assert table["AUC change low"][1] == pytest.approx(gain["low"])
    page = (tmp_path / "both.html").read_text(encoding="utf-8")
    assert "dam.weight=0.7" in page and "&lt;b&gt;" in page
    assert "secret" not in page and str(tmp_path) not in page
    for output in (
        other / "subjects.csv",
        other / "report.html",
        tmp_path / "<b>.html",
        tmp_path / "both.txt",
    ):
        with pytest.raises(InputError, match=r"overwrite|holds something else|give --output"):
            main(["compare", str(first), str(other), f"--output={output}"])
    with pytest.raises(InputError, match="two finished runs"):
        compare(first)


@pytest.mark.parametrize("classes", [2, 3])
def test_figures_are_those_of_the_runs_own_report(tmp_path, classes):
    made_up_run(tmp_path, cohort(42, classes), skill=0.5)
    run = compare(tmp_path, tmp_path)[0]
    assert run["dam"] == run["results"]["statistics"]["dam"] and run["dam"]["specificity"]["value"] < 0.95
