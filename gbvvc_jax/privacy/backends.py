"""The attackers: ways to score enrolled against tested embeddings, fitted to other speakers' embeddings.

A front end transforms each row. The rows of a recording or speaker are then averaged, and a back end scores
the averages: by their cosine, after linear discriminant analysis (LDA), or by probabilistic LDA (PLDA).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from gbvvc_jax.privacy.metrics import Ints
from gbvvc_jax.support.numbers import Floats

MOST_DIMENSIONS = 512
LANDMARKS = 64
TINY = 1e-30

FrontEnd = Callable[[Floats], Floats]  # [rows, width] -> [rows, dimensions]


def means_by(values: Floats, key: Ints) -> tuple[Floats, Ints, Ints]:
    """Average the rows of `values` [rows, width] that have the same `key` [rows].

    Returns:
        The means [keys, width] in ascending order of key, the position of each key's first row [keys], and
        the position of each row's mean [rows].
    """
    _, first, place, counts = np.unique(key, return_index=True, return_inverse=True, return_counts=True)
    members = sparse.csc_array((np.ones(len(key)), place, np.arange(len(key) + 1)))
    return members @ values / counts[:, None], first, place


def unit_length(rows: Floats) -> Floats:
    """Scale each of the `rows` to length 1. A row of zeros stays as it is."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), TINY)


def cosine(enrolled: Floats, tested: Floats) -> Floats:
    """Return the cosine similarity of each `enrolled` row with each `tested` row, [enrolled, tested]."""
    return unit_length(enrolled) @ unit_length(tested).T


def principal_axes(centred: Floats, most: int) -> tuple[Floats, Floats]:
    """Find up to `most` principal axes of the `centred` rows [rows, width].

    Returns:
        The variances, largest first, and their axes [width, axes]. Axes whose variance is only rounding
        error are left out.
    """
    basis = None
    if centred.shape[1] > 2 * min(len(centred), MOST_DIMENSIONS):  # first find a subspace that holds them
        mixing = np.random.default_rng(0).normal(size=(min(len(centred), 2 * MOST_DIMENSIONS), len(centred)))
        basis = np.linalg.qr((mixing @ centred).T)[0]
        centred = centred @ basis
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = np.flatnonzero(variances > variances[-1] * 1e-11)[::-1][:most]
    return variances[kept], axes[:, kept] if basis is None else basis @ axes[:, kept]


def front_ends(rows: Floats) -> dict[str, FrontEnd]:
    """Fit every front end to the attacker's training `rows` [rows, width], and return them by name."""
    mean, most = rows.mean(0), int(np.clip(len(rows) // 2, 1, MOST_DIMENSIONS))
    centred = rows - mean
    # Whitening undoes any linear disguise, and finds a speaker in the faintest direction.
    scale = np.where(np.ptp(rows, axis=0) > 0, centred.std(0), np.inf)
    variances, axes = principal_axes(centred / scale, most)
    whiten = axes / np.sqrt(variances) / scale[:, None]
    # Leaving the faintest directions faint amplifies less noise, which suits small training sets.
    variances, axes = principal_axes(centred, most)
    soften = axes / np.sqrt(variances + variances.sum() / max(len(variances), 1) / 100)

    # Nearness to landmarks shows what a mean hides: a speaker's spread, or which codes they use.
    some = centred[np.random.default_rng(0).permutation(len(rows))[: 16 * LANDMARKS]]
    distinct = np.sort(np.unique(some @ np.cos(np.arange(len(mean))), return_index=True)[1])
    landmarks = some[distinct[:LANDMARKS]] @ soften
    bandwidth = _squared_distances(some @ soften, landmarks).mean() / 2 + TINY
    return {
        "plain": lambda x: x,
        "centred": lambda x: x - mean,
        "whitened": lambda x: (x - mean) @ whiten,
        "normalized": lambda x: unit_length((x - mean) @ soften),
        "kernel": lambda x: np.exp(-_squared_distances((x - mean) @ soften, landmarks) / bandwidth),
    }


def _squared_distances(rows: Floats, others: Floats) -> Floats:
    return np.maximum((rows**2).sum(1)[:, None] + (others**2).sum(1) - 2 * rows @ others.T, 0)


class Discriminant(NamedTuple):
    """A fitted LDA, which also scores by PLDA.

    On its `axes`, the variance within a speaker is 1, and that between speakers of one group is `between`.
    """

    centres: dict[int, Floats]  # by group; -1 for a group that training lacks
    axes: Floats  # [dimensions, dimensions]
    between: Floats  # [dimensions]

    def project(self, rows: Floats, group: int) -> Floats:
        """Centre `rows` on the mean of their `group`, and project them onto the axes."""
        return (rows - self.centres.get(group, self.centres[-1])) @ self.axes

    def lda(self, enrolled: Floats, _: Ints, tested: Floats, __: float = 1) -> Floats:
        """Score by cosine, weighting each axis by the share of its variance that lies between speakers.

        It takes the arguments of `plda`, and uses only `enrolled` and `tested`.
        """
        weight = np.sqrt(self.between / (self.between + 1))
        return cosine(enrolled * weight, tested * weight)

    def plda(self, enrolled: Floats, recordings: Ints, tested: Floats, pooled: float = 1) -> Floats:
        """Score by two-covariance PLDA.

        Args:
            enrolled: Projected enrolments, [enrolled, dimensions].
            recordings: How many recordings each enrolment is the mean of, [enrolled].
            tested: Projected tests, [tested, dimensions].
            pooled: How many recordings a test is the mean of.

        Returns:
            Log-likelihood ratios of the same speaker against different ones, [enrolled, tested].
        """
        trust = self.between / (self.between + 1 / recordings[:, None])
        expected, noise = trust * enrolled, 1 / pooled
        variance, total = noise + self.between * (1 - trust), noise + self.between
        constant = (np.log(total / variance) - expected**2 / variance).sum(1, keepdims=True)
        return (constant + (1 / total - 1 / variance) @ (tested**2).T) / 2 + (expected / variance) @ tested.T


def fit_discriminant(rows: Floats, speaker: Ints, group: Ints) -> Discriminant:
    """Fit an LDA that tells speakers of one group apart.

    The less data a covariance has, the more it is shrunk towards a sphere, so no axis is ever ignored.

    Args:
        rows: Training embeddings, [rows, dimensions].
        speaker: Each row's speaker number.
        group: Each row's group number. Differences between groups do not count as those between speakers.

    Returns:
        The axes, the groups' means and the variances between speakers.
    """
    width = rows.shape[1]
    means, first, own = means_by(rows, speaker)
    centres, heads, place = means_by(means, group[first])
    by_group = dict(zip(group[first][heads].tolist(), centres, strict=True)) | {-1: means.mean(0)}
    if not width:
        return Discriminant(by_group, np.zeros((0, 0)), np.zeros(0))
    floor = np.eye(width) * (rows.var(0).mean() * 1e-6 + TINY)

    def covariance(deviations: Floats, freedom: int) -> Floats:
        sample, shrinkage = deviations.T @ deviations / max(freedom, 1), width / (width + freedom)
        return (1 - shrinkage) * sample + shrinkage * np.eye(width) * np.trace(sample) / width + floor

    between, axes = linalg.eigh(
        covariance(means - centres[place], len(means) - len(centres)),
        covariance(rows - means[own], len(rows) - len(means)),
    )
    noise = (1 / np.bincount(own)).mean()  # what a mean of few rows keeps of their variance
    return Discriminant(by_group, axes, np.maximum(between - noise, np.maximum(between, noise) / 10))


# Each attacker's front end, and back end.
ATTACKERS = {
    "cosine": ("plain", "cosine"),
    "centred_cosine": ("centred", "cosine"),
    "lda": ("whitened", "lda"),
    "plda": ("whitened", "plda"),
    "normalized_plda": ("normalized", "plda"),
    "kernel_plda": ("kernel", "plda"),
}
