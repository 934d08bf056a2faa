"""The attacker's speaker verifiers, which turn clips into embeddings.

The package `privacy` then scores those, with back ends that it trains on other speakers.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft
from sklearn.mixture import GaussianMixture

from gbvvc_jax.anonymize.vocoder import pitch
from gbvvc_jax.audio.spectra import mel_power
from gbvvc_jax.audio.waveform import Samples
from gbvvc_jax.privacy.backends import principal_axes
from gbvvc_jax.support.numbers import Floats

BANDS, CEPSTRA = 60, 30
SOUNDS, MOST_FRAMES = 32, 60_000  # of the mixture that sorts frames by sound
RELEVANCE = 8  # the relevance factor: with this many frames of a sound, their mean gets half the weight
SUMMARY = 60  # principal axes of the supervector that go into the `joined` embedding
SPEECH_DB = 25  # frames within this many dB of the clip's peak count as speech

Views = dict[str, Floats]  # embeddings [clips, width], by the name of their verifier


class ClipFeatures(NamedTuple):
    """The features of one clip, every 10 ms, from which all verifiers make their embeddings."""

    cepstra: Samples  # [frames, CEPSTRA]
    loud: np.ndarray  # bool [frames], whether a frame counts as speech
    f0: Floats  # [frames], in Hz; 0 where unvoiced


def clip_features(samples: Samples) -> ClipFeatures:
    """Return the mel cepstra, speech frames and pitch of a clip's `samples` at 16 kHz."""
    power = mel_power(samples, BANDS) + 1e-10
    level = 10 * np.log10(power.sum(1))
    cepstra = fft.dct(np.log(power), norm="ortho")[:, :CEPSTRA]
    return ClipFeatures(cepstra, level >= np.percentile(level, 98) - SPEECH_DB, pitch(samples)[: len(level)])


def embed_clips(known: Sequence[ClipFeatures], *others: Sequence[ClipFeatures]) -> list[Views]:
    """Fit the verifiers to the `known` clips, without labels, and embed these and each set of `others`.

    Returns:
        For each set, `known` first, the embeddings `spectrum`, `prosody`, `sounds` and `joined`.
    """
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
    """Describe voice and channel: the cepstra of speech, their movement, and those of the pauses."""
    speech, level = clip.cepstra[clip.loud], clip.cepstra[:, 0]
    quiet = clip.cepstra[level <= np.percentile(level, 20)]
    moving = np.gradient(clip.cepstra, axis=0)[clip.loud]
    return np.concatenate([speech.mean(0), speech.std(0), moving.std(0), quiet.mean(0)])


def _prosody(clip: ClipFeatures) -> Floats:
    """Describe melody and timing, which conversion keeps."""
    voiced = (clip.f0 > 0) & clip.loud
    log_f0 = np.log(clip.f0[voiced]) if voiced.sum() > 2 else np.zeros(3)
    steps, level = np.diff(log_f0), clip.cepstra[:, 0]
    melody = [np.median(log_f0), *np.percentile(log_f0 - np.median(log_f0), [5, 25, 75, 95]), log_f0.std()]
    melody += [
        *np.percentile(steps, [10, 25, 50, 75, 90]),
        *(third.mean() - log_f0.mean() for third in np.array_split(log_f0, 3)),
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
    """Fit a Gaussian mixture of sounds, and return a function that gives a clip's supervector.

    That says how each sound is shifted in the clip, and how often it occurs. The clip's mean is subtracted
    first, so a fixed or random filter does not hide the speaker.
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
