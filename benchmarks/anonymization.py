"""The table of docs/anonymization.md: anonymize speech78 in each way, and assess it.

    python benchmarks/anonymization.py MANIFEST.csv TARGET WORKDIR [SYSTEM ...]

The recognizer's output is the same for every system, so it is kept in memory (3 GB).
"""

import sys
import time
from pathlib import Path

import xxhash

import gbvvc_jax
from gbvvc_jax.anonymize import decoder

COMMON = {"data.label": "sex", "split.folds": 6, "assess.transcribed": 200, "anonymize.seed": "table"}
SYSTEMS = {
    "default": {},
    "mcadams": {"anonymize.method": "mcadams"},
    **{f"scatter-{size}": {"anonymize.scatter": size} for size in (3, 0)},
    **{f"bottleneck-{kind}": {"anonymize.bottleneck": kind} for kind in ("none", "vq", "laplace")},
    **{f"f0-{kind}": {"anonymize.f0": kind} for kind in ("quantize", "gaussian", "laplace")},
}


def main(manifest: str, target: str, workdir: str, *systems: str) -> None:
    content_of, known = decoder.content_of, {}

    def remembered(recognizer, samples):
        if (name := xxhash.xxh3_128_hexdigest(samples.tobytes())) not in known:
            known[name] = content_of(recognizer, samples)
        return known[name]

    decoder.content_of = remembered
    for name in systems or SYSTEMS:
        output, changes, start = Path(workdir, name), COMMON | SYSTEMS[name], time.perf_counter()
        gbvvc_jax.anonymize_corpus(manifest, output, target, changes=changes)
        converted = time.perf_counter()
        print(gbvvc_jax.assess(manifest, output, Path(workdir, "assessment"), (), "fast", changes))
        print(
            f"{name}: {converted - start:.0f} s, assessed in {time.perf_counter() - converted:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
