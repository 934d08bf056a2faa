"""Cutting recordings of any length into pieces of a few seconds, in constant memory."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from gbvvc_jax.anonymize.selection import Target
from gbvvc_jax.audio.waveform import RATE, Samples, blocks
from gbvvc_jax.corpus.types import Recording

Item = TypeVar("Item")

STEP = RATE // 50  # 20 ms
LONGEST, SHORTEST_CUT, SHORTEST_END, PAUSE = 750, 350, 100, 10  # in steps
PAUSE_DB = 35  # below the recording's speech


class Piece(NamedTuple):
    """What a converter gets at a time."""

    samples: Samples  # at 16 kHz, in whole steps
    target: Target  # the voice that was chosen for its recording
    random: np.random.Generator  # the source of its noise and random changes
    text: str | None  # its part of the user's transcript


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield the `items` in lists of this `size`. The last may be shorter."""
    waiting = iter(items)
    while batch := [*islice(waiting, size)]:
        yield batch


def whole_steps(samples: Samples) -> Samples:
    """Trim `samples` to a whole number of 20 ms steps."""
    return samples[: len(samples) // STEP * STEP]


def clips(recording: Recording) -> Iterator[Samples]:
    """Yield a `recording` in clips of 16 s, which fall at the same places in its anonymized version.

    A last clip under 2 s is left out, unless it is the only one.
    """
    for number, block in enumerate(blocks(recording)):
        if not number or len(block) >= SHORTEST_END * STEP:
            yield whole_steps(block)


def pieces(recording: Recording) -> Iterator[Samples]:
    """Yield a `recording` in pieces of up to 15 s, cut in the quietest fifth of a second."""
    held = np.zeros(0, np.float32)
    for block in blocks(recording):
        held = np.concatenate([held, block])
        while len(held) > LONGEST * STEP:
            power = powers(held[SHORTEST_CUT * STEP : (LONGEST - SHORTEST_END) * STEP])
            cut = (SHORTEST_CUT + np.convolve(power, np.ones(PAUSE), "valid").argmin() + PAUSE // 2) * STEP
            yield held[:cut]
            held = held[cut:]
    yield held


def spoken_pieces(recording: Recording) -> Iterator[Samples]:
    """Yield the `pieces` of a `recording`, with zeros in place of those that lie in a long pause.

    Conversion makes every piece equally loud, so it would amplify the noise of a pause.
    """
    first_pass = pieces(recording)
    head = [*islice(first_pass, 2)]
    if len(head) == 1:  # nothing to compare it with, so it is decoded once
        yield from head
        return
    levels = np.array([np.percentile(powers(piece), (95, 100)) for piece in chain(head, first_pass)])
    quietest = np.percentile(levels[:, 0], 90, method="higher") / 10 ** (PAUSE_DB / 10)
    for piece, peak in zip(pieces(recording), levels[:, 1], strict=True):
        yield piece if peak >= quietest else np.zeros_like(piece)


def powers(samples: Samples) -> Samples:
    """Return the variance of each 20 ms step of `samples`."""
    return whole_steps(samples).reshape(-1, STEP).var(1)
