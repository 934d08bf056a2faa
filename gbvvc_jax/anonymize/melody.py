"""F0 transforms. Each takes Hz, leaves unvoiced frames at 0, and ends in the target's range."""

import numpy as np

from gbvvc_jax.anonymize.vocoder import HIGHEST_PITCH, LOWEST_PITCH, Floats
from gbvvc_jax.fields.anonymization import AnonymizeSettings

REACH = 2.5  # deviations; what lies beyond is mostly the tracker's error
LEAST_SPREAD = 0.03  # of log F0, so that the jitter of a steady note is not blown up into a melody
BLOCK = 5  # voiced frames that share one value of the Laplace latent


def transform(
    f0: Floats, mean: float, spread: float, settings: AnonymizeSettings, random: np.random.Generator
) -> Floats:
    """`mean` and `spread` are those of the target's log F0."""
    voiced, moved = f0 > 0, np.zeros(len(f0))
    if not voiced.any():
        return moved
    hertz = f0[voiced]
    if settings.f0 == "gaussian":
        hertz = np.maximum(hertz + random.normal(0, 10 ** (settings.f0_noise_db / 20), len(hertz)), 1)
    notes = np.log(hertz)
    z = ((notes - notes.mean()) / max(notes.std(), LEAST_SPREAD)).clip(-REACH, REACH)
    if settings.f0 == "quantize":
        z = quantized(z, 2**settings.f0_bits)
    elif settings.f0 == "laplace":
        z = laplace(z, settings.f0_epsilon, random)
    moved[voiced] = np.exp(mean + spread * z).clip(LOWEST_PITCH, HIGHEST_PITCH)
    return moved


def quantized(z: Floats, levels: int) -> Floats:
    """Even levels across the range."""
    step = np.ptp(z) / (levels - 1) or 1.0
    return z.min() + np.round((z - z.min()) / step) * step


def laplace(z: Floats, epsilon: float, random: np.random.Generator) -> Floats:
    """Encode as means of blocks, scaled to [0, 1]; add noise of scale 1 / epsilon, clip, and decode."""
    block = np.arange(len(z)) // BLOCK
    latent = np.bincount(block, z) / np.bincount(block) / (2 * REACH) + 0.5
    noisy = (latent + random.laplace(0, 1 / epsilon, len(latent))).clip(0, 1)
    return np.interp(np.arange(len(z)), BLOCK * np.arange(len(latent)) + BLOCK // 2, noisy - 0.5) * 2 * REACH
