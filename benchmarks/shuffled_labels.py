"""Whole runs on real features whose labels are shuffled among the subjects: nothing should be found.

    python benchmarks/shuffled_labels.py STORE [SHUFFLES]

Each shuffle is a run of configs/fast.py with four folds and a permutation test of its own. The speaker
phases, on which the detector does not depend there, are cut short.
"""

import sys
from dataclasses import replace

import numpy as np

import gbvvc_jax

CHANGES = {"split.folds": 4, "stats.permutations": 19, "ism.epochs": 1, "usm.epochs": 1, "probe.epochs": 1}


def main(store: str, shuffles: str = "20") -> None:
    corpus, random = gbvvc_jax.load_corpus(store), np.random.default_rng(2027)
    aucs, p_values = [], []
    for _ in range(int(shuffles)):
        subjects = replace(corpus.subjects, labels=tuple(random.permutation(corpus.subjects.labels).tolist()))
        figures = gbvvc_jax.run_experiment(replace(corpus, subjects=subjects), "fast", CHANGES).figures
        aucs.append(figures["condition"]["dam"]["auc"])
        p_values.append(figures["permutation"]["p_value"])
        print(f"AUC {aucs[-1]:.3f}, p = {p_values[-1]:.2f}", flush=True)
    print(f"Mean AUC {np.mean(aucs):.3f} (SD {np.std(aucs, ddof=1):.3f})")
    for level in (0.05, 0.1, 0.25, 0.5):
        print(f"p <= {level}: {sum(p <= level for p in p_values)}, where chance gives {level * len(aucs):g}")


if __name__ == "__main__":
    main(*sys.argv[1:])
