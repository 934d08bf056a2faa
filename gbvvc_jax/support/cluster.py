"""The processes of one run. They share a workdir, and exchange only fixed messages.

Anyone who can reach the coordinator can read the messages, so they hold no name, path or error text.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, NamedTuple

from gbvvc_jax.errors import InputError

FAREWELL_SECONDS = 20
POLL_SECONDS = 0.1


class Message(StrEnum):
    """All that one process can tell the others."""

    READY = ""
    TRAIN = "train"
    FINISHED = "finished"
    INTERRUPTED = "it was interrupted"
    REFUSED = "its input was refused"
    FAILED = "it failed"


class Cluster(NamedTuple):
    """This process among the others. The default is a process on its own."""

    rank: int = 0
    size: int = 1
    client: Any = None  # JAX's key-value store
    shut_down: Callable[[], None] = lambda: None

    @property
    def leads(self) -> bool:
        """Whether this is the process that reads the data and writes the results."""
        return self.rank == 0

    def send(self, topic: str, message: Message = Message.READY) -> None:
        """Publish this process's `message` on a `topic`. Each process may send only one per topic."""
        if self.size > 1:
            self.client.key_value_set(f"gbvvc/{topic}/{self.rank}", message.value)

    def receive(self, topic: str, rank: int = 0) -> Message:
        """Wait for the message of process `rank` on a `topic`, and return it.

        It polls, so that there is no deadline and signals get through. If any process has stopped, it
        raises `ConnectionError`.
        """
        while not (departures := self.departures()):
            if rank in (messages := self._messages(topic)):
                return messages[rank]
            time.sleep(POLL_SECONDS)
        raise ConnectionError(
            f"process {min(departures)} stopped: {departures[min(departures)]}; see its log"
        )

    def meet(self, topic: str) -> None:
        """Wait until every process has reached the point called `topic`."""
        self.send(topic)
        for rank in set(range(self.size)) - {self.rank}:
            self.receive(topic, rank)

    @contextmanager
    def leader_first(self, topic: str) -> Iterator[None]:
        """Run the block in the leader, then in the others, and wait for all at the point called `topic`."""
        if not self.leads:
            self.receive(topic)
        yield
        self.meet(topic)

    def leave(self, error: BaseException) -> None:
        """Tell the others that `error` stops this process, wait for them to save, and shut down together.

        JAX aborts all processes when one disappears without warning.
        """
        if self.size == 1:
            return
        if isinstance(error, KeyboardInterrupt):
            self.send("left", Message.INTERRUPTED)
        else:
            self.send("left", Message.REFUSED if isinstance(error, InputError) else Message.FAILED)
        deadline = time.monotonic() + FAREWELL_SECONDS
        while len(self.departures()) < self.size:
            if time.monotonic() > deadline:
                return
            time.sleep(POLL_SECONDS)
        self.shut_down()

    def departures(self) -> dict[int, Message]:
        """Return why each process that has left did so, by its rank."""
        return self._messages("left")

    def _messages(self, topic: str) -> dict[int, Message]:
        sent = self.client.key_value_dir_get(f"gbvvc/{topic}") if self.size > 1 else []
        return {int(key.rpartition("/")[2]): Message(message) for key, message in sent}
