from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from gbvvc_jax.evaluation.accuracy import auc, subject_figures, summarize, vote
from gbvvc_jax.report.summary import summary


def test_the_papers_table_2():
    paper = pd.read_csv(Path(__file__).parent / "data" / "paper_per_subject.csv")
    columns = {name: paper[name] / (100 if name.endswith("acc") else 1) for name in paper.columns[3:]}
    figures = summarize(columns, paper.condition == "GBVV")
    about = {
        "synthetic": False,
        "partial": False,
        "rows_are_recordings": False,
        "validation_shares_files": False,
        "failed_folds": [],
        "model": "none",
    }
    lines = summary({**figures, **about, "subjects": 78, "scored_subjects": 78, "rows": 36_528, "folds": 78})
    table = [line.split()[2:] for line in lines.splitlines() if "accuracy" in line]
    assert [line[:2] for line in table] == [["58.11%", "58.78%"], ["60.26%", "64.10%"], ["91.34%", "66.72%"]]
    assert float(table[1][2][:-1]) == pytest.approx(6.37, abs=0.011)  # the paper divides rounded figures
    assert table[2][2] == "-26.95%"


@pytest.mark.parametrize("seed", range(10))
def test_auc_with_ties(seed):
    random = np.random.default_rng(seed)
    scores, truth = random.integers(5, size=30) / 4, np.arange(30) < random.integers(1, 30)
    assert auc(scores, truth) == pytest.approx(roc_auc_score(truth, scores))


def test_auc_needs_both_classes():
    assert auc([0.1, 0.9], [True, True]) is None


def test_the_majority_decides_and_the_mean_breaks_a_tie():
    assert vote(np.array([[0.51, 0.49], [0.51, 0.49], [0.0, 1.0]])) == 0
    assert vote(np.array([[0.51, 0.49], [0.0, 1.0]])) == 1
    assert (
        vote(np.array([[0.51, 0.0, 0.49], [0.0, 0.6, 0.4]])) == 1
    )  # the highest mean, class 2's, has no vote
    figures = subject_figures(np.array([[0.6, 0.4], [0.7, 0.3], [0.2, 0.8]]), truth=0, positive=1)
    assert figures == pytest.approx({"acc": 2 / 3, "vote": 1, "score": 0.5})
