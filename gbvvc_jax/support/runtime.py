"""Setting JAX up before its first use."""

import os
from contextlib import suppress
from pathlib import Path

import filelock
import platformdirs

from gbvvc_jax.support import files
from gbvvc_jax.support.threads import cores

CACHE_BYTES = 2**30


def start(cpu_devices: int = 0) -> None:
    """Give JAX its CPU devices and a private cache of compiled programs. The user's own JAX settings stand.

    Args:
        cpu_devices: How many CPU devices JAX gets. With 0, it gets one for each core.
    """
    import jax  # only now, since a finished run is shown without it

    chosen_already = jax.config.values["jax_num_cpu_devices"] > 0 or "device_count" in os.getenv(
        "XLA_FLAGS", ""
    )
    if cpu_devices or not chosen_already:
        with suppress(RuntimeError):  # JAX is running: its devices are fixed
            jax.config.update("jax_num_cpu_devices", cpu_devices or cores())
    if not jax.config.values["jax_compilation_cache_dir"]:
        with suppress(OSError):  # a read-only home costs only time
            cache = cache_folder("compiled")
            _drop_incomplete_entries(cache)
            jax.config.update("jax_compilation_cache_dir", str(cache))
            jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def cache_folder(name: str) -> Path:
    """Make and return a private folder with this `name` in the user's cache."""
    return files.private_folder(platformdirs.user_cache_path("gbvvc-jax") / name)


def _drop_incomplete_entries(cache: Path) -> None:
    """Delete cache entries that a kill or a full disk cut short, since JAX never repairs them.

    Only a complete entry has an `-atime` file.
    """
    with filelock.FileLock(cache / ".lockfile", timeout=10):
        for entry in cache.glob("*-cache"):
            if not entry.with_name(entry.name.removesuffix("cache") + "atime").exists():
                entry.unlink()
