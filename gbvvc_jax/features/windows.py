"""Cutting a recording into the windows that become rows, with nothing left over."""

from collections.abc import Iterable, Iterator

import numpy as np

from gbvvc_jax.audio.silence import digital_silence
from gbvvc_jax.audio.waveform import RATE, Samples

SHORTEST, LONGEST = RATE // 10, 10 * RATE  # samples in a window


def window_count(samples: float) -> int:
    """Return how many windows a recording of this many `samples` has."""
    return int(-(-samples // LONGEST))


def windows(
    blocks: Iterable[Samples], samples: int, without_digital_silence: bool
) -> Iterator[tuple[int, Samples]]:
    """Cut a recording into the fewest windows of equal length.

    Args:
        blocks: The recording, at 16 kHz.
        samples: Its length, less any digital silence that is left out.
        without_digital_silence: Whether constant stretches are taken out first.

    Yields:
        The second of the recording in which each window starts, and its samples.
    """
    count = window_count(samples)
    lengths = np.diff(np.arange(count + 1) * samples // count).tolist()
    held, places, read = np.empty(0, np.float32), np.empty(0, int), 0
    for block in blocks:
        silent = digital_silence(block) if without_digital_silence else None
        kept = np.arange(len(block)) if silent is None else np.flatnonzero(~silent)
        held, places = np.append(held, block[kept]), np.append(places, read + kept)
        read += len(block)
        while lengths and len(held) >= lengths[0]:
            length = lengths.pop(0)
            yield int(places[0]) // RATE, held[:length]
            held, places = held[length:], places[length:]


def loudest(window: Samples) -> float:
    """Return the standard deviation of the loudest tenth of a second in `window`."""
    return float(window[: len(window) // SHORTEST * SHORTEST].reshape(-1, SHORTEST).std(1, np.float64).max())


def z_scored(clip: Samples) -> Samples:
    """Return `clip` with a mean of 0 and a deviation of 1, so that the recorder's gain tells nothing."""
    centred = clip - clip.mean(dtype=np.float64)
    return (centred / (centred.std() or 1)).astype(np.float32)
