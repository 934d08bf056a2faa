"""Keeping traced programs on disk. JAX caches what it compiles, but tracing them again takes seconds."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import flax
import jax
import optax
from jax import export

from gbvvc_jax.support import files, runtime

MOST_KEPT = 1000  # programs, of about 50 kB each
DIGEST_BYTES = hashlib.sha256().digest_size


def traced(function: Any, arguments: Sequence[Any], name: str | None, device: Any) -> export.Exported:
    """Trace a jitted `function`, or load what an earlier process traced.

    Args:
        function: Takes and returns arrays, in lists and dictionaries only.
        arguments: Examples of its arguments, on their devices.
        name: Tells it from any other function that this source can make. With None, nothing is kept.
        device: One of those on which it will run.
    """
    with jax.default_device(device):
        trace = export.export(function, platforms=[export.default_export_platform()])
    if name is None or not jax.config.values["jax_enable_compilation_cache"]:
        return trace(*arguments)
    shapes = jax.tree.map(lambda x: (x.shape, x.dtype), arguments)
    libraries = [each.__version__ for each in (jax, flax, optax)], jax.config.values
    key = hashlib.sha256(ascii([name, shapes, libraries, _source_digest()]).encode()).hexdigest()
    with suppress(OSError):
        stored = (runtime.cache_folder("traced") / key).read_bytes()
        digest, program = stored[:DIGEST_BYTES], bytearray(stored[DIGEST_BYTES:])
        if hashlib.sha256(program).digest() == digest:
            return export.deserialize(program)
    program = trace(*arguments).serialize()
    with suppress(OSError):  # a read-only home costs only time
        folder = runtime.cache_folder("traced")
        with files.replacing(folder / key, "wb") as file:
            file.write(hashlib.sha256(program).digest() + program)
        for old in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime)[:-MOST_KEPT]:
            old.unlink()
    return export.deserialize(program)


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
