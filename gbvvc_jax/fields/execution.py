"""Settings of how a run is executed. They never change a result beyond rounding."""

from dataclasses import dataclass

from gbvvc_jax.fields.rules import ADDRESS, at_least, between, setting


@dataclass(frozen=True)
class RuntimeSettings:
    """`runtime.*`: devices, processes and checkpoints."""

    cpu_devices: int = setting(0, "CPU devices; 0 is one per core", between(0, 1024))
    width: int = setting(0, "folds side by side on each device; 0 picks what suits it", at_least(0))
    coordinator: str = setting(
        "", "host:port of process 0, or auto on Slurm and Cloud TPU; empty: one process", ADDRESS
    )
    processes: int = setting(1, "processes that share the folds, with a host:port", at_least(1))
    process: int = setting(0, "this one's number among them", at_least(0))
    checkpoint_seconds: float = setting(45.0, "work between two checkpoints", at_least(0))
