"""Rotations that map one set of embeddings onto another, with or without paired rows.

Wasserstein-Procrustes is that of Grave, Joulin and Berthet (2019), with the settings of Champion's thesis.
"""

import numpy as np

from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.support.threads import one_blas_thread

MOST_IN_RELAXATION = 1000  # rows
FIRST_BATCH, FIRST_STEPS, EPOCHS = 8, 512, 6
REFITS = 20


def procrustes(protected: Floats, clear: Floats) -> Floats:
    """Return the orthogonal R that brings each row of `protected @ R` closest to that row of `clear`."""
    return _orthogonal(protected.T @ clear)


@one_blas_thread()
def wasserstein_procrustes(protected: Floats, clear: Floats, seed: int = 0) -> Floats:
    """Find the rotation from protected to clear embeddings, without knowing which rows belong together.

    Args:
        protected: Rows of unit length, [rows, width].
        clear: Rows of unit length and the same width. Their number may differ.
        seed: For drawing batches.

    Returns:
        An orthogonal R [width, width], such that the rows of `protected @ R` lie near rows of `clear`.
    """
    random = np.random.default_rng(seed)

    def batches(size: int) -> tuple[Floats, Floats]:
        size = min(size, len(protected), len(clear))
        source, target = (rows[random.choice(len(rows), size, replace=False)] for rows in (protected, clear))
        return source, target

    relaxed = rotation = _relaxed(*batches(MOST_IN_RELAXATION))
    for epoch in range(EPOCHS):
        for _ in range(FIRST_STEPS >> epoch):
            source, target = batches(FIRST_BATCH << epoch)
            plan = sinkhorn(-source @ rotation @ target.T, 0.05)
            rotation = _orthogonal(rotation + 10 / len(source) * source.T @ plan @ target)
    # Small batches can lose a good start, so the attacker keeps whichever fits best. That needs no pairs.
    starts = rotation, relaxed, _by_moments(protected, clear)
    fits = [_refitted(protected, clear, start) for start in starts]
    return max(fits, key=lambda fit: (protected @ fit @ clear.T).max(1).mean())


def sinkhorn(cost: Floats, regularization: float, steps: int = 20) -> Floats:
    """Match rows to columns softly and at low cost, by Sinkhorn's algorithm.

    Args:
        cost: The cost of each pairing, [rows, columns].
        regularization: The larger it is, the softer the matching.
        steps: The number of iterations.

    Returns:
        Weights [rows, columns]. Each row sums to 1, and the columns have equal sums.
    """
    cost = cost - cost.min(1, keepdims=True)
    kernel = np.exp(np.maximum((cost.min(0) - cost) / regularization, -30))  # no row underflows
    rows = np.ones(len(cost), cost.dtype)
    for _ in range(steps):
        columns = 1 / (rows @ kernel)
        rows = 1 / (kernel @ columns)
    return rows[:, None] * kernel * columns


def _orthogonal(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def _relaxed(protected: Floats, clear: Floats) -> Floats:
    """Find a first rotation by matching Gram matrices, which no rotation changes (convex; Frank-Wolfe)."""

    # With square-rooted singular values, a Gram matrix is U S U'. It is kept as those thin factors.
    (source, a, _), (target, c, _) = (
        np.linalg.svd(rows.astype(np.float32), full_matrices=False) for rows in (protected, clear)
    )
    c *= np.linalg.norm(a) / max(float(np.linalg.norm(c)), 1e-30)
    plan = np.full((len(source), len(target)), 1 / len(source), np.float32)
    for step in range(1, 101):
        seen = a[:, None] * (source.T @ plan)
        gradient = (
            source @ (a[:, None] * seen) + ((plan @ target) * c - 2 * source @ (seen @ target)) * c @ target.T
        )
        plan += 2 / (2 + step) * (sinkhorn(gradient, 0.05) - plan)
    return procrustes(protected, plan @ clear)


def _by_moments(protected: Floats, clear: Floats) -> Floats:
    """Rotate principal axes onto principal axes, each pointing along its longer tail."""

    def axes(rows: Floats) -> Floats:
        found = np.linalg.eigh(rows.T @ rows)[1]
        return found * np.where(((rows @ found) ** 3).sum(0) < 0, -1, 1)

    return axes(protected) @ axes(clear).T


def _refitted(protected: Floats, clear: Floats, rotation: Floats) -> Floats:
    """Match the full sets, harden the matching, and refit until nearest neighbours stay the same."""
    match = sinkhorn(-protected @ rotation @ clear.T, 0.025).argmax(1)
    for _ in range(REFITS):
        rotation = procrustes(protected, clear[match])
        before, match = match, (protected @ rotation @ clear.T).argmax(1)
        if np.array_equal(before, match):
            break
    return rotation
