"""A run's random draws: the order in which a pass visits its rows, and noise.

They are hashes, since `jax.random` is slower to compile and to run: see `benchmarks/random_draws.py`.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

ROUNDS = 32
GOLDEN = np.uint32(0x9E3779B9)
NORMAL, LAPLACE = 2**30, -(2**30)  # added to `occasion`, so that noise and row orders never share a draw


def draw(seed: Array, occasion: Array, group_sizes: Array, length: int) -> Array:
    """Draw the rows of one pass, taking one from each group in turn.

    Each group runs through its rows in random order, and in a new order when they are used up. So
    every position is a real row, and a longer draw begins with the shorter one.

    Args:
        seed: The run's seed, uint32 [2].
        occasion: An integer that tells this draw from the run's others, such as the step count.
        group_sizes: The number of rows in each group, [groups].
        length: How many rows to draw.

    Returns:
        Positions [length] among rows that are sorted by group.
    """
    groups = len(group_sizes)
    turns = jnp.arange(-(-length // groups), dtype=jnp.uint32)
    round_keys = _bits(seed, occasion, jnp.arange(groups * ROUNDS * 2)).reshape(groups, ROUNDS, 2)
    within = jax.vmap(_shuffle, (None, 0, 0))(turns, group_sizes.astype(jnp.uint32), round_keys)
    starts = jnp.cumsum(group_sizes) - group_sizes
    return (starts[:, None] + within.astype(jnp.int32)).T.reshape(-1)[:length]


def normal(seed: Array, occasion: Array, rows: Array, width: int) -> Array:
    """Draw standard normal noise.

    Args:
        seed: The run's seed, uint32 [2].
        occasion: An integer that tells this draw from the run's others, such as the step count.
        rows: Row numbers [rows]. With one seed and occasion, a row number always gets the same noise.
        width: How many values each row gets.

    Returns:
        Noise [rows, width].
    """
    return np.float32(np.sqrt(2)) * lax.erf_inv(_signed_uniform(seed, occasion + NORMAL, rows, width))


def laplace(seed: Array, occasion: Array, rows: Array, width: int) -> Array:
    """Draw standard Laplace noise.

    Args:
        seed: The run's seed, uint32 [2].
        occasion: An integer that tells this draw from the run's others, such as the step count.
        rows: Row numbers [rows]. With one seed and occasion, a row number always gets the same noise.
        width: How many values each row gets.

    Returns:
        Noise [rows, width].
    """
    uniform = _signed_uniform(seed, occasion + LAPLACE, rows, width)
    return -jnp.sign(uniform) * jnp.log1p(-jnp.abs(uniform))


def _signed_uniform(seed: Array, occasion: Array, rows: Array, width: int) -> Array:
    """Draw uniformly between -1 and 1, both excluded."""
    bits = _bits(seed, occasion, rows[:, None] * width + jnp.arange(width)[None])
    return ((bits >> 9).astype(jnp.float32) + 0.5) / 2**22 - 1


def _bits(seed: Array, occasion: Array, counters: Array) -> Array:
    key = _mix(_mix(_mix(seed[0]) + seed[1] + GOLDEN) + occasion.astype(jnp.uint32))
    return _mix(key + GOLDEN * counters.astype(jnp.uint32))


def _shuffle(turns: Array, size: Array, round_keys: Array) -> Array:
    """Shuffle by swap-or-not (Hoang, Morris and Rogaway, 2012), which takes a traced size and no sort."""
    position = turns % size
    lap_start = turns - position

    def swap_or_not(position: Array, round_key: tuple[Array, Array]) -> tuple[Array, None]:
        pivot, salt = round_key
        partner = jnp.where(position <= pivot, pivot - position, pivot + size - position)
        swap = _mix((lap_start + jnp.maximum(position, partner)) ^ salt) >> 31 == 1
        return jnp.where(swap, partner, position), None

    return lax.scan(swap_or_not, position, (round_keys[:, 0] % size, round_keys[:, 1]))[0]


def _mix(x: Array) -> Array:
    """Scramble 32-bit integers with MurmurHash3's finalizer."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
