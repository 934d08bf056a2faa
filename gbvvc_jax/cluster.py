"""Several processes through `jax.distributed`. They share a workdir, and exchange only short messages."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from gbvvc_jax import runtime

HEARTBEAT_SECONDS = 60
FAREWELL_SECONDS = 20
POLL_SECONDS = 0.1


class Cluster(NamedTuple):
    rank: int = 0
    size: int = 1
    client: Any = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def tell(self, topic: str, message: str = "") -> None:
        if self.size > 1:
            self.client.key_value_set(f"gbvvc/{topic}/{self.rank}", message)

    def hear(self, topic: str, rank: int = 0) -> str:
        """Wait for a message. Polling, unlike a barrier, has no deadline and lets signals through."""
        while not (departures := self.departures()):
            if rank in (messages := self._messages(topic)):
                return messages[rank]
            time.sleep(POLL_SECONDS)
        raise ConnectionError(f"process {min(departures)} stopped: {departures[min(departures)]}")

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

    def leave(self, reason: str) -> None:
        """JAX aborts all processes when one vanishes, so wait for the others to save, and part in order."""
        if self.size == 1:
            return
        import jax

        self.tell("left", reason)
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
    named = {
        "coordinator_address": settings.coordinator,
        "coordinator_bind_address": settings.coordinator,
        "num_processes": settings.processes,
        "process_id": settings.process,
        "cluster_detection_method": "deactivate",
    }
    detected = settings.coordinator == "auto"
    jax.distributed.initialize(**({} if detected else named), heartbeat_timeout_seconds=HEARTBEAT_SECONDS)
    # Starting the backend is a meeting too: hold it now, not after the leader's hours of extraction.
    return Cluster(jax.process_index(), jax.process_count(), global_state.client)
