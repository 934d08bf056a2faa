"""A dense layer's matrix product, with a backward pass laid out for small batches on a CPU."""

import jax
from jax import Array, lax


@jax.custom_vjp
def product(inputs: Array, kernel: Array) -> Array:
    """Multiply `inputs` [batch, in] by `kernel` [in, out], giving [batch, out]."""
    return inputs @ kernel


def _forward(inputs: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    return inputs @ kernel, (inputs, kernel)


def _plain_gradients(inputs: Array, kernel: Array, cotangent: Array) -> tuple[Array, Array]:
    return cotangent @ kernel.T, inputs.T @ cotangent


def _cpu_gradients(inputs: Array, kernel: Array, cotangent: Array) -> tuple[Array, Array]:
    # XLA would repack the whole kernel to transpose it; the batch is far smaller.
    # The barriers keep it from folding these transposes back into the products.
    keep = lax.optimization_barrier
    return keep(kernel @ keep(cotangent.T)).T, keep(inputs.T) @ cotangent


def _backward(saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    return lax.platform_dependent(*saved, cotangent, cpu=_cpu_gradients, default=_plain_gradients)


product.defvjp(_forward, _backward)
