"""Finishing a step before leaving on a signal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Hold back SIGINT and SIGTERM during the block, and deliver the first one after it.

    A Ctrl-C that follows an earlier signal interrupts at once.

    Yields:
        The list of signals received so far, so that the block can stop early.
    """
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
