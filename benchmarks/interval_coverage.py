"""How often the 95% intervals hold the truth, end to end, on synthetic cohorts of feature rows.

    python benchmarks/interval_coverage.py [COHORTS]

Each cohort is cross-validated with configs/fast.py. The truth is what its trained fold models score on
fresh subjects of the same population, each of whom goes to one fold, as the cohort's own subjects do.
"""

import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from sklearn import metrics

from gbvvc_jax import runtime
from gbvvc_jax.config import load_config
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.evaluation.statistics import Sample, Scores, calibration_bins
from gbvvc_jax.training import fold
from gbvvc_jax.training.outcome import conclude
from gbvvc_jax.training.phases import protocol
from gbvvc_jax.training.runs import RunTable
from gbvvc_jax.training.trainer import Trainer

FEATURES, ROWS, FRESH = 8, 5, 3000
DETECTORS = ("icm", "dam")


class Case(NamedTuple):
    others: int
    positives: int
    folds: int  # 0 leaves one subject out
    effect: float  # distance between the classes, in deviations between speakers
    share: float = 1.0  # of the cohorts


CASES = (
    *(Case(20, 20, 4, effect) for effect in (0.0, 1.5, 3.0)),
    Case(30, 10, 4, 1.5),
    *(Case(10, 10, 0, effect, 0.3) for effect in (0.0, 1.5)),
)


def people(random, truth, effect):  # [subjects, rows, features]
    voices = random.normal(size=(len(truth), 1, FEATURES)) + effect * truth[:, None, None] / FEATURES**0.5
    return (voices + 0.7 * random.normal(size=(len(truth), ROWS, FEATURES))).astype(np.float32)


def cohort(random, case):
    truth = random.permutation([0] * case.others + [1] * case.positives)
    rows = np.arange(len(truth) * ROWS, dtype=np.int32)
    subjects = Subjects(tuple(f"s{n:03}" for n in range(len(truth))), tuple(map(str, truth)))
    features = people(random, truth, case.effect).reshape(-1, FEATURES)
    names = tuple(f"f{n}" for n in range(FEATURES))
    return Corpus(subjects, names, features, rows // ROWS, rows, 0 * rows, tuple(map(str, rows)))


def true_figures(truth, probabilities):  # [subjects], [subjects, rows] of the positive class
    score, vote = probabilities.mean(1), (probabilities > 0.5).mean(1) > 0.5
    return {
        "auc": metrics.roc_auc_score(truth, score),
        "subject_accuracy": np.mean(vote == truth),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, vote),
        "sensitivity": vote[truth == 1].mean(),
        "specificity": 1 - vote[truth == 0].mean(),
        "f1": metrics.f1_score(truth, vote),
        "frame_accuracy": np.mean((probabilities > 0.5) == truth[:, None]),
        "brier": np.mean((score - truth) ** 2),
        "calibration_error": np.abs(np.bincount(calibration_bins(score), truth - score)).sum() / len(truth),
    }


def trial(trainer, random, case):
    """For each figure, its interval and its true value."""
    corpus = cohort(random, case)
    # Cohorts of one shape share the trainer's compiled programs.
    trainer.table = table = RunTable(corpus, trainer.table.config)
    trainer.data = trainer.placement.share(fold.Data(corpus.features, corpus.subject))
    outcomes = [conclude(table, table[n], own) for n, own in sorted(trainer.train(table.folds).items())]
    order = np.argsort(np.concatenate([outcome.record["rows"] for outcome in outcomes]))
    sample = Sample(corpus.subjects.class_numbers, 1)
    fresh_truth = random.permutation(np.resize(sample.truth, FRESH))
    fresh = np.array_split(people(random, fresh_truth, case.effect), len(outcomes))
    scores, truths = {}, {}
    for model in DETECTORS:
        rows = np.concatenate([outcome.record[f"{model}.probabilities"] for outcome in outcomes])[order]
        scores[model] = Scores.of(rows.reshape(-1, ROWS, 2), sample.truth, 1)
        each = zip(outcomes, fresh, strict=True)
        rows = np.concatenate([o.models[model].probabilities(own.reshape(-1, FEATURES)) for o, own in each])
        truths[model] = true_figures(fresh_truth, rows[:, 1].reshape(-1, ROWS))
    pairs = {name: (own, truths["dam"][name]) for name, own in sample.figures(scores["dam"]).items()}
    gain = sample.paired(scores["dam"], scores["icm"])
    for name in ("auc", "subject_accuracy"):
        pairs[f"{name}, DAM minus ICM"] = gain[name], truths["dam"][name] - truths["icm"][name]
    return pairs


def main(cohorts: int = 70) -> None:
    runtime.start(load_config().runtime)
    trainers, columns = {}, defaultdict(list)
    for number, case in enumerate(CASES):
        random, shape = np.random.default_rng(number), (case.others + case.positives, case.folds)
        if shape not in trainers:
            table = RunTable(cohort(random, case), load_config("fast", {"split.folds": case.folds}))
            phases = {name: protocol(table.config)[name] for name in DETECTORS}
            trainers[shape] = Trainer(table, phases, len(table.folds))
        trials = [trial(trainers[shape], random, case) for _ in range(round(cohorts * case.share))]
        columns["subjects, folds"].append(f"{case.others}+{case.positives}, {case.folds or 'all'}")
        columns["cohorts"].append(len(trials))
        columns["mean true AUC"].append(f"{np.mean([each['auc'][1] for each in trials]):.2f}")
        columns["mean estimate"].append(f"{np.mean([each['auc'][0]['value'] for each in trials]):.2f}")
        for name in trials[0]:
            held = [own["low"] <= truth <= own["high"] for own, truth in (each[name] for each in trials)]
            columns[name].append(f"{np.mean(held):.0%}")
        too_high = [own["low"] > truth for own, truth in (each["auc"] for each in trials)]
        columns["auc interval above the truth"].append(f"{np.mean(too_high):.0%}")
        print(f"{case}: done", file=sys.stderr)
    for name, cells in columns.items():
        print(f"{name:<32}", *(f"{cell:>11}" for cell in cells))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
