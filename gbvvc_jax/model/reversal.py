"""Gradient reversal (Ganin and Lempitsky, 2015)."""

import jax
import jax.numpy as jnp
from jax import Array


@jax.custom_vjp
def reverse_gradient(x: Array, strength: Array) -> Array:
    """Return `x` unchanged, and multiply its gradient by `-strength` in the backward pass.

    `strength` is a traced scalar, so runs that differ in it share one compiled program.
    """
    return x


def _forward(x: Array, strength: Array) -> tuple[Array, Array]:
    return x, strength


def _backward(strength: Array, cotangent: Array) -> tuple[Array, Array]:
    return -strength * cotangent, jnp.zeros_like(strength)


reverse_gradient.defvjp(_forward, _backward)
