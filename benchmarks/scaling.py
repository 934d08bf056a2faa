"""Time and peak memory of whole runs as the rows and the folds grow tenfold, on synthetic rows.

    python benchmarks/scaling.py

Each is `gbvvc --config=released` with one epoch of every phase, from a feature store, compiling included.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gbvvc_epoch import random_corpus

from gbvvc_jax.features.store import write_store

# subjects, rows of each, folds trained
CASES = ((78, 468, 2), (78, 4680, 2), (78, 468, 20))


def main() -> None:
    for subjects, rows_each, folds in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            write_store(Path(scratch, "store"), random_corpus(subjects, rows_each))
            settings = {"split.limit": folds, "train.epochs": 1, "probe.epochs": 1, "data.path": "store"}
            flags = [f"--config.{name}={value}" for name, value in settings.items()]
            command = [sys.executable, "-m", "gbvvc_jax.main", "--config=released", *flags]
            uncached = {**os.environ, "JAX_ENABLE_COMPILATION_CACHE": "false"}
            start = time.perf_counter()
            run = subprocess.Popen(
                command, cwd=scratch, env=uncached, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(run.pid, 0)
            if status:
                sys.exit(f"failed: {' '.join(command)}")
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
            seconds = time.perf_counter() - start
            print(
                f"{subjects * rows_each:8,} rows {folds:3} folds {seconds:6.1f} s {peak:5.2f} GB", flush=True
            )


if __name__ == "__main__":
    main()
