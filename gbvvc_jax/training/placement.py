"""Applying a function of one run to many runs at once, across CPU cores or accelerators.

This is the only training code that knows about devices.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from gbvvc_jax.support.precision import product_precision
from gbvvc_jax.training.traced import traced

SHARED, PER_RUN = PartitionSpec(), PartitionSpec("runs")
MEMORY_SHARE = 0.6  # of an accelerator's memory, that runs may fill
UNSTATED_MEMORY = 8e9  # bytes, assumed for an accelerator that reports no limit

CPU_COMPILER_OPTIONS: dict[str, bool | str] = {
    "xla_cpu_multi_thread_eigen": False,  # each core has its own run
    "xla_cpu_copy_insertion_use_region_analysis": True,  # updates weights in place
    # Only products go to the kernel library: small sums are faster inline.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}


@dataclass(frozen=True)
class Placement:
    """How runs are laid out on devices.

    A wave is the runs that train at once. It is sharded over `devices`, each of which vmaps `width` runs.
    """

    devices: Sequence[Any]
    width: int

    @classmethod
    def choose(
        cls, runs: int, bytes_per_run: int, width: int = 0, devices: Sequence[Any] = ()
    ) -> "Placement":
        """Choose how many runs each device trains at once.

        A CPU core takes one run at a time, which stays in its cache. An accelerator takes all that fit.

        Args:
            runs: The number of runs to train.
            bytes_per_run: The memory that one run needs.
            width: The number of runs on each device, or 0 to choose it.
            devices: The devices to use. By default, all local ones.

        Returns:
            A placement with no more devices, and no more width, than the runs need.
        """
        devices = list(devices or jax.local_devices())[:runs]
        share = -(-runs // len(devices))
        if not width and devices[0].platform == "cpu":
            width = 1
        if not width:
            memory = (devices[0].memory_stats() or {}).get("bytes_limit", UNSTATED_MEMORY)
            fitting = max(int(MEMORY_SHARE * memory / bytes_per_run), 1)
            waves = -(-share // fitting)
            width = -(-share // waves)
        return cls(devices, min(width, share))

    @property
    def wave(self) -> int:
        """The number of runs that train at once."""
        return len(self.devices) * self.width

    def share(self, tree: Any) -> Any:
        """Return `tree` with a copy of its arrays on every device."""
        return jax.device_put(tree, NamedSharding(self._mesh, SHARED))

    def spread(self, trees: Sequence[Any]) -> Any:
        """Stack `trees`, one per run, and shard them over the devices. Copies of the last fill a wave."""
        padded = [*trees, *[trees[-1]] * (self.wave - len(trees))]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *padded)
        return jax.device_put(stacked, NamedSharding(self._mesh, PER_RUN))

    def compile(
        self,
        function: Callable[..., Any],
        arguments: Sequence[tuple[PartitionSpec, Any]],
        precision: str = "highest",
        name: str | None = None,
    ) -> Callable[..., Any]:
        """Turn a function of one run into a compiled function of a whole wave.

        Args:
            function: Takes the arguments of one run. It returns arrays, in lists and dictionaries only.
            arguments: An example of each, after `SHARED` if it comes from `share`, or `PER_RUN` if from
                `spread`.
            precision: That of matrix products on an accelerator.
            name: Tells `function` from all others, so that later processes need not trace it again.

        Returns:
            A function with the same arguments, whose results have a leading axis of runs.
        """
        (kinds, examples), device = zip(*arguments, strict=True), self.devices[0]

        @product_precision(device, precision)
        def on_device(*arguments: Any) -> Any:
            def one_run(own: list[Any]) -> Any:
                return function(
                    *(whole if part is None else part for part, whole in zip(own, arguments, strict=True))
                )

            own = [
                argument if kind == PER_RUN else None for argument, kind in zip(arguments, kinds, strict=True)
            ]
            if self.width > 1:
                return jax.vmap(one_run)(own)
            # Even a vmap over one run would turn each product into a slower, batched one.
            return jax.tree.map(lambda x: x[None], one_run(jax.tree.map(lambda x: x[0], own)))

        sharded = jax.shard_map(
            on_device, mesh=self._mesh, in_specs=kinds, out_specs=PER_RUN, check_vma=False
        )
        leaves, tree = jax.tree.flatten(examples)
        flat = jax.jit(lambda *own: sharded(*jax.tree.unflatten(tree, own)))
        layout = kinds, tree, precision, self.width, len(self.devices), device.platform
        program = traced(flat, leaves, name and f"{name} {layout}", device)
        options = _cpu_options(device) if device.platform == "cpu" else None
        results = NamedSharding(self._mesh, PER_RUN)
        compiled = (
            jax.jit(program.call, out_shardings=results, compiler_options=options).lower(*leaves).compile()
        )
        return lambda *given: compiled(*jax.tree.leaves(given))

    @property
    def _mesh(self) -> Mesh:
        return Mesh(np.array(self.devices), ("runs",))


@cache
def _cpu_options(device: Any) -> dict[str, Any]:
    """Return the compiler options that this XLA knows. They are experimental, and affect only speed."""
    trivial, known = jax.jit(lambda x: x).lower(jax.device_put(np.float32(0), device)), {}
    for name, value in CPU_COMPILER_OPTIONS.items():
        with suppress(jax.errors.JaxRuntimeError):
            trivial.compile({name: value})
            known[name] = value
    return known
