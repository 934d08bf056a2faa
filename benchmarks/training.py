"""Time a fold-epoch of released.py at the paper's size beside its peers, one after another.

    python benchmarks/training.py [--peers-python=PYTHON] [NAME ...]

The peers are no dependencies of the product: `pip install tensorflow-cpu tf-keras torch`, here or in
the environment of `--peers-python`.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import paper_size as size

CONTENDERS = {
    "gbvvc": ["gbvvc_epoch.py"],
    "keras-tuned": ["keras_epoch.py", "--tuned"],
    "keras": ["keras_epoch.py"],
    "jax-vmap": ["jax_vmap_epoch.py"],
    "torch": ["torch_epoch.py"],
    "torch-compiled": ["torch_epoch.py", "--compile"],
}


def matrix_rate() -> float:
    """GFLOP/s of a large float32 product on all cores."""
    matrix = np.ones((3072, 3072), np.float32)
    return 2 * len(matrix) ** 3 / size.best_seconds(lambda: matrix @ matrix, repeats=5) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peers-python", default=sys.executable)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"peers among {', '.join(CONTENDERS)}")
    arguments = parser.parse_args()
    rate, ours = matrix_rate(), None
    print(f"Matrix rate: {rate:.0f} GFLOP/s\n{'':16}{'seconds':>8}{'x ours':>8}{'of rate':>9}")
    for name in dict.fromkeys(["gbvvc", *(arguments.names or CONTENDERS)]):
        script, *options = CONTENDERS[name]
        python = arguments.peers_python if name.startswith(("keras", "torch")) else sys.executable
        command = [python, Path(__file__).with_name(script), *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            failure = f"{name:16}not run: {done.stderr.strip().splitlines()[-1]}"
            if name == "gbvvc":
                sys.exit(failure)
            print(failure)
            continue
        seconds = float(done.stdout.split()[-1])
        ours = ours or seconds
        print(
            f"{name:16}{seconds:8.3f}{seconds / ours:8.2f}{size.GIGAFLOP / seconds / rate:9.0%}", flush=True
        )


if __name__ == "__main__":
    main()
