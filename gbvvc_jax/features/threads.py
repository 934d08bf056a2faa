"""Spreading work over the cores with threads. NumPy and the decoders release the GIL, and nothing forks."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from gbvvc_jax import runtime

MOST_THREADS = 16


def cores() -> int:
    return min(runtime.cores(), MOST_THREADS)


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its queue when it is left, as by Ctrl-C."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
