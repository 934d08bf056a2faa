"""Finding digital silence, which comes from padding, a muted line or a paused recorder."""

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.audio.waveform import RATE, Samples

SHORTEST = RATE // 2
FLAT = 2**-16  # half a step of 16-bit audio, since lossy decoders do not return exact zeros
MOST_SILENT_SHARE = 0.1  # a second with more silence than this gives no row of features


def digital_silence(block: Samples) -> NDArray[np.bool_] | None:
    """Return which samples of `block` lie in a constant stretch of at least 0.5 s, or None if none does."""
    probes = block[:: SHORTEST // 5]
    # A quick test that clears nearly all audio.
    if b"\1\1\1" not in (np.abs(probes[1:] - probes[:-1]) < 2 * FLAT).tobytes():
        return None
    is_flat = np.abs(np.diff(block)) < FLAT
    stretches = np.flatnonzero(np.diff(is_flat, prepend=False, append=False)).reshape(-1, 2)
    silent = np.zeros(len(block), bool)
    for start, stop in stretches[stretches[:, 1] - stretches[:, 0] + 1 >= SHORTEST]:
        # Very quiet sound also moves little from one sample to the next.
        silent[start : stop + 1] = block[start:stop].std() < FLAT
    return silent if silent.any() else None


def silent_seconds(silent: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the whole seconds of a block in which too many samples are `silent` to give a row."""
    return np.flatnonzero(silent[: len(silent) // RATE * RATE].reshape(-1, RATE).mean(1) > MOST_SILENT_SHARE)
