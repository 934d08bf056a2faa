"""Profile one wave of folds: time per phase, compile time, peak memory, and a JAX trace with named phases.

    python launch/trace_wave.py STORE TRACE_DIR [--config=final] [--epochs=1]

Open the trace with XProf or Perfetto. On a CPU it holds every operation, so keep the epochs few.
"""

import argparse
import resource
import sys
import time
from collections import Counter
from pathlib import Path

import jax

from gbvvc_jax.config import load_settings
from gbvvc_jax.features.store import read_store
from gbvvc_jax.support import runtime
from gbvvc_jax.training.runs import RunTable
from gbvvc_jax.training.trainer import Trainer


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("store", type=Path)
    parser.add_argument("trace")
    parser.add_argument("--config", default="final")
    parser.add_argument("--epochs", type=int, default=1)
    arguments = parser.parse_args()
    settings = load_settings(
        arguments.config, {"train.epochs": arguments.epochs, "probe.epochs": arguments.epochs}
    )
    runtime.start(settings.runtime.cpu_devices)
    jax.config.update("jax_enable_compilation_cache", False)
    table, seconds = RunTable(read_store(arguments.store), settings.recipe), Counter[str]()

    start = time.perf_counter()
    with Trainer(table, table.protocol.phases, len(table.folds), settings.runtime.width) as trainer:
        trainer.wait_for_compiling()
        seconds["compiling"] = time.perf_counter() - start
        wave = next(trainer.waves(table.folds))
        while not wave.done:
            name, start = list(wave.phases)[wave.position.phase], time.perf_counter()
            wave.advance()
            seconds[name] += time.perf_counter() - start
        host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        # Tracing slows a CPU down and takes memory, so it gets a wave of its own.
        with jax.profiler.trace(arguments.trace):
            trainer.train(wave.numbers)

    print(f"{len(wave.numbers)} folds at once, {arguments.epochs} epochs of each phase and its scoring")
    print(*(f"{name:12}{value:8.2f} s" for name, value in seconds.items()), sep="\n")
    print(f"Peak memory: {host / 1e9:.2f} GB on the host")
    if device := jax.local_devices()[0].memory_stats():
        print(f"Peak memory: {device['peak_bytes_in_use'] / 1e9:.2f} GB on the device")


if __name__ == "__main__":
    main()
