"""Unlearning covariates in a fold's linear score. docs/confounds.md compares this with other ways.

An adversary, or regressing out, frees the scores of the training subjects, whom a model with thousands of
features knows by heart. New subjects' scores still follow the covariate. So the target is changed until the
scores of held-out training subjects no longer follow it within their class.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.covariate import Covariate
from gbvvc_jax.confounds.propensity import design, main_columns, propensity
from gbvvc_jax.support.numbers import Floats
from gbvvc_jax.training.ridge import leave_one_out

MOST_SUBJECTS = 1500  # on whom the amounts are estimated, since the time grows with their cube
MOST_PLAIN = 6  # columns of one covariate, such as its commonest categories. Each adds a little noise
PLAIN = 0.5  # scales them, so that a number varies as much as a propensity can
LEAST_VARIANCE = 0.01  # of a column within the classes. With less, it can hardly be told from the class


def nuisance_columns(covariates: Sequence[Covariate], label: NDArray[np.integer]) -> Floats:
    """Return the centred columns [subjects, columns] that a score must not follow within a class.

    They are what each covariate foretells of each class but the first, and the covariates themselves. Without
    these, a fold learns their chance links to the class, and its held-out subjects then score below chance.
    """
    designs = [design([each], len(label)) for each in covariates]
    foretold = [propensity(own, label == each) for own in designs for each in np.unique(label)[1:]]
    plain = [PLAIN * main_columns(each)[:, :MOST_PLAIN] for each in covariates]
    found = np.column_stack([*foretold, *plain])
    return found - found.mean(0, keepdims=True)


def unlearned_targets(
    rows: Floats,
    subject: NDArray[np.integer],
    targets: Floats,
    nuisance: Floats,
    weight: Floats,
    noise: float,
) -> Floats:
    """Subtract so much of the nuisance from the targets that held-out scores do not depend on it.

    Args:
        rows: A fold's standardized training rows, [rows, features].
        subject: Each row's subject, counted from 0.
        targets: Whether each subject is in each class but the first, [subjects, classes - 1].
        nuisance: What `nuisance_columns` gives, [subjects, columns].
        weight: Each subject's weight.
        noise: The root of the ridge penalty.

    Returns:
        New targets, [subjects, classes - 1].
    """
    kept = np.random.default_rng(0).permutation(len(weight)) < MOST_SUBJECTS
    weight, classes = weight[kept] / weight[kept].sum(), np.column_stack([np.ones(kept.sum()), targets[kept]])
    held_out = leave_one_out(rows[kept[subject]], (kept.cumsum() - 1)[subject[kept[subject]]], weight, noise)
    within = nuisance[kept] - classes @ np.linalg.lstsq(classes, nuisance[kept])[0]
    variance, axes = np.linalg.eigh(within.T @ (within * weight[:, None]))
    whitening = axes / np.sqrt(variance + LEAST_VARIANCE)[None]
    slopes = (within @ whitening * weight[:, None]).T @ held_out  # of the scores on the nuisance, by target
    reach = slopes @ nuisance[kept] @ whitening
    # Where speech does not show a covariate, its reach is as small as chance, and nothing is subtracted.
    shrunk = reach.T @ reach + np.eye(len(reach)) / len(weight)
    return targets - nuisance @ whitening @ np.linalg.solve(shrunk, reach.T @ slopes @ targets[kept])
