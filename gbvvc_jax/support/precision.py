"""The precision of matrix products, which accelerators lower unless they are told not to."""

from typing import Any

import jax


def product_precision(device: Any, precision: str = "highest") -> Any:
    """Return a context in which matrix products on `device` have this `precision`.

    A CPU is left at its default: it always multiplies in float32, and JAX 0.12 is ten times slower there
    if a precision is asked for.
    """
    return jax.default_matmul_precision(None if device.platform == "cpu" else precision)
