"""Moving the fundamental frequency (F0) to the target's range, with optional quantization or noise."""

import numpy as np

from gbvvc_jax.anonymize.vocoder import HIGHEST_PITCH, LOWEST_PITCH
from gbvvc_jax.fields.anonymization import AnonymizeSettings
from gbvvc_jax.support.numbers import Floats

REACH = 2.5  # standard deviations; values beyond it are mostly the pitch tracker's errors
LEAST_SPREAD = 0.03  # of log F0, so that the jitter of a steady note is not blown up into a melody
BLOCK = 5  # voiced frames that are averaged into one value before Laplace noise is added


def transform(
    f0: Floats, mean: float, spread: float, settings: AnonymizeSettings, random: np.random.Generator
) -> Floats:
    """Standardize a piece's log F0, and give it the target's mean and spread.

    Args:
        f0: Hz for each frame, and 0 where it is unvoiced.
        mean: The mean of the target's log F0.
        spread: Its standard deviation.
        settings: Their `f0` says whether to quantize or add noise as well.
        random: The source of that noise.

    Returns:
        The new F0 in Hz. Unvoiced frames stay at 0.
    """
    voiced, moved = f0 > 0, np.zeros(len(f0))
    if not voiced.any():
        return moved
    hertz = f0[voiced]
    if settings.f0 == "gaussian":
        hertz = np.maximum(hertz + random.normal(0, 10 ** (settings.f0_noise_db / 20), len(hertz)), 1)
    log_f0 = np.log(hertz)
    z = ((log_f0 - log_f0.mean()) / max(log_f0.std(), LEAST_SPREAD)).clip(-REACH, REACH)
    if settings.f0 == "quantize":
        z = quantized(z, 2**settings.f0_bits)
    elif settings.f0 == "laplace":
        z = laplace(z, settings.f0_epsilon, random)
    moved[voiced] = np.exp(mean + spread * z).clip(LOWEST_PITCH, HIGHEST_PITCH)
    return moved


def quantized(z: Floats, levels: int) -> Floats:
    """Round `z` to this many `levels`, evenly spaced across its range."""
    step = np.ptp(z) / (levels - 1) or 1.0
    return z.min() + np.round((z - z.min()) / step) * step


def laplace(z: Floats, epsilon: float, random: np.random.Generator) -> Floats:
    """Add Laplace noise to the means of blocks of frames, and interpolate between the results.

    Args:
        z: The standardized log F0 of the voiced frames, within `REACH` of 0.
        epsilon: The means are scaled to [0, 1], get noise of scale 1 / epsilon, and are clipped.
        random: The source of the noise.

    Returns:
        The noisy contour, with the length and scale of `z`.
    """
    block = np.arange(len(z)) // BLOCK
    latent = np.bincount(block, z) / np.bincount(block) / (2 * REACH) + 0.5
    noisy = (latent + random.laplace(0, 1 / epsilon, len(latent))).clip(0, 1)
    return np.interp(np.arange(len(z)), BLOCK * np.arange(len(latent)) + BLOCK // 2, noisy - 0.5) * 2 * REACH
