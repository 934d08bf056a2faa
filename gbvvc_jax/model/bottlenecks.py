"""Bottlenecks, which may follow the encoder's narrow linear layer: vector quantization, or Laplace noise."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jax import Array, lax

DECAY, COMMITMENT = 0.99, 0.25  # of the codes' moving averages, and the weight of the commitment loss
# Fractions of a code's fair share of the rows: below the first it restarts, with the second as its count.
UNUSED, FRESH = 0.1, 0.15


class Bottleneck(NamedTuple):
    """The `bottleneck.*` settings, and the operation that they describe."""

    kind: str = "none"  # or "linear", "vq" (vector quantization) or "laplace"
    width: int = 0  # of the embedding
    codes: int = 0  # how many "vq" has
    epsilon: float = 0.0  # the differential privacy of one row under "laplace"

    @property
    def noise_width(self) -> int:
        """The number of standard Laplace draws that each row needs."""
        return self.width if self.kind == "laplace" else 0

    def apply(self, x: Array, learning: bool, noise: Array | None) -> Array:
        """Pass rows through the bottleneck. Call it from within a Flax module.

        Args:
            x: The output of the encoder's linear layer, [rows, width].
            learning: Whether this is a training step, in which a quantizer updates its codes.
            noise: Standard Laplace draws [rows, width]. Only a Laplace bottleneck needs them.

        Returns:
            The embeddings, [rows, width].
        """
        if self.kind == "vq":
            return Quantizer(self.codes)(x, learning)
        if self.kind == "laplace":
            assert noise is not None
            # Two rows of unit L1 norm are at most 2 apart.
            return _unit_l1(_unit_l1(x) + 2 / self.epsilon * noise)
        return x


def _unit_l1(x: Array) -> Array:
    return x / jnp.maximum(jnp.abs(x).sum(1, keepdims=True), 1e-12)


class Quantizer(nn.Module):
    """A vector quantizer (van den Oord et al., 2017), whose codes are moving averages of their rows."""

    codes: int

    @nn.compact
    def __call__(self, x: Array, learning: bool) -> Array:
        """Replace each row of `x` [rows, width] with its nearest code. While `learning`, update the codes."""
        shape = self.codes, x.shape[1]
        book, sums = (self.variable("batch_stats", name, jnp.zeros, shape) for name in ("codebook", "sums"))
        counts = self.variable("batch_stats", "counts", jnp.zeros, self.codes)
        rows = lax.stop_gradient(x)
        starts = rows[jnp.arange(self.codes) % len(rows)]
        if learning:
            book.value = jnp.where(counts.value.any(), book.value, starts)
        nearest = jnp.square(rows[:, None] - book.value[None]).sum(2).argmin(1)
        code = book.value[nearest]
        if not learning:
            return code  # `x + (code - x)` would leave a trace of x in the rounding
        chosen = nn.one_hot(nearest, self.codes)
        counts.value = DECAY * counts.value + (1 - DECAY) * chosen.sum(0)
        sums.value = DECAY * sums.value + (1 - DECAY) * chosen.T @ rows
        # A code that few rows choose begins again at a row of this batch.
        fair = len(rows) / self.codes
        is_unused = counts.value < UNUSED * fair
        counts.value = jnp.where(is_unused, FRESH * fair, counts.value)
        sums.value = jnp.where(is_unused[:, None], FRESH * fair * starts, sums.value)
        book.value = sums.value / counts.value[:, None]
        self.sow("penalties", "commitment", COMMITMENT * jnp.square(x - code).mean())
        return code + (x - rows)  # the gradient passes straight through
