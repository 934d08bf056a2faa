"""A trained detector, which can be saved and applied to new rows of features."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict
from jax import Array
from numpy.typing import ArrayLike, NDArray

from gbvvc_jax.errors import InputError
from gbvvc_jax.model.arrays import Arrays
from gbvvc_jax.model.bottlenecks import Bottleneck
from gbvvc_jax.model.networks import Stack, apply_frozen, encoder_stack, standardized
from gbvvc_jax.support.precision import product_precision

BLOCK_ROWS = 64  # one shape to compile, whatever the input's length


@dataclass(frozen=True, repr=False)
class Model:
    """A trained detector: a feature scaler, an encoder and a condition head.

    The encoder turns each row of features into an embedding, and the condition head turns that into class
    probabilities. A model holds no speaker head and no subject IDs.

    Attributes:
        classes: The names of the classes, in the order of the columns of `probabilities`.
        positive: The class whose probability is a subject's score.
        feature_names: The features that the model takes, in the order of its input's columns.
        feature_settings: How audio becomes rows of features, or None if it was trained on a table.
        encoder: The encoder's layers: widths, and N for a batch normalization, as in "128,N,64".
        condition: The condition head's hidden layers, in the same form. It is empty for an encoder alone,
            such as the speaker model's, which can only embed.
        synthetic: Whether it was trained on synthetic voices, and so says nothing about real speech.
        weights: The arrays of the scaler and the networks, by dotted name. `linear` [features, classes - 1],
            if it is there, gives scores that go around the encoder's layers.
        bottleneck: What ends the encoder, if anything: a narrow layer, a quantizer or Laplace noise.
        missing: The setting `data.missing` with which its training table was read.
    """

    classes: tuple[str, ...]
    positive: str
    feature_names: tuple[str, ...]
    feature_settings: Mapping[str, Any] | None
    encoder: str
    condition: str
    synthetic: bool
    weights: Arrays
    bottleneck: Bottleneck = field(default_factory=Bottleneck)
    missing: str = ""

    def __repr__(self) -> str:
        return (
            f"Model(classes={self.classes}, features={len(self.feature_names)}, synthetic={self.synthetic})"
        )

    def probabilities(
        self, features: ArrayLike, random: np.random.Generator | None = None
    ) -> NDArray[np.float32]:
        """Return each row's probability of each class.

        Args:
            features: Unscaled rows [rows, features], with columns in the order of `feature_names`. A missing
                cell (NaN) is filled in from the training data, if the model has a value for it.
            random: The source of a Laplace bottleneck's noise. By default, each call draws fresh noise.

        Returns:
            Probabilities [rows, classes], with columns in the order of `classes`.

        Raises:
            InputError: If the model is an encoder alone, `features` has the wrong shape, or its values give
                an output that is not finite.
        """
        if not self.condition:
            raise InputError(
                "this model is an encoder alone: it gives embeddings, but no class probabilities"
            )
        return self._apply(features, Stack(self.condition, len(self.classes)), random)

    def embeddings(
        self, features: ArrayLike, random: np.random.Generator | None = None
    ) -> NDArray[np.float32]:
        """Return the encoder's output for each row.

        Args:
            features: Unscaled rows [rows, features], as for `probabilities`.
            random: The source of a Laplace bottleneck's noise. By default, each call draws fresh noise.
                Noise from a seeded generator can be undone, so never share embeddings made with one.

        Returns:
            Embeddings [rows, width].

        Raises:
            InputError: If `features` has the wrong shape, or its values give an output that is not finite.
        """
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
        passed = self.weights["linear"].shape[1] if "linear" in self.weights else 0
        encoder = encoder_stack(self.encoder, self.bottleneck, passed)
        with product_precision(device):
            outputs = [_forward(encoder, head, weights, *block) for block in zip(blocks, noise, strict=True)]
        output = np.concatenate(outputs)[: len(rows)]
        if not np.isfinite(output).all():
            raise InputError(
                "some features are missing or infinite, or far beyond those that the model was trained on"
            )
        return output


def _device() -> Any:
    """Return the CPU, since the network is small, unless JAX_PLATFORMS leaves it out."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]


@partial(jax.jit, static_argnums=(0, 1))
def _forward(encoder: Stack, head: Stack | None, weights: dict[str, Any], rows: Array, noise: Array) -> Array:
    fill = weights.get("fill", np.nan)  # a model without one takes no missing cell
    inputs = standardized(rows, fill, weights["mean"], weights["scale"])
    if encoder.passed:
        inputs = jnp.hstack([inputs @ weights["linear"], inputs])
    embedding = apply_frozen(encoder, weights["encoder"], inputs, noise)
    return jax.nn.softmax(apply_frozen(head, weights["condition"], embedding)) if head else embedding
