"""Recordings of any length as pieces of a few seconds, in constant memory."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from gbvvc_jax.audio.waveform import RATE, Samples, blocks
from gbvvc_jax.corpus.types import Recording

STEP = RATE // 50
LONGEST, SHORTEST_CUT, SHORTEST_END, PAUSE = 750, 350, 100, 10  # in steps
PAUSE_DB = 35  # below the recording's speech


def whole_steps(samples: Samples) -> Samples:
    return samples[: len(samples) // STEP * STEP]


def clips(recording: Recording) -> Iterator[Samples]:
    """Stretches of 16 s, which the anonymized recording has at the same places. A short end is left out."""
    for number, block in enumerate(blocks(recording)):
        if not number or len(block) >= SHORTEST_END * STEP:
            yield whole_steps(block)


def pieces(recording: Recording) -> Iterator[Samples]:
    """Up to 15 s each, cut in the quietest fifth of a second."""
    held = np.zeros(0, np.float32)
    for block in blocks(recording):
        held = np.concatenate([held, block])
        while len(held) > LONGEST * STEP:
            power = _powers(held[SHORTEST_CUT * STEP : (LONGEST - SHORTEST_END) * STEP])
            cut = (SHORTEST_CUT + np.convolve(power, np.ones(PAUSE), "valid").argmin() + PAUSE // 2) * STEP
            yield held[:cut]
            held = held[cut:]
    yield held


def spoken_pieces(recording: Recording) -> Iterator[Samples]:
    """`pieces`, with zeros for those that lie in a long pause: each piece ends up as loud as any other."""
    first_pass = pieces(recording)
    head = [*islice(first_pass, 2)]
    if len(head) == 1:  # nothing to compare it with, so it is decoded once
        yield from head
        return
    levels = np.array([np.percentile(_powers(piece), (95, 100)) for piece in chain(head, first_pass)])
    quietest = np.percentile(levels[:, 0], 90, method="higher") / 10 ** (PAUSE_DB / 10)
    for piece, peak in zip(pieces(recording), levels[:, 1], strict=True):
        yield piece if peak >= quietest else np.zeros_like(piece)


def _powers(samples: Samples) -> Samples:
    return whole_steps(samples).reshape(-1, STEP).var(1)
