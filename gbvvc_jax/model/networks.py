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
    """A network of dense layers with ReLU and batch normalizations: the encoder, or one of its heads."""

    layers: str  # widths, and N for a normalization, as in "128,N,64"
    logits: int = 0  # the width of a last, linear layer, or 0 for none
    bottleneck: Bottleneck = Bottleneck()  # follows that layer
    passed: int = 0  # this many leading inputs go around `layers`, and join their output unchanged

    @nn.compact
    def __call__(self, x: Array, learning: bool = False, noise: Array | None = None) -> Array:
        """Apply the network.

        Args:
            x: The input, [rows, inputs].
            learning: Whether to normalize by this batch's statistics, and update the running ones.
            noise: Standard Laplace draws [rows, width], for a Laplace bottleneck.

        Returns:
            The output, [rows, width].
        """
        passed, x = x[:, : self.passed], x[:, self.passed :]
        for layer in self.layers.replace(" ", "").split(","):
            if layer == NORM:
                # The one-pass variance cancels badly on raw features, which reach thousands of hertz.
                x = nn.BatchNorm(not learning, momentum=0.99, epsilon=1e-3, use_fast_variance=False)(x)
            else:
                x = nn.relu(_dense(int(layer))(x))
        x = jnp.hstack([passed, x]) if self.passed else x
        return self.bottleneck.apply(_dense(self.logits)(x), learning, noise) if self.logits else x

    @property
    def width(self) -> int:
        """The width of the output."""
        widths = [int(layer) for layer in self.layers.split(",") if layer.strip() != NORM]
        return self.logits or self.passed + widths[-1]


def encoder_stack(layers: str, bottleneck: Bottleneck, passed: int = 0) -> Stack:
    """Return an encoder with these `layers`. `passed` inputs go around them, but not the `bottleneck`."""
    if bottleneck.kind == "none":
        return Stack(layers, passed=passed)
    return Stack(layers, bottleneck.width, bottleneck, passed)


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

    Returns:
        The Flax collections, as NumPy arrays.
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
    """Fill in missing cells, and standardize the features.

    Args:
        rows: Features [rows, features], with NaN for a missing cell.
        fill: What replaces a missing cell, [1, features].
        mean: What is then subtracted, [1, features].
        scale: What the difference is divided by, [1, features].

    Returns:
        The network's input, [rows, features].
    """
    return (jnp.where(jnp.isnan(rows), fill, rows) - mean) / scale


def apply_frozen(stack: Stack, variables: Variables, x: Array, noise: Array | None = None) -> Array:
    """Apply a network for inference. It uses its running statistics, so no row affects another.

    Args:
        stack: The network.
        variables: Its weights and running statistics.
        x: The input, [rows, inputs].
        noise: Standard Laplace draws [rows, width], for a Laplace bottleneck.

    Returns:
        The output, [rows, width].
    """
    output: Any = stack.apply(variables, x, noise=noise)
    return output


def apply_training(
    stack: Stack, variables: Variables, x: Array, noise: Array | None = None
) -> tuple[Array, Variables, Array | float]:
    """Apply a network in a training step, where it normalizes by the batch's own statistics.

    Args:
        stack: The network.
        variables: Its weights and running statistics.
        x: The batch, [rows, inputs].
        noise: Standard Laplace draws [rows, width], for a Laplace bottleneck.

    Returns:
        The output [rows, width], the updated running statistics, and the network's own penalty: a
        quantizer's commitment loss, or else 0.
    """
    applied: Any = stack.apply(variables, x, learning=True, noise=noise, mutable=["batch_stats", "penalties"])
    output, moved = applied
    return output, moved, sum(jax.tree.leaves(moved.pop("penalties", {})))
