from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from gbvvc_jax.config import load_settings
from gbvvc_jax.evaluation.scores import HeldOut, Scores, SpeakerAccuracy, auc, vote
from gbvvc_jax.report.paper import condition_table, speaker_table
from gbvvc_jax.training.protocol import protocol_of


def test_the_papers_table_2():
    paper = pd.read_csv(Path(__file__).parent / "data" / "paper_per_subject.csv")
    truth, zeros, unknown = (paper.condition == "GBVV").to_numpy(int), np.zeros(78), np.full(78, np.nan)
    detectors = {
        key: Scores(np.where(paper[f"{key}_vote"], truth, 1 - truth), zeros, paper[f"{key}_acc"] / 100, zeros)
        for key in ("icm", "dam")
    }
    own_heads = {"icm": unknown, "ism": paper.ism_acc / 100, "dam": paper.usm_acc / 100}
    encoders = {key: SpeakerAccuracy(own, unknown) for key, own in own_heads.items()}
    means = HeldOut(np.arange(78), truth, np.arange(78), 1, detectors, encoders).means()
    protocol = protocol_of(load_settings("final").recipe)
    lines = f"{condition_table(protocol, means)}\n{speaker_table(protocol, means)}".splitlines()
    table = [line.split()[-5:] for line in lines if "accuracy" in line]
    assert [line[:2] for line in table] == [["58.11%", "58.78%"], ["60.26%", "64.10%"], ["91.34%", "66.72%"]]
    assert float(table[1][4][:-1]) == pytest.approx(6.37, abs=0.011)  # the paper divides rounded figures
    assert table[2][2:] == ["-24.6", "points", "-26.95%"]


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
    own = Scores.of([np.array([[0.6, 0.4], [0.7, 0.3], [0.2, 0.8]])], truth=[0], positive=1)
    assert [*own.accuracy, *own.vote, *own.score] == pytest.approx([2 / 3, 0, 0.5])
