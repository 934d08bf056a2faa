"""Finishing a step before leaving on a signal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect SIGINT and SIGTERM in a list, and deliver the first on leaving. A second one does not wait."""
    received: list[int] = []

    def defer(number: int, _: object) -> None:
        received.append(number)
        # SIGTERM may come twice, from a scheduler and from a launcher.
        if len(received) > 1 and number == signal.SIGINT:
            raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, defer) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
        raise KeyboardInterrupt  # the signal was ignored, but the work is unfinished
