"""Each covariate against the class, and what is left of the detector's AUC beyond them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.association import association
from gbvvc_jax.confounds.covariate import Covariate, Kind, subgroups
from gbvvc_jax.confounds.propensity import design
from gbvvc_jax.evaluation.adjusted import Alike, adjusted
from gbvvc_jax.evaluation.intervals import wilson
from gbvvc_jax.evaluation.scores import HeldOut, Scores
from gbvvc_jax.evaluation.statistics import Sample
from gbvvc_jax.evaluation.types import Adjusted, CovariateCheck, Subgroup
from gbvvc_jax.support.numbers import Floats


def check(
    covariate: Covariate, truth: NDArray[np.integer], held_out: HeldOut, headline: Scores
) -> CovariateCheck:
    """Test a covariate against everybody's class, `truth`, and score the `headline` within its groups."""

    def subgroup(name: str, members: NDArray[np.bool_]) -> Subgroup:
        own, scores = Sample(held_out.truth[members], held_out.positive), headline.among(members)
        accuracy = wilson(scores.vote == own.truth)
        return Subgroup(name, len(own.truth), int(own.is_positive.sum()), accuracy, own.auc(scores))

    found = association(covariate, truth)
    is_shown = not covariate.left_out and (not covariate.is_condition or found.is_suspect)
    groups = subgroups(covariate, held_out.subject) if is_shown else {}
    return CovariateCheck(
        **vars(found),
        given=covariate.kind is Kind.COLUMN,
        left_out=covariate.left_out or None,
        missing=int((covariate.text == "").sum()),
        subgroups=tuple(subgroup(name, members) for name, members in groups.items()),
        means=covariate.class_means(truth) if covariate.is_condition and not covariate.left_out else (),
    )


def beyond_covariates(
    known: Sequence[Covariate],
    chosen: Sequence[Covariate],
    checks: Sequence[CovariateCheck],
    held_out: HeldOut,
    score: Floats,
    logistic: Floats | None,
) -> tuple[Adjusted | None, Adjusted | None]:
    """Adjust for the chosen covariates, and then also for all others that may differ between the classes.

    Args:
        known: Every covariate.
        chosen: Those to adjust for.
        checks: Their tests against the class.
        held_out: The scored subjects, with and without the condition.
        score: The headline detector's scores of them.
        logistic: The logistic baseline's.

    Returns:
        The two sets of figures. Either is None if it would add no covariate.
    """
    names, is_positive = {each.name for each in chosen}, held_out.truth == held_out.positive
    suspect = {c.name for c in checks if c.kind is not Kind.VOICE and c.is_suspect}
    others = [each for each in known if each.name in suspect - names]

    def of(covariates: Sequence[Covariate], rival: Floats | None = None) -> Adjusted:
        return adjusted([each.among(held_out.subject) for each in covariates], is_positive, score, rival)

    return of(chosen, logistic) if chosen else None, of([*chosen, *others]) if others else None


def equipment_auc(
    equipment: Sequence[Covariate], chosen: Sequence[Covariate], held_out: HeldOut, non_speech: Floats | None
) -> float | None:
    """Return how well the equipment alone tells the class, beyond the user's columns that are adjusted for.

    A column such as the site may account for all of it, and is known exactly.

    Args:
        equipment: The conditions that differ between the classes.
        chosen: The covariates that are adjusted for.
        held_out: The scored subjects, with and without the condition.
        non_speech: The scores of the control, if it beats chance.
    """
    parts = [
        part[held_out.subject] for each in equipment if each.profile is not None for part in each.profile.T
    ]
    parts = [np.where(np.isnan(x), np.nanmedian(x), x) for x in parts if np.isfinite(x).any()]
    columns = [each.among(held_out.subject) for each in chosen if each.kind is Kind.COLUMN]
    alike = Alike(design(columns, len(held_out.subject)), held_out.truth == held_out.positive)
    found = [0.5 + abs(alike.auc(part) - 0.5) for part in parts if np.ptp(part) >= 1]
    return max([*found, *([] if non_speech is None else [alike.auc(non_speech)])], default=None)
