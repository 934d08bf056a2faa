"""The order in which a pass visits a run's training rows."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

ROUNDS = 32
GOLDEN = np.uint32(0x9E3779B9)


def draw(seed: Array, occasion: Array, group_sizes: Array, length: int) -> Array:
    """Positions [length] among rows that are sorted by group. The groups take turns.

    Each group runs through its rows in random order, and in a new order when they are used up. So
    every position is a real row, and a longer draw begins with the shorter one.
    """
    groups = len(group_sizes)
    turns = jnp.arange(-(-length // groups), dtype=jnp.uint32)
    # A hash, since each use of jax.random would add half a second of compiling.
    key = _mix(_mix(_mix(seed[0]) + seed[1] + GOLDEN) + occasion.astype(jnp.uint32))
    secrets = _mix(key + GOLDEN * jnp.arange(groups * ROUNDS * 2, dtype=jnp.uint32)).reshape(
        groups, ROUNDS, 2
    )
    within = jax.vmap(_shuffle, (None, 0, 0))(turns, group_sizes.astype(jnp.uint32), secrets)
    starts = jnp.cumsum(group_sizes) - group_sizes
    return (starts[:, None] + within.astype(jnp.int32)).T.reshape(-1)[:length]


def _shuffle(turns: Array, size: Array, secrets: Array) -> Array:
    """Swap-or-not (Hoang, Morris and Rogaway, 2012): it takes a traced size, and needs no sort."""
    position = turns % size
    lap_start = turns - position

    def swap_or_not(position: Array, secret: tuple[Array, Array]) -> tuple[Array, None]:
        pivot, salt = secret
        partner = jnp.where(position <= pivot, pivot - position, pivot + size - position)
        swap = _mix((lap_start + jnp.maximum(position, partner)) ^ salt) >> 31 == 1
        return jnp.where(swap, partner, position), None

    return lax.scan(swap_or_not, position, (secrets[:, 0] % size, secrets[:, 1]))[0]


def _mix(x: Array) -> Array:
    """MurmurHash3's finalizer."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
