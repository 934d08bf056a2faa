"""Measures that a clinician can name, from Praat through the optional Parselmouth. See docs/clinical.md."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.audio.waveform import RATE, Samples
from gbvvc_jax.corpus.names import CLINICAL_MEASURES as NAMES
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.feature_set import FeatureSet
from gbvvc_jax.features.timing import (
    FEWEST_VOICED,
    STEP,
    Contour,
    Mask,
    Timing,
    find_sound,
    find_speech,
    is_running_speech,
    timing,
)

try:
    from parselmouth import Pitch, PraatError, Sound
    from parselmouth.praat import call
except ImportError as error:
    raise InputError(
        "features.set=clinical needs Praat through praat-parselmouth, whose licence is the GPL-3.0: "
        "install gbvvc-jax[clinical], with pip install '.[clinical]' in a clone"
    ) from error

Result = TypeVar("Result")

LOWEST_F0, HIGHEST_F0 = 60, 700  # Hz
FORMANT_CEILING = 5500  # Hz, for everybody: one chosen by sex or by F0 would carry these into the formants
# Praat's usual limits: the whole clip, periods of 0.1 to 20 ms, and neighbours within a factor of 1.3.
PERIODS = (0, 0, 0.0001, 0.02, 1.3)
AMPLITUDE_FACTOR = 1.6

# Praat keeps its selected objects and its error message in globals. Parselmouth holds the GIL while Praat
# works, so threads lose nothing by taking turns.
_praat = Lock()


def describe(clips: Sequence[Samples]) -> Samples:
    """Measure each clip by itself.

    Args:
        clips: Mono samples at 16 kHz, of 0.1 to 10 s each.

    Returns:
        [clips, measures] in the order of `NAMES`, with NaN for a measure that a clip does not have.
    """
    rows = np.full((len(clips), len(NAMES)), np.nan, np.float32)
    for row, clip in zip(rows, clips, strict=True):
        if len(clip) and np.isfinite(clip).all() and np.ptp(clip):
            with _praat:
                row[:] = _unless_refused([np.nan] * len(NAMES), _measures, clip)
    return np.where(np.isfinite(rows), rows, np.nan)


def _unless_refused(otherwise: Result, measure: Callable[..., Result], *arguments: object) -> Result:
    """Praat refuses a sound that is shorter than an analysis's window."""
    try:
        return measure(*arguments)
    except PraatError:
        return otherwise


def _measures(clip: Samples) -> list[float]:
    sound = Sound(clip.astype(np.float64), RATE)
    times = np.arange(STEP / 2, sound.duration, STEP)
    level = _level(sound, times, 100)  # a window of 32 ms keeps the edges of pauses sharp
    pitch, audible = _pitch(sound, times, level)
    f0, periodicity = (_at(times, pitch.xs(), pitch.selected_array[n]) for n in ("frequency", "strength"))
    speech = find_speech(audible, f0 > 0)
    voiced = speech & (f0 > 0)
    cpps = _unless_refused(np.nan, _cpps, clip, speech)
    if voiced.sum() < FEWEST_VOICED:
        return [*[np.nan] * 6, cpps, *[np.nan] * 3, *Timing()]
    rates = Timing()
    if is_running_speech(level, voiced, speech):
        rates = timing(_level(sound, times, 50), voiced, speech)  # 64 ms leave one peak to a syllable
    return [
        *_f0(f0[voiced]),
        *_unless_refused([np.nan] * 2, _perturbation, sound, pitch),
        _hnr(periodicity[voiced]),
        cpps,
        *_unless_refused([np.nan] * 3, _formants, sound, times[voiced]),
        *rates,
    ]


def _at(times: Contour, own_times: Contour, values: NDArray) -> NDArray:
    """Each analysis has frames of its own. Take the nearest."""
    return values[np.interp(times, own_times, np.arange(len(values))).round().astype(int)]


def _level(sound: Sound, times: Contour, lowest_f0: float) -> Contour:
    intensity = sound.to_intensity(lowest_f0, STEP)
    return _at(times, intensity.xs(), intensity.values[0])


def _pitch(sound: Sound, times: Contour, level: Contour) -> tuple[Pitch, Mask]:
    """F0, and which of the `times` stand out from the background."""
    # A first pass finds the voice's own range, so that the second makes fewer octave errors.
    first = sound.to_pitch_ac(2 * STEP, LOWEST_F0, pitch_ceiling=HIGHEST_F0)
    rough = _at(times, first.xs(), first.selected_array["frequency"])
    audible = find_sound(level, rough)
    floor, ceiling = LOWEST_F0, HIGHEST_F0
    if len(own := rough[audible & (rough > 0)]):
        low, high = np.quantile(own, [0.25, 0.75])
        floor, ceiling = max(0.7 * low, 50), 1.8 * high
    pitch = sound.to_pitch_cc(STEP, floor, pitch_ceiling=ceiling)
    for frame in np.flatnonzero(~_at(pitch.xs(), times, audible)).tolist():
        pitch[frame].unvoice()  # the hum of the mains has an F0 too
    return pitch, audible


def _f0(hertz: Contour) -> list[float]:
    semitones = 12 * np.log2(hertz)
    return [np.median(hertz), np.ptp(np.quantile(semitones, [0.05, 0.95])), semitones.std(ddof=1)]


def _perturbation(sound: Sound, pitch: Pitch) -> list[float]:
    pulses = call([sound, pitch], "To PointProcess (cc)")
    jitter = call(pulses, "Get jitter (local)", *PERIODS)
    return [100 * jitter, 100 * call([sound, pulses], "Get shimmer (local)", *PERIODS, AMPLITUDE_FACTOR)]


def _hnr(periodicity: Contour) -> float:
    """As in Praat's voice report: a frame's correlation at its period is the harmonic share of its power."""
    share = periodicity.clip(1e-6, 1 - 1e-6)
    return float(np.mean(10 * np.log10(share / (1 - share))))


def _cpps(clip: Samples, speech: Mask) -> float:
    """Over the speech alone, voiced or not, since silence would lower it."""
    kept = clip[speech[np.minimum(np.arange(len(clip)) // round(STEP * RATE), len(speech) - 1)]]
    if len(kept) < 0.1 * RATE:  # the cepstrum's window
        return np.nan
    # A frame every 10 ms takes a fifth of the time of Praat's usual 2 ms.
    cepstra = call(Sound(kept.astype(np.float64), RATE), "To PowerCepstrogram", LOWEST_F0, STEP, 5000, 50)
    smoothing, peak, trend = (0.01, 0.001), (LOWEST_F0, 500, 0.05, "Parabolic"), (0.001, 0, "Straight")
    return float(call(cepstra, "Get CPPS", False, *smoothing, *peak, *trend, "Robust"))


def _formants(sound: Sound, times: Contour) -> list[float]:
    """The medians of F1 to F3, over those of the `times` at which each was found."""
    tracks = sound.to_formant_burg(STEP, 5, FORMANT_CEILING)
    found = (_at(times, tracks.xs(), call(tracks, "To Matrix", n).values[0]) for n in (1, 2, 3))
    return [float(np.median(own[own > 0])) if own.any() else np.nan for own in found]


FEATURE_SET = FeatureSet(NAMES, describe=describe)
