"""Setting JAX up before its first use, and leaving politely on a signal."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
from ml_collections import ConfigDict

from gbvvc_jax import files

CACHE_BYTES = 2**30


def cores() -> int:
    """Those that this process may use, which on a cluster are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def start(runtime: ConfigDict) -> None:
    """One CPU device per core, and a private cache of compiled programs. The user's JAX settings stand."""
    import jax
    import platformdirs

    chosen_already = jax.config.values["jax_num_cpu_devices"] > 0 or "device_count" in os.getenv(
        "XLA_FLAGS", ""
    )
    if runtime.cpu_devices or not chosen_already:
        with suppress(RuntimeError):  # JAX is running: its devices are fixed
            jax.config.update("jax_num_cpu_devices", runtime.cpu_devices or cores())
    if not jax.config.values["jax_compilation_cache_dir"]:
        with suppress(OSError):  # a read-only home costs only time
            cache = files.private_folder(platformdirs.user_cache_path("gbvvc-jax") / "compiled")
            _drop_torn_entries(cache)
            jax.config.update("jax_compilation_cache_dir", str(cache))
            jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _drop_torn_entries(cache: Path) -> None:
    """JAX never repairs an entry that a kill or a full disk cut short. Only whole ones have an `-atime`."""
    with filelock.FileLock(cache / ".lockfile", timeout=10):
        for entry in cache.glob("*-cache"):
            if not entry.with_name(entry.name.removesuffix("cache") + "atime").exists():
                entry.unlink()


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
