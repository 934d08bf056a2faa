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
from gbvvc_jax.model.product import product

Variables = dict[str, Any]  # Flax collections: `params`, and `batch_stats` where a stack normalizes


class Stack(nn.Module):
    """Dense layers with ReLU and normalizations, as in "128,N,64". A head adds linear logits."""

    layers: str
    logits: int = 0

    @nn.compact
    def __call__(self, x: Array, learning: bool = False) -> Array:  # [rows, in] -> [rows, out]
        for layer in self.layers.replace(" ", "").split(","):
            if layer == NORM:
                # The one-pass variance cancels badly on raw features, which reach thousands of hertz.
                x = nn.BatchNorm(not learning, momentum=0.99, epsilon=1e-3, use_fast_variance=False)(x)
            else:
                x = nn.relu(_dense(int(layer))(x))
        return _dense(self.logits)(x) if self.logits else x


def _dense(width: int) -> nn.Dense:
    return nn.Dense(width, dot_general=lambda inputs, kernel, *_, **__: product(inputs, kernel))


def output_width(layers: str) -> int:
    return [int(layer) for layer in layers.split(",") if layer.strip() != NORM][-1]


@cache
def _shapes(stack: Stack, inputs: int) -> Variables:
    return jax.eval_shape(lambda: dict(stack.init(jax.random.key(0), jnp.zeros((1, inputs)))))


def initial_variables(stack: Stack, inputs: int, random: np.random.Generator) -> Variables:
    """Glorot-uniform kernels, zero biases, and normalizations that start as the identity."""

    def initial(path: Any, leaf: jax.ShapeDtypeStruct) -> NDArray[np.float32]:
        if path[-1].key == "kernel":
            limit = math.sqrt(6 / sum(leaf.shape))
            return random.uniform(-limit, limit, leaf.shape).astype(np.float32)
        return np.full(leaf.shape, path[-1].key in ("scale", "var"), np.float32)

    return jax.tree.map_with_path(initial, _shapes(stack, inputs))


def frozen(stack: Stack, variables: Variables, x: Array) -> Array:
    """The stack's output under its running statistics: each row is treated alone."""
    output: Any = stack.apply(variables, x)
    return output


def learning(stack: Stack, variables: Variables, x: Array) -> tuple[Array, Variables]:
    """The stack's output under the batch's statistics, and the running statistics moved towards them."""
    output: Any = stack.apply(variables, x, learning=True, mutable=["batch_stats"])
    return output
