"""Digital silence: padding, a muted line or a paused recorder is no speech."""

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.audio.waveform import RATE, Samples

SHORTEST = RATE // 2
FLAT = 2**-16  # half a step of 16-bit audio, since lossy decoders do not return exact zeros
MOST_IN_A_ROW = 0.1  # share of a second


def digital_silence(block: Samples) -> NDArray[np.bool_] | None:
    """Which samples lie in a constant stretch of half a second or more. None if none does."""
    probes = block[:: SHORTEST // 5]
    if b"\1\1\1" not in (np.abs(probes[1:] - probes[:-1]) < 2 * FLAT).tobytes():  # nearly all audio ends here
        return None
    is_flat = np.abs(np.diff(block)) < FLAT
    stretches = np.flatnonzero(np.diff(is_flat, prepend=False, append=False)).reshape(-1, 2)
    silent = np.zeros(len(block), bool)
    for start, stop in stretches[stretches[:, 1] - stretches[:, 0] + 1 >= SHORTEST]:
        # Very quiet sound also moves little from one sample to the next.
        silent[start : stop + 1] = block[start:stop].std() < FLAT
    return silent if silent.any() else None


def spoilt_seconds(silent: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The whole seconds of a block that hold too much silence to be rows."""
    return np.flatnonzero(silent[: len(silent) // RATE * RATE].reshape(-1, RATE).mean(1) > MOST_IN_A_ROW)
