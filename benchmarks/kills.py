"""Kill a run with SIGKILL at random moments, resume it, and compare its results with an undisturbed run's.

    python benchmarks/kills.py [--kills=20] [--seed=0]

A checkpoint follows every call, so that many kills fall into the writing of one. The data is synthetic.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

SETTINGS = {
    "cohort.subjects": 8,
    "cohort.recordings": 3,
    "cohort.seconds": 120,
    "split.folds": 3,
    "train.epochs": 2,
    "probe.epochs": 2,
    "model.encoder": "32,N,16",
    "model.speaker": "16",
    "model.condition": "16",
}
RESULTS = ("subjects.csv", "predictions.csv", "results.json")


def command(workdir: Path, checkpoint_seconds: float) -> list[str]:
    settings = {**SETTINGS, "runtime.checkpoint_seconds": checkpoint_seconds}
    flags = [f"--config.{name}={value}" for name, value in settings.items()]
    return [sys.executable, "-m", "gbvvc_jax.main", "--config=demo", f"--workdir={workdir}", *flags]


def finish(workdir: Path, checkpoint_seconds: float = 45) -> list[bytes]:
    subprocess.run(command(workdir, checkpoint_seconds), check=True, capture_output=True)
    return [(workdir / name).read_bytes() for name in RESULTS]


def stage(workdir: Path) -> str:
    marks = {
        "writing results": "subjects.csv",
        "writing a checkpoint": "checkpoints/*.partial",
        "training": "run.json",
        "extracting": "features",
    }
    return next((name for name, pattern in marks.items() if any(workdir.glob(pattern))), "making audio")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    draws, stages, identical = random.Random(arguments.seed), Counter[str](), 0
    with tempfile.TemporaryDirectory() as scratch:
        finish(Path(scratch, "compile"))
        start = time.perf_counter()
        expected = finish(Path(scratch, "undisturbed"), 0)
        seconds = time.perf_counter() - start
        for kill in range(arguments.kills):
            workdir = Path(scratch, str(kill))
            with subprocess.Popen(
                command(workdir, 0), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as run:
                time.sleep(seconds * (kill + draws.random()) / arguments.kills)  # spread over the whole run
                run.kill()
            stages[stage(workdir) if run.returncode else "finished already"] += 1
            identical += finish(workdir) == expected
    print(f"{identical} of {arguments.kills} resumed runs are byte-identical. Killed while: {dict(stages)}")
    sys.exit(identical != arguments.kills)


if __name__ == "__main__":
    main()
