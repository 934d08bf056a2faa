"""Our seconds per fold-epoch, through the trainer that `gbvvc run` uses, with its scoring and curves."""

import time

import numpy as np
import paper_size as size

from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.support import runtime
from gbvvc_jax.training.runs import RunTable
from gbvvc_jax.training.trainer import Trainer

EPOCHS = 8


def random_corpus(subjects: int = size.SPEAKERS, rows_each: int = 468) -> Corpus:
    """Every row is a recording, so that a fold trains on 70% of them: 25,256 at the paper's size."""
    row = np.arange(subjects * rows_each, dtype=np.int32)
    return Corpus(
        Subjects(tuple(f"{n:04}" for n in range(subjects)), tuple("ab"[n % 2] for n in range(subjects))),
        feature_names=tuple(f"x{n}" for n in range(size.FEATURES)),
        features=np.random.default_rng(0).standard_normal((len(row), size.FEATURES), np.float32),
        subject=row // rows_each,
        recording=row,
        second=0 * row,
        recording_names=tuple(map(str, row)),
    )


def fold_epoch(corpus: Corpus, precision: str = "highest") -> float:
    """The best of two waves, compiling aside. As in the peers, all rows train and there is no probe."""
    settings = load_settings(
        "released", {"train.epochs": EPOCHS, "train.balance": "none", "train.precision": precision}
    )
    runtime.start()
    table, times = RunTable(corpus, settings.recipe), []
    phases = {name: phase for name, phase in table.protocol.phases.items() if phase.head != "probe"}
    with Trainer(table, phases, len(table.folds)) as trainer:
        trainer.wait_for_compiling()
        numbers = range(min(trainer.placement.wave, len(table.folds)))
        for _ in range(2):
            start = time.perf_counter()
            trainer.train(numbers)
            times.append(time.perf_counter() - start)
    return min(times) / EPOCHS / len(numbers)


if __name__ == "__main__":
    print(fold_epoch(random_corpus()))
