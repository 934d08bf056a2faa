"""How often the 95% intervals hold the truth, end to end, on synthetic cohorts of feature rows.

    python benchmarks/interval_coverage.py [COHORTS [CASE ...]]

Each cohort is cross-validated with configs/fast.py. The truth is what its trained fold models score on
fresh subjects of the same population, each of whom goes to one fold, as the cohort's own subjects do.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn import metrics

from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.evaluation.scores import score_subjects
from gbvvc_jax.evaluation.statistics import Sample, calibration_bins
from gbvvc_jax.support import runtime
from gbvvc_jax.training import fold
from gbvvc_jax.training.record import trained_run
from gbvvc_jax.training.runs import MAIN, RunTable
from gbvvc_jax.training.trainer import Trainer

FEATURES, ROWS, FRESH = 8, 5, 3000
DETECTORS = ("icm", "dam")


class Case(NamedTuple):
    others: int
    positives: int
    folds: int  # 0 leaves one subject out
    effect: float  # distance between the classes, in deviations between speakers


CASES = (
    *(Case(size, size, folds, effect) for effect in (0.0, 1.5) for size in (10, 20) for folds in (4, 0)),
    Case(20, 20, 4, 3.0),
    Case(30, 10, 4, 1.5),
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
    """For each figure, its interval and its true value. Also the AUC without the folds' offsets."""
    corpus = cohort(random, case)
    # Cohorts of one shape share the trainer's compiled programs.
    trainer.table = table = RunTable(corpus, trainer.table.recipe)
    trainer.data = trainer.placement.share(fold.Data(corpus.features, corpus.subject))
    detectors = tuple(role for role in table.protocol.detectors if role.key in trainer.phases)
    protocol = replace(table.protocol, phases=trainer.phases, detectors=detectors, encoders=())
    runs = [
        trained_run(table, protocol, table[n], own) for n, own in sorted(trainer.train(table.folds).items())
    ]
    predictions = table.predictions(MAIN, [[run.record] for run in runs])
    scores = score_subjects(replace(predictions, protocol=protocol)).detectors
    sample = Sample(corpus.subjects.class_numbers, 1)
    fresh_truth = random.permutation(np.resize(sample.truth, FRESH))
    fresh = np.array_split(people(random, fresh_truth, case.effect), len(runs))
    truths = {}
    for model in trainer.phases:
        each = zip(runs, fresh, strict=True)
        rows = np.concatenate([o.models[model].probabilities(own.reshape(-1, FEATURES)) for o, own in each])
        truths[model] = true_figures(fresh_truth, rows[:, 1].reshape(-1, ROWS))
    pairs = {
        name: (own, truths["dam"][name]) for name, own in vars(sample.performance(scores["dam"])).items()
    }
    for name in ("auc", "subject_accuracy") if "icm" in scores else ():
        gain = sample.paired(scores["dam"], scores["icm"])
        pairs[f"{name}, DAM minus ICM"] = getattr(gain, name), truths["dam"][name] - truths["icm"][name]
    return pairs, metrics.roc_auc_score(sample.truth, scores["dam"].score)


def main(cohorts: int = 200, *chosen: int) -> None:
    runtime.start()
    trainers, lines = {}, defaultdict(dict)
    for number in chosen or range(len(CASES)):
        case = CASES[number]
        shape = case.others + case.positives, case.folds
        if shape not in trainers:
            table = RunTable(
                cohort(np.random.default_rng(0), case),
                load_settings("fast", {"split.folds": case.folds}).recipe,
            )
            # ICM doubles the time, and only the differences need it.
            phases = {
                name: table.protocol.phases[name] for name in (DETECTORS if shape == (40, 4) else ["dam"])
            }
            trainers[shape] = Trainer(table, phases, len(table.folds))
        random = np.random.default_rng([number, 1])
        trials, plain = zip(*(trial(trainers[shape], random, case) for _ in range(cohorts)), strict=True)
        aucs = [each["auc"] for each in trials]
        column = {
            "subjects, folds": f"{case.others}+{case.positives}, {case.folds or 'all'}",
            "mean true AUC": f"{np.mean([truth for _, truth in aucs]):.3f}",
            "mean estimate": f"{np.mean([own.value for own, _ in aucs]):.3f}",
            "the same without offsets": f"{np.mean(plain):.3f}",
            "auc interval above the truth": f"{np.mean([own.low > truth for own, truth in aucs]):.1%}",
        }
        for name in trials[0]:
            held = [own.low <= truth <= own.high for own, truth in (each[name] for each in trials)]
            column[name] = f"{np.mean(held):.1%}"
        for name, cell in column.items():
            lines[name][number] = cell
        print(case, column, file=sys.stderr, flush=True)
    for name, cells in lines.items():
        print(f"{name:<32}", *(f"{cells.get(number, ''):>11}" for number in lines["mean estimate"]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
