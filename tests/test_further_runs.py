"""Seeds, label permutations, and the choice of lambda and epoch within each fold."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from small import SMALL, small_corpus, small_table

import gbvvc_jax
from gbvvc_jax.training.predictions import best_candidate
from gbvvc_jax.training.record import trained_run
from gbvvc_jax.training.runs import MAIN
from gbvvc_jax.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("blank_plots")

CORPUS = small_corpus(16, effect=2)
CHOOSING = {
    **SMALL,
    "split.folds": 4,
    "train.restart": True,
    "dam.epochs": 12,
    "dam.domain_passes": 0,
    "dam.weights": "0,0.9",
    "dam.patience": 2,
    "optimizer.rate": 0.03,
}


def run(workdir, **changes):
    changes = {name.replace("_", "."): value for name, value in changes.items()}
    return gbvvc_jax.run_experiment(CORPUS, "final", {**CHOOSING, **changes}, workdir)


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("extended")
    first = run(workdir)
    written = {path: path.stat().st_mtime_ns for path in workdir.glob("folds/*/*/record.npz")}
    run(workdir, stats_permutations=19)
    return workdir, first, run(workdir, stats_seeds=2), written


def test_a_finished_run_takes_more_seeds_and_permutations_and_loses_nothing(extended):
    workdir, first, last, written = extended
    assert len(written) == 10 and written == {path: path.stat().st_mtime_ns for path in written}
    assert first.figures["permutation"]["p_value"] is None and first.figures["seeds"] is None
    assert last.figures["condition"] == first.figures["condition"] and last.subjects.equals(first.subjects)
    assert run(workdir).figures == last.figures
    assert (last.figures["permutation"]["count"], last.figures["seeds"]["values"]) == (19, [0, 1])


def test_a_further_seed_gives_what_a_separate_run_does(extended):
    aucs = [
        extended[1].figures["condition"]["dam"]["auc"],
        (other := run(None, seed=1).figures)["condition"]["dam"]["auc"],
    ]
    spread = extended[2].figures["seeds"]["figures"]
    assert spread["condition.dam.auc"] == {"mean": np.mean(aucs), "sd": np.std(aucs, ddof=1), "values": aucs}
    assert spread["condition.dam.frame_accuracy"]["values"][1] == other["condition"]["dam"]["frame_accuracy"]
    assert spread["speaker.ism.accuracy"]["values"][1] == other["speaker"]["ism"]["accuracy"]


def test_shuffled_labels_are_at_chance_and_the_true_ones_beat_them(extended):
    test = extended[2].figures["permutation"]
    assert test["observed"] > 0.95 and np.mean(test["null"]) == pytest.approx(0.5, abs=0.12)
    assert test["p_value"] == (1 + sum(auc >= test["observed"] for auc in test["null"])) / 20 == 0.05


def test_each_fold_keeps_the_lambda_and_epoch_that_its_set_aside_subjects_prefer(extended):
    workdir, results, *_ = extended
    selection = results.figures["selection"]
    assert [(each["weight"], each["chosen"]) for each in selection["weights"]] == [(0, 0), (0.9, 4)]
    losses = results.curves.query("curve == 'set_aside_loss'").groupby("fold").value.apply(list)
    assert selection["epochs"] == [np.argmin(own) + 1 for own in losses[:4]]
    assert [len(own) for own in losses[:4]] == [min(epoch + 2, 12) for epoch in selection["epochs"]]
    assert min(selection["epochs"]) < 10

    kept, model = small_table(CORPUS, CHOOSING)[0], gbvvc_jax.load_model(workdir / "folds" / "001")
    rows = kept.set_aside.index[: kept.set_aside.size]
    subjects = CORPUS.subject[rows]
    own = -np.log(model.probabilities(CORPUS.features[rows])[np.arange(len(rows)), subjects % 2])
    assert np.mean([own[subjects == n].mean() for n in set(subjects)]) == pytest.approx(
        min(losses["1"]), abs=1e-5
    )


@pytest.mark.parametrize("width", [1, 2])
def test_the_held_out_subject_has_no_say_in_the_choice(width):
    features = np.where(CORPUS.subject[:, None] == 1, np.float32(-50), CORPUS.features)
    subjects = replace(CORPUS.subjects, labels=("a", "a", *CORPUS.subjects.labels[2:]))
    outcomes = []
    for corpus in (CORPUS, replace(CORPUS, features=features, subjects=subjects)):
        table = small_table(corpus, {**CHOOSING, "split.folds": 0})
        protocol = table.protocol.headline_only()
        with Trainer(table, protocol.phases, 2, width, jax.devices()[:1]) as trainer:
            finished = trainer.train(table.candidates(MAIN, 1))
        own = [trained_run(table, protocol, table[number], progress) for number, progress in finished.items()]
        record, models = own[best_candidate([each.record for each in own])]
        outcomes.append((record.epoch["dam"], record.set_aside_loss["dam"], models["dam"].weights))
    np.testing.assert_equal(*outcomes)


def test_too_few_subjects_to_set_some_aside():
    with pytest.raises(gbvvc_jax.InputError, match="at least 4"):
        gbvvc_jax.run_experiment(small_corpus(), changes={**SMALL, "dam.patience": 2})
