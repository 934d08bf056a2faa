"""Time and memory of the privacy metrics and the audit, on synthetic scores and embeddings.

python benchmarks/privacy.py [RECORDINGS [ROWS_EACH [WIDTH]]]
"""

import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gbvvc_jax.privacy.metrics import score_metrics

RECORDINGS_EACH = 20


def command(*arguments: object) -> str:
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", "gbvvc_jax.main", *map(str, arguments)], check=True, capture_output=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)  # its peak is that of all commands so far
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return (
        f"{time.perf_counter() - start:.1f} s ({used:.1f} s of CPU), at most {after.ru_maxrss / 1e6:.2f} GB"
    )


def main(recordings: int = 10_000, rows_each: int = 4, width: int = 128) -> None:
    random = np.random.default_rng(0)
    mated = random.random(10**6) < 0.1
    scores = random.normal(size=len(mated)) + 2 * mated
    wall, used = (
        timeit.timeit(lambda: score_metrics(scores, mated), number=3, timer=clock) / 3
        for clock in (time.perf_counter, time.process_time)
    )
    print(f"All metrics of a million scores: {wall:.2f} s ({used:.2f} s of CPU)")

    recording = np.arange(recordings * rows_each) // rows_each
    speaker = recording // RECORDINGS_EACH
    values = random.standard_normal((width, len(speaker)), np.float32)
    values += random.standard_normal((width, speaker[-1] + 1), np.float32)[:, speaker] / 4
    keys = {"subject": speaker, "condition": speaker % 2, "recording": recording}
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch) / "table.csv"
        pyarrow.csv.write_csv(pa.table({"score": scores, "mated": mated}), table)
        print(f"gbvvc score on them, with intervals: {command('score', table)}")
        pyarrow.csv.write_csv(pa.table(keys | {f"z{n}": column for n, column in enumerate(values)}), table)
        print(
            f"gbvvc audit on {recordings:,} recordings of {speaker[-1] + 1:,} speakers, {len(speaker):,} "
            f"rows of {width}: {command('audit', table, f'--output={scratch}')}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
