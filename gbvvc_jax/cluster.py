"""Several processes through `jax.distributed`. They share a workdir, and exchange only fixed words.

Anyone who reaches the coordinator can read those, so no name, path or error message goes there.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from ml_collections import ConfigDict

from gbvvc_jax import runtime
from gbvvc_jax.errors import InputError

HEARTBEAT_SECONDS = 60
FAREWELL_SECONDS = 20
DETECTION_SECONDS = 300
POLL_SECONDS = 0.1

Word = Literal["", "train", "finished", "it was interrupted", "its input was refused", "it failed"]


class Cluster(NamedTuple):
    rank: int = 0
    size: int = 1
    client: Any = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def tell(self, topic: str, message: Word = "") -> None:
        if self.size > 1:
            self.client.key_value_set(f"gbvvc/{topic}/{self.rank}", message)

    def hear(self, topic: str, rank: int = 0) -> str:
        """Wait for a message. Polling, unlike a barrier, has no deadline and lets signals through."""
        while not (departures := self.departures()):
            if rank in (messages := self._messages(topic)):
                return messages[rank]
            time.sleep(POLL_SECONDS)
        raise ConnectionError(
            f"process {min(departures)} stopped: {departures[min(departures)]}; see its log"
        )

    def meet(self, topic: str) -> None:
        self.tell(topic)
        for rank in set(range(self.size)) - {self.rank}:
            self.hear(topic, rank)

    @contextmanager
    def leader_first(self, topic: str) -> Iterator[None]:
        """The leader runs the block, then the others, and only then does anyone go on."""
        if not self.leads:
            self.hear(topic)
        yield
        self.meet(topic)

    def leave(self, error: BaseException) -> None:
        """JAX aborts all processes when one vanishes, so wait for the others to save, and part in order."""
        if self.size == 1:
            return
        import jax

        if isinstance(error, KeyboardInterrupt):
            self.tell("left", "it was interrupted")
        else:
            self.tell("left", "its input was refused" if isinstance(error, InputError) else "it failed")
        deadline = time.monotonic() + FAREWELL_SECONDS
        while len(self.departures()) < self.size:
            if time.monotonic() > deadline:
                return
            time.sleep(POLL_SECONDS)
        jax.distributed.shutdown()

    def departures(self) -> dict[int, str]:
        return self._messages("left")

    def _messages(self, topic: str) -> dict[int, str]:
        told = self.client.key_value_dir_get(f"gbvvc/{topic}") if self.size > 1 else []
        return {int(key.rpartition("/")[2]): message for key, message in told}


def join(settings: ConfigDict) -> Cluster:
    """Join the processes that `config.runtime` names, if it names any."""
    if not settings.coordinator:
        return Cluster()
    import jax
    from jax._src.distributed import global_state  # JAX has no public door to its key-value store

    runtime.start(settings)
    jax.config.update("jax_cpu_collectives_implementation", None)  # folds share nothing: open no more ports
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    named = settings.coordinator, settings.processes, settings.process, None
    address, processes, process, devices = _detect() if settings.coordinator == "auto" else named
    jax.distributed.initialize(
        address,
        processes,
        process,
        devices,
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,  # JAX's default is every interface
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
    )
    # Starting the backend is a meeting too: hold it now, not after the leader's hours of extraction.
    return Cluster(jax.process_index(), jax.process_count(), global_state.client)


def _detect() -> tuple[str, int | None, int | None, Sequence[int] | None]:
    """The coordinator, the number of processes, this one's number, and its GPUs (None for all it sees)."""
    from jax._src.clusters import ClusterEnv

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
