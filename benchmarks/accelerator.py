"""Check the default backend against the CPU, then time it. No audio library is needed.

    python benchmarks/accelerator.py [STORE] [--precision=highest]

Without a feature store it uses synthetic rows of the paper's size.
"""

import argparse
import sys
from pathlib import Path

import jax
import numpy as np
from gbvvc_epoch import fold_epoch, random_corpus

from gbvvc_jax.config import load_settings
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.features.store import read_store
from gbvvc_jax.support import runtime
from gbvvc_jax.training.runs import RunTable
from gbvvc_jax.training.trainer import Trainer

# Training is chaotic: over a whole epoch, one last bit of the input moves a probability by 0.4.
STEPS, TOLERANCE = 50, 1e-4


def disagreement(corpus: Corpus, precision: str) -> float:
    """The largest gap in held-out probabilities after a few steps: vmapped here, alone on the CPU."""
    results = []
    for devices, width in ((jax.local_devices()[:1], 2), (jax.local_devices(backend="cpu")[:1], 1)):
        brief = {"train.epochs": 1, "train.most_steps": STEPS}
        table = RunTable(corpus, load_settings("final", {**brief, "train.precision": precision}).recipe)
        with Trainer(table, table.protocol.headline_only().phases, 2, width, devices) as trainer:
            records = [each.record for each in trainer.train([0, 1]).values()]
        results.append([record[f"{model}.probabilities"] for record in records for model in ("icm", "dam")])
    return float(np.abs(np.subtract(*results)).max())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("store", nargs="?", type=Path)
    parser.add_argument("--precision", default="highest", help="train.precision")
    arguments = parser.parse_args()
    runtime.start()
    corpus = read_store(arguments.store) if arguments.store else random_corpus()
    print(f"{jax.local_device_count()} x {jax.local_devices()[0].device_kind}, {len(corpus.features):,} rows")
    gap = disagreement(corpus, arguments.precision)
    print(f"Largest difference from the CPU in a probability: {gap:.1e} (allowed: {TOLERANCE})", flush=True)
    print(f"Seconds per fold-epoch of released.py: {fold_epoch(corpus, arguments.precision):.4f}")
    sys.exit(0 if gap <= TOLERANCE else 1)


if __name__ == "__main__":
    main()
