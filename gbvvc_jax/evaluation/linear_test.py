"""The permutation test that retrains the detector's linear model, for which it needs no device."""

from collections.abc import Sequence

import numpy as np

from gbvvc_jax.confounds.covariate import Covariate, complete
from gbvvc_jax.confounds.propensity import design, shuffled_within, strata
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.evaluation.adjusted import Alike
from gbvvc_jax.evaluation.types import ENOUGH, PermutationTest
from gbvvc_jax.fields.recipe import Recipe
from gbvvc_jax.support.threads import one_blas_thread
from gbvvc_jax.training.ridge import of_subjects


def linear_test(
    corpus: Corpus, positive: int, covariates: Sequence[Covariate], recipe: Recipe
) -> PermutationTest:
    """Test whether speech tells the class among people who are alike in the covariates.

    The labels are shuffled within strata of the covariates, until `ENOUGH` shuffles have done as well as
    the true labels (Besag and Clifford, 1991). Each subject is held out in turn.

    Args:
        corpus: The rows and labels.
        positive: The number of the class with the condition.
        covariates: Those to adjust for, if any. A subject who lacks one takes no part.
        recipe: Its seed, noise and number of permutations apply.
    """
    kept = complete(covariates, len(corpus.subjects.ids))
    is_positive = corpus.subjects.class_numbers[kept] == positive
    if min(is_positive.sum(), (~is_positive).sum()) < 2:
        return PermutationTest(None, ())
    held_out = of_subjects(corpus, kept, recipe.train.noise or 1)
    columns = design([each.among(kept) for each in covariates], len(is_positive))

    def statistic(labels: np.ndarray) -> float:
        alike = Alike(columns, labels)
        return alike.auc(held_out @ (labels - alike.propensity))

    with one_blas_thread():
        observed, stratum = statistic(is_positive), strata(columns, is_positive)
        random, as_good = np.random.default_rng([recipe.seed, 1]), 0
        null: list[float] = []
        while len(null) < recipe.stats.permutations and as_good < ENOUGH:
            null.append(statistic(is_positive[shuffled_within(stratum, random)]))
            as_good += PermutationTest(observed, (null[-1],)).as_good
    return PermutationTest(
        observed, tuple(null), tuple(each.name for each in covariates), recipe.stats.permutations
    )
