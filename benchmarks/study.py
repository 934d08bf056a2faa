"""One line of the `study` table in docs/results.md: three seeds on one corpus, beside eGeMAPS with an SVM.

    python benchmarks/study.py DATA POSITIVE WORKDIR [FIELD=VALUE ...]

Extraction is timed if WORKDIR has no store yet. egemaps_svm.py runs on a manifest with a `condition` column,
and needs the extra `opensmile`.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

SEEDS = (0, 1, 2)


def timed(*command: object) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - start, done.stdout


def main(data: str, positive: str, workdir: str, *changes: str) -> None:
    store = Path(workdir, "store")
    flags = [f"--config.{change}" for change in (f"data.positive={positive}", *changes)]
    training = [
        flags[0],
        *(flag for flag in flags if flag.startswith(("--config.train.", "--config.data.adjust"))),
    ]
    columns = Path(data).read_text(encoding="utf-8").partition("\n")[0].split(",")
    if {"path", "condition"} <= {*columns}:
        seconds, printed = timed(Path(__file__).with_name("egemaps_svm.py"), data, positive)
        print(f"eGeMAPS, SVM: AUC {json.loads(printed)['auc']:.3f} in {seconds:.0f} s")
    if not store.exists():
        seconds, _ = timed(
            "-m", "gbvvc_jax.main", "features", data, f"--config.features.store={store}", *flags
        )
        print(f"Extraction: {seconds:.0f} s")
    figures = []
    for seed in SEEDS:
        run = Path(
            workdir, "-".join([f"seed-{seed}", *(flag.removeprefix("--config.") for flag in training[1:])])
        )
        seconds, _ = timed(
            "-m", "gbvvc_jax.main", store, f"--workdir={run}", f"--config.seed={seed}", *training
        )
        results = json.loads((run / "results.json").read_text())
        own = {f"AUC of {key.upper()}": each["auc"] for key, each in results["condition"].items()}
        own["Adjusted AUC"] = ((results["adjusted"] or {}).get("auc") or {}).get("value")
        own["AUC of logistic regression"] = results["baselines"]["logistic"]["auc"]["value"]
        own |= {f"Strong probe, {key}": each["strong_accuracy"] for key, each in results["speaker"].items()}
        figures.append(own | {"Seconds from store to report": seconds})
    for name in figures[0]:
        values = np.array([own[name] for own in figures], float)
        print(f"{name}: {values.mean():.3f} {values.round(3).tolist()}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
