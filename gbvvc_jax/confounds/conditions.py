"""The recording conditions of a corpus, by recording. docs/confounds.md defines them."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.covariate import Kind
from gbvvc_jax.corpus.types import Corpus

PAUSE = 15  # dB by which a pause lies below the speech. A sustained vowel never falls so far
NOISE_FLOOR, CODEC = "noise floor", "codec"
MEASURED = " (measured)"  # is added to a name that one of the user's columns has too
NO_PAUSES = "unchecked, since the recordings have no pauses"
RARE = 0.1  # share of the recordings, below which a codec or a value is unusual


class Condition(NamedTuple):
    """A number that `audio/conditions.py` measures of each recording."""

    key: str
    name: str
    unit: str
    is_equipment: bool  # or else a person's condition may truly change it
    least: float  # a smaller difference between the classes is no difference
    far: float  # a recording that lies nearer to the usual range is no outlier


CONDITIONS = (
    Condition("noise_floor", NOISE_FLOOR, "dBFS", True, 1, 10),
    Condition("bandwidth", "bandwidth", "Hz", True, 200, 1000),
    Condition("hum", "hum", "dBFS", True, 5, 30),
    Condition("clipping", "clipping", "%", True, 0.05, 0.5),
    Condition("digital_silence", "digital silence", "%", True, 1, 10),
    Condition("level", "level", "dBFS", False, 1, 12),
    Condition("snr", "signal-to-noise ratio", "dB", False, 1, 15),
    Condition("silence", "share of silence", "%", False, 2, 40),
)
UNITS = {each.name: each.unit for each in CONDITIONS}


def is_noise_floor(name: str, kind: Kind) -> bool:
    """Tell whether a covariate is the measured noise floor, and not a column of that name."""
    return kind is Kind.EQUIPMENT and name.removesuffix(MEASURED) == NOISE_FLOOR


def measures(corpus: Corpus) -> dict[str, NDArray]:
    """Return each condition by its key, [recordings, ...], with NaN where it could not be measured.

    It is empty for a table, and for rows that were stored before conditions were measured.
    """
    found: dict[str, NDArray] = {}
    for key, values in corpus.recording_conditions.items():
        shape = np.shape(next((each for each in values if each is not None), 0.0))
        found[key] = np.array([np.full(shape, np.nan) if each is None else each for each in values])
    return found


def has_pauses(measured: Mapping[str, NDArray]) -> NDArray[np.bool_]:
    """Tell which recordings have pauses. In the others, the noise floor is only an upper bound."""
    return (measured["snr"] >= PAUSE) & (measured["steady"] > 0)


def where_measurable(measured: Mapping[str, NDArray]) -> dict[str, NDArray]:
    """Return the `measured` conditions, with NaN for the noise of recordings that have no pauses."""
    return {**measured} | {
        key: np.where(has_pauses(measured), measured[key], np.nan) for key in ("noise_floor", "snr")
    }


def outlying(measured: Mapping[str, NDArray]) -> list[list[str]]:
    """Name, for each recording, the conditions in which it lies far from the corpus's others."""
    known, far = where_measurable(measured), {}
    for each in CONDITIONS:
        if np.isfinite(values := known[each.key]).any():
            low, high = np.nanquantile(values, [RARE, 1 - RARE], method="nearest")
            far[each.name] = np.maximum(low - values, values - high) > max(high - low, each.far)
    counts = Counter(measured[CODEC].tolist())
    far[CODEC] = np.array([counts[codec] < RARE * counts.total() for codec in measured[CODEC].tolist()])
    return [[name for name in far if far[name][number]] for number in range(counts.total())]
