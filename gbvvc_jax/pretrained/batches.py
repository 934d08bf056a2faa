"""Running an encoder over clips of any length, in a few shapes that are compiled once."""

import math
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from gbvvc_jax.audio.waveform import Samples

STEP = 32  # frames
# Frames in a batch. On a CPU, more gain nothing once the weights are read for this many.
ON_A_CPU, ON_AN_ACCELERATOR = 128, 4096


def padded_length(frames: int) -> int:
    """Round a number of `frames` up to one of a few lengths, so that few programs are compiled."""
    step = STEP if frames <= 8 * STEP else 4 * STEP
    return math.ceil(frames / step) * step


def in_batches(
    encode: Callable[[Samples, NDArray[np.int32]], Sequence[Array]], clips: Sequence[Samples], stride: int = 1
) -> list[list[Samples]]:
    """Encode clips of about one length together. A batch's shape follows from that length alone.

    Args:
        encode: Takes a batch [clips, steps, inputs], padded with zeros, and each clip's real steps. Returns
            hidden states, each [clips, frames, width].
        clips: Each [steps, inputs].
        stride: The steps that make one frame.

    Returns:
        For each clip, its hidden states without the padding, each [frames, width].
    """
    frames = [-(-len(clip) // stride) for clip in clips]
    on_cpu = jax.default_backend() == "cpu"
    found: dict[int, list[Samples]] = {}
    for length in sorted({*map(padded_length, frames)}):
        alike = [number for number, own in enumerate(frames) if padded_length(own) == length]
        size = max((ON_A_CPU if on_cpu else ON_AN_ACCELERATOR) // length, 1)
        for first in range(0, len(alike), size):
            numbers = alike[first : first + size]
            batch = np.zeros((size, length * stride, clips[0].shape[1]), np.float32)
            steps = np.ones(size, np.int32)
            for place, number in enumerate(numbers):
                steps[place] = len(clips[number])
                batch[place, : steps[place]] = clips[number]
            states = [*map(np.asarray, encode(batch, steps))]
            found |= {n: [each[place, : frames[n]] for each in states] for place, n in enumerate(numbers)}
    return [found[number] for number in range(len(clips))]


def each_clip(function: Callable[[Array, Array], Array], batch: Array, lengths: Array) -> Array:
    """Apply a `function` of one clip and its length to a whole `batch`, within a compiled program."""
    if len(batch) == 1:  # even a vmap over one clip would slow its products down
        return function(batch[0], lengths[0])[None]
    return jax.vmap(function)(batch, lengths)
