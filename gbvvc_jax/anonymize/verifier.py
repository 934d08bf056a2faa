"""What the attacker's verifier hears in a clip. `privacy` then trains its back ends on other speakers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from gbvvc_jax.anonymize.spectra import mel_power
from gbvvc_jax.anonymize.vocoder import Floats, pitch
from gbvvc_jax.features.audio import Samples
from gbvvc_jax.privacy.backends import principal_axes

BANDS, CEPSTRA = 60, 30
SOUNDS, MOST_FRAMES = 32, 60_000  # of the mixture that sorts frames by sound
RELEVANCE = 8  # frames of a sound at which their mean counts half
SUMMARY = 60  # principal axes of the supervector that join the other views
SPEECH_DB = 25  # below the recording's peak

Views = dict[str, Floats]  # embeddings [clips, width] of several kinds


class Heard(NamedTuple):
    cepstra: Samples  # [frames, CEPSTRA]
    loud: np.ndarray  # [frames]
    f0: Floats  # [frames]


def hear(samples: Samples) -> Heard:
    power = mel_power(samples, BANDS) + 1e-10
    level = 10 * np.log10(power.sum(1))
    cepstra = fft.dct(np.log(power), norm="ortho")[:, :CEPSTRA]
    return Heard(cepstra, level >= np.percentile(level, 98) - SPEECH_DB, pitch(samples)[: len(level)])


def views(known: Sequence[Heard], *others: Sequence[Heard]) -> list[Views]:
    """Embeddings of each set of clips, by a verifier that is fitted to the first. It uses no labels."""
    supervector = _fit_sounds(known)
    kinds = {"spectrum": _spectrum, "prosody": _prosody, "sounds": supervector}
    sets = [
        {name: np.array([*map(describe, clips)], float) for name, describe in kinds.items()}
        for clips in (known, *others)
    ]
    axes = principal_axes(sets[0]["sounds"] - sets[0]["sounds"].mean(0), SUMMARY)[1]
    joined = [np.hstack([own["spectrum"], own["prosody"], own["sounds"] @ axes]) for own in sets]
    mean, deviation = joined[0].mean(0), joined[0].std(0) + 1e-9
    return [own | {"joined": (rows - mean) / deviation} for own, rows in zip(sets, joined, strict=True)]


def _spectrum(heard: Heard) -> Floats:
    """Voice and channel: the cepstra of speech, their movement, and those of the pauses."""
    speech, level = heard.cepstra[heard.loud], heard.cepstra[:, 0]
    quiet = heard.cepstra[level <= np.percentile(level, 20)]
    moving = np.gradient(heard.cepstra, axis=0)[heard.loud]
    return np.concatenate([speech.mean(0), speech.std(0), moving.std(0), quiet.mean(0)])


def _prosody(heard: Heard) -> Floats:
    """Melody and timing, which conversion keeps."""
    voiced = (heard.f0 > 0) & heard.loud
    notes = np.log(heard.f0[voiced]) if voiced.sum() > 2 else np.zeros(3)
    steps, level = np.diff(notes), heard.cepstra[:, 0]
    melody = [np.median(notes), *np.percentile(notes - np.median(notes), [5, 25, 75, 95]), notes.std()]
    melody += [
        *np.percentile(steps, [10, 25, 50, 75, 90]),
        *(third.mean() - notes.mean() for third in np.array_split(notes, 3)),
    ]
    first, last = np.flatnonzero(heard.loud)[[0, -1]]
    spoken = last + 1 - first
    spans = [first, len(level) - last, spoken, heard.loud.sum(), voiced.sum()]
    spans += [np.diff(mask).sum() for mask in (heard.loud, voiced)]
    rhythm = np.abs(fft.rfft(level - level.mean(), max(len(level), 512))) ** 2
    hertz = np.linspace(0, 50, len(rhythm))
    beats = np.histogram(hertz, [0, 1, 2, 3, 4, 6, 8, 12, 20, 50], weights=rhythm / len(level) ** 2)[0]
    loudness = np.percentile(level, [5, 25, 50, 75, 90, 99])
    return np.concatenate([melody, np.log1p(spans), np.log(beats + 1e-6), loudness])


def _fit_sounds(recordings: Sequence[Heard]) -> Callable[[Heard], Floats]:
    """How each sound of a Gaussian mixture is shifted in a recording, and how often it comes.

    The recording's mean is taken out first, so a fixed or random filter does not hide the speaker.
    """
    from sklearn.mixture import GaussianMixture

    def frames(heard: Heard) -> Samples:
        cepstra = heard.cepstra[:, :20] - heard.cepstra[heard.loud, :20].mean(0)
        return np.hstack([cepstra, np.gradient(cepstra[:, :10], axis=0)])

    random, share = np.random.default_rng(0), MOST_FRAMES // len(recordings) + 1
    some = np.concatenate([random.permutation(frames(heard))[:share] for heard in recordings])
    mixture = GaussianMixture(
        min(SOUNDS, len(some)), covariance_type="diag", tol=0.02, reg_covar=1e-3, random_state=0
    )
    mixture.fit(some.astype(float))

    def supervector(heard: Heard) -> Floats:
        shares = mixture.predict_proba(own := frames(heard))
        counts = shares.sum(0)[:, None]
        shifts = (shares.T @ own - counts * mixture.means_) / (counts + RELEVANCE)
        scale = np.sqrt(mixture.weights_[:, None] / mixture.covariances_)
        return np.append(shifts * scale, np.sqrt(counts / len(own)))

    return supervector
