"""A trained detector: scaler, encoder and COND. It holds no speaker head and no subject IDs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from jax import Array
from numpy.typing import ArrayLike, NDArray

from gbvvc_jax.errors import InputError
from gbvvc_jax.model.arrays import Arrays
from gbvvc_jax.model.bottlenecks import Bottleneck
from gbvvc_jax.model.networks import Stack, encoder_stack, frozen, standardized
from gbvvc_jax.model.product import product_precision

BLOCK_ROWS = 64  # one shape to compile, whatever the input's length


@dataclass(frozen=True)
class Model:
    classes: tuple[str, ...]
    positive: str
    feature_names: tuple[str, ...]
    feature_settings: Mapping[str, Any] | None  # how audio becomes rows; None if trained on a table
    encoder: str
    condition: str  # empty for an encoder alone, as ISM leaves it
    synthetic: bool
    weights: Arrays = field(repr=False)
    bottleneck: Bottleneck = field(default_factory=Bottleneck)
    missing: str = ""  # the `data.missing` of its training table

    def probabilities(
        self, features: ArrayLike, random: np.random.Generator | None = None
    ) -> NDArray[np.float32]:
        """[rows, features] -> [rows, classes]. A Laplace bottleneck draws fresh noise, or from `random`."""
        if not self.condition:
            raise InputError("this model is an encoder alone: it embeds, but predicts nothing")
        return self._apply(features, Stack(self.condition, len(self.classes)), random)

    def embeddings(
        self, features: ArrayLike, random: np.random.Generator | None = None
    ) -> NDArray[np.float32]:
        """[rows, features] -> [rows, width]. Noise from a seeded `random` can be undone: never share that."""
        return self._apply(features, None, random)

    def _apply(
        self, features: ArrayLike, head: Stack | None, random: np.random.Generator | None
    ) -> NDArray[np.float32]:
        rows = np.asarray(features, np.float32)
        if rows.ndim != 2 or rows.shape[1] != len(self.feature_names) or not len(rows):
            raise InputError(
                f"the model takes rows of {len(self.feature_names)} features, not shape {rows.shape}"
            )
        blocks = np.pad(rows, ((0, -len(rows) % BLOCK_ROWS), (0, 0))).reshape(-1, BLOCK_ROWS, rows.shape[1])
        weights = jax.device_put(unflatten_dict(self.weights, "."), device := _device())
        noise = np.random.default_rng(random).laplace(size=(*blocks.shape[:2], self.bottleneck.noise_width))
        encoder = encoder_stack(self.encoder, self.bottleneck)
        with product_precision(device):
            outputs = [_forward(encoder, head, weights, *block) for block in zip(blocks, noise, strict=True)]
        output = np.concatenate(outputs)[: len(rows)]
        if not np.isfinite(output).all():
            raise InputError(
                "some features are missing or infinite, or far beyond those that the model was trained on"
            )
        return output


def _device() -> Any:
    """The CPU, since the network is small, unless JAX_PLATFORMS leaves it out."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]


@partial(jax.jit, static_argnums=(0, 1))
def _forward(encoder: Stack, head: Stack | None, weights: dict[str, Any], rows: Array, noise: Array) -> Array:
    fill = weights.get("fill", np.nan)  # a model without one takes no missing cell
    embedding = frozen(
        encoder, weights["encoder"], standardized(rows, fill, weights["mean"], weights["scale"]), noise
    )
    return jax.nn.softmax(frozen(head, weights["condition"], embedding)) if head else embedding
