"""What the attacker's verifier hears in a clip. `privacy` then trains its back ends on other speakers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft
from sklearn.mixture import GaussianMixture

from gbvvc_jax.anonymize.vocoder import Floats, pitch
from gbvvc_jax.audio.spectra import mel_power
from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.privacy.backends import principal_axes

BANDS, CEPSTRA = 60, 30
SOUNDS, MOST_FRAMES = 32, 60_000  # of the mixture that sorts frames by sound
RELEVANCE = 8  # frames of a sound at which their mean counts half
SUMMARY = 60  # principal axes of the supervector that join the other views
SPEECH_DB = 25  # below the recording's peak

Views = dict[str, Floats]  # embeddings [clips, width] of several kinds


class ClipFeatures(NamedTuple):
    cepstra: Samples  # [frames, CEPSTRA]
    loud: np.ndarray  # [frames]
    f0: Floats  # [frames]


def clip_features(samples: Samples) -> ClipFeatures:
    power = mel_power(samples, BANDS) + 1e-10
    level = 10 * np.log10(power.sum(1))
    cepstra = fft.dct(np.log(power), norm="ortho")[:, :CEPSTRA]
    return ClipFeatures(cepstra, level >= np.percentile(level, 98) - SPEECH_DB, pitch(samples)[: len(level)])


def views(known: Sequence[ClipFeatures], *others: Sequence[ClipFeatures]) -> list[Views]:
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


def _spectrum(clip: ClipFeatures) -> Floats:
    """Voice and channel: the cepstra of speech, their movement, and those of the pauses."""
    speech, level = clip.cepstra[clip.loud], clip.cepstra[:, 0]
    quiet = clip.cepstra[level <= np.percentile(level, 20)]
    moving = np.gradient(clip.cepstra, axis=0)[clip.loud]
    return np.concatenate([speech.mean(0), speech.std(0), moving.std(0), quiet.mean(0)])


def _prosody(clip: ClipFeatures) -> Floats:
    """Melody and timing, which conversion keeps."""
    voiced = (clip.f0 > 0) & clip.loud
    notes = np.log(clip.f0[voiced]) if voiced.sum() > 2 else np.zeros(3)
    steps, level = np.diff(notes), clip.cepstra[:, 0]
    melody = [np.median(notes), *np.percentile(notes - np.median(notes), [5, 25, 75, 95]), notes.std()]
    melody += [
        *np.percentile(steps, [10, 25, 50, 75, 90]),
        *(third.mean() - notes.mean() for third in np.array_split(notes, 3)),
    ]
    first, last = np.flatnonzero(clip.loud)[[0, -1]]
    spoken = last + 1 - first
    spans = [first, len(level) - last, spoken, clip.loud.sum(), voiced.sum()]
    spans += [np.diff(mask).sum() for mask in (clip.loud, voiced)]
    rhythm = np.abs(fft.rfft(level - level.mean(), max(len(level), 512))) ** 2
    hertz = np.linspace(0, 50, len(rhythm))
    beats = np.histogram(hertz, [0, 1, 2, 3, 4, 6, 8, 12, 20, 50], weights=rhythm / len(level) ** 2)[0]
    loudness = np.percentile(level, [5, 25, 50, 75, 90, 99])
    return np.concatenate([melody, np.log1p(spans), np.log(beats + 1e-6), loudness])


def _fit_sounds(recordings: Sequence[ClipFeatures]) -> Callable[[ClipFeatures], Floats]:
    """How each sound of a Gaussian mixture is shifted in a recording, and how often it comes.

    The recording's mean is taken out first, so a fixed or random filter does not hide the speaker.
    """

    def frames(clip: ClipFeatures) -> Samples:
        cepstra = clip.cepstra[:, :20] - clip.cepstra[clip.loud, :20].mean(0)
        return np.hstack([cepstra, np.gradient(cepstra[:, :10], axis=0)])

    random, share = np.random.default_rng(0), MOST_FRAMES // len(recordings) + 1
    some = np.concatenate([random.permutation(frames(clip))[:share] for clip in recordings])
    mixture = GaussianMixture(
        min(SOUNDS, len(some)), covariance_type="diag", tol=0.02, reg_covar=1e-3, random_state=0
    )
    mixture.fit(some.astype(float))

    def supervector(clip: ClipFeatures) -> Floats:
        shares = mixture.predict_proba(own := frames(clip))
        counts = shares.sum(0)[:, None]
        shifts = (shares.T @ own - counts * mixture.means_) / (counts + RELEVANCE)
        scale = np.sqrt(mixture.weights_[:, None] / mixture.covariances_)
        return np.append(shifts * scale, np.sqrt(counts / len(own)))

    return supervector
