"""Joining other processes through `jax.distributed`."""

import os
from collections.abc import Sequence

import jax
from jax._src.clusters import ClusterEnv
from jax._src.distributed import global_state  # JAX has no public API for its key-value store

from gbvvc_jax.errors import InputError
from gbvvc_jax.support.cluster import Cluster

HEARTBEAT_SECONDS = 60
DETECTION_SECONDS = 300


def join(coordinator: str, process_count: int, own_number: int) -> Cluster:
    """Join the other processes of a run.

    Args:
        coordinator: `host:port` of process 0, or `auto` to ask Slurm or the TPU slice for all three values.
        process_count: How many processes there are.
        own_number: This one's number, counted from 0.

    Returns:
        The cluster, as this process sees it.
    """
    jax.config.update("jax_cpu_collectives_implementation", None)  # folds share nothing: open no more ports
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    named = coordinator, process_count, own_number, None
    address, processes, process, devices = _detect() if coordinator == "auto" else named
    jax.distributed.initialize(
        address,
        processes,
        process,
        devices,
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,  # JAX's default is every interface
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
    )
    # Starting the backend waits for all processes, so do it now, before the leader's hours of extraction.
    return Cluster(jax.process_index(), jax.process_count(), global_state.client, jax.distributed.shutdown)


def _detect() -> tuple[str, int | None, int | None, Sequence[int] | None]:
    """Find the coordinator, the number of processes, this one's number, and its GPUs (None for all)."""
    address, processes, process, devices = ClusterEnv.auto_detect_unset_distributed_params(
        None, None, None, None, None, DETECTION_SECONDS
    )
    if not address:
        raise InputError("runtime.coordinator=auto found no Slurm job or TPU slice: give HOST:PORT")
    # JAX gives a node's nth process its nth GPU. That is wrong where a process has the node to itself,
    # and where the scheduler shows it only a GPU of its own.
    has_the_node = os.getenv("SLURM_STEP_NUM_NODES") == str(processes)
    sees_one = "," not in os.getenv("CUDA_VISIBLE_DEVICES", ",")
    return address, processes, process, None if has_the_node or sees_one else devices
