"""The encoder and its heads: stacks of dense layers and batch normalization."""

import math
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array
from numpy.typing import NDArray

from gbvvc_jax.fields.rules import NORM
from gbvvc_jax.model.bottlenecks import Bottleneck
from gbvvc_jax.model.product import product

Variables = dict[str, Any]  # Flax collections: `params`, and `batch_stats` where a stack normalizes
STARTS = {"bias": 0, "scale": 1, "mean": 0, "var": 1, "codebook": 0, "sums": 0, "counts": 0}


class Stack(nn.Module):
    """Dense layers with ReLU and normalizations, as in "128,N,64". A head adds linear logits."""

    layers: str
    logits: int = 0
    bottleneck: Bottleneck = Bottleneck()

    @nn.compact
    def __call__(self, x: Array, learning: bool = False, noise: Array | None = None) -> Array:
        """[rows, in] -> [rows, out]. A Laplace bottleneck takes `noise` [rows, out]."""
        for layer in self.layers.replace(" ", "").split(","):
            if layer == NORM:
                # The one-pass variance cancels badly on raw features, which reach thousands of hertz.
                x = nn.BatchNorm(not learning, momentum=0.99, epsilon=1e-3, use_fast_variance=False)(x)
            else:
                x = nn.relu(_dense(int(layer))(x))
        return self.bottleneck.apply(_dense(self.logits)(x), learning, noise) if self.logits else x

    @property
    def width(self) -> int:
        return self.logits or [int(layer) for layer in self.layers.split(",") if layer.strip() != NORM][-1]


def encoder_stack(layers: str, bottleneck: Bottleneck) -> Stack:
    return Stack(layers) if bottleneck.kind == "none" else Stack(layers, bottleneck.width, bottleneck)


def _dense(width: int) -> nn.Dense:
    return nn.Dense(width, dot_general=lambda inputs, kernel, *_, **__: product(inputs, kernel))


@cache
def _shapes(stack: Stack, inputs: int) -> Variables:
    x, noise = np.zeros((1, inputs), np.float32), np.zeros((1, stack.width), np.float32)
    return jax.eval_shape(lambda: dict(stack.init(jax.random.key(0), x, noise=noise)))


def initial_variables(stack: Stack, inputs: int, random: np.random.Generator) -> Variables:
    """Draw a stack's first variables on the host, where Flax's `init` would have to be compiled.

    Args:
        stack: The network.
        inputs: The width of its input.
        random: The source of its Glorot-uniform kernels. All else starts at a value in `STARTS`.
    """

    def initial(path: Any, leaf: jax.ShapeDtypeStruct) -> NDArray[np.float32]:
        if (name := path[-1].key) == "kernel":
            limit = math.sqrt(6 / sum(leaf.shape))
            return random.uniform(-limit, limit, leaf.shape).astype(np.float32)
        if name not in STARTS:
            raise NotImplementedError(f"add the first value of the variable {name!r} to STARTS")
        return np.full(leaf.shape, STARTS[name], np.float32)

    return jax.tree.map_with_path(initial, _shapes(stack, inputs))


def standardized(rows: Array, fill: Array, mean: Array, scale: Array) -> Array:
    """[rows, features], with `fill` for each missing cell. The others are [1, features]."""
    return (jnp.where(jnp.isnan(rows), fill, rows) - mean) / scale


def frozen(stack: Stack, variables: Variables, x: Array, noise: Array | None = None) -> Array:
    """The stack's output under its running statistics: each row is treated alone."""
    output: Any = stack.apply(variables, x, noise=noise)
    return output


def learning(
    stack: Stack, variables: Variables, x: Array, noise: Array | None = None
) -> tuple[Array, Variables, Array | float]:
    """Its output under the batch's statistics, the running ones moved towards them, and its own loss."""
    applied: Any = stack.apply(variables, x, learning=True, noise=noise, mutable=["batch_stats", "penalties"])
    output, moved = applied
    return output, moved, sum(jax.tree.leaves(moved.pop("penalties", {})))
