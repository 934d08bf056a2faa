"""Anonymize a sample of a corpus at some levels, time that, and assess it.

    python benchmarks/anonymization_levels.py MANIFEST.csv WORKDIR LEVEL ... [--each=11]

The sample has so many sentences of 2.5 to 7 s from each speaker. No transcript is supplied.
"""

import argparse
import resource
import time
from pathlib import Path

import pandas as pd
import soundfile

import gbvvc_jax


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("levels", nargs="+")
    parser.add_argument("--each", type=int, default=11)
    arguments = parser.parse_args()
    lines = pd.read_csv(arguments.manifest, dtype=str).rename(columns={"speaker": "subject"})
    lines["path"] = [(arguments.manifest.parent / path).resolve() for path in lines.path]
    lines["seconds"] = [soundfile.info(path).duration for path in lines.path]
    lines = lines[lines.seconds.between(2.5, 7)].sample(frac=1, random_state=0)
    lines, sample = lines.groupby("subject").head(arguments.each), arguments.workdir / "sample.csv"
    arguments.workdir.mkdir(parents=True, exist_ok=True)
    lines[["path", "subject", "sex", "text"]].sort_values("path").to_csv(sample, index=False)
    for level in arguments.levels:
        output, start = arguments.workdir / level, time.perf_counter()
        gbvvc_jax.anonymize_corpus(sample, output, changes={"anonymize.level": level})
        share = (time.perf_counter() - start) / lines.seconds.sum()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{level}: {len(lines)} sentences at {share:.3f} of real time, {peak:.1f} GB so far", flush=True
        )
        changes = {"audit.within": "sex", "assess.condition": False, "assess.language": "en"}
        print(gbvvc_jax.assess(sample, output, arguments.workdir / "assessment", changes=changes), flush=True)


if __name__ == "__main__":
    main()
