"""A study's one verdict in words, with its reason and the figure that it rests on."""

from gbvvc_jax.evaluation.findings import Detection, Findings
from gbvvc_jax.evaluation.types import Adjusted, Evaluation
from gbvvc_jax.report.blocks import Number, p_value
from gbvvc_jax.report.names import figure, quoted
from gbvvc_jax.support.text import counted

OPENINGS = {"yes": "Detected, in this corpus", "no": "Not detected", "unclear": "Unclear"}


def verdict(evaluation: Evaluation, found: Findings) -> str:
    """Say whether the condition is detected, why, and on which figure that rests."""
    detection = found.detection
    return f"{OPENINGS[detection.detected]}: {detection.reason}. {_grounds(evaluation, found)}".strip()


def _grounds(evaluation: Evaluation, found: Findings) -> str:
    match found.detection:
        case Detection.TOO_EARLY | Detection.UNKNOWN:
            return ""
        case Detection.EQUIPMENT:
            return (
                f"They differ in {quoted(found.equipment)}, and that alone gives an AUC of "
                f"{Number(evaluation.equipment_auc, '.2f')}."
            )
        case Detection.NO_OVERLAP | Detection.CONFOUNDED if found.nested:
            return f"They share no value of {quoted(found.nested)}, so the data cannot tell."
        case Detection.CONFOUNDED if evaluation.adjusted_for_all:
            return f"{_among_alike(evaluation.adjusted_for_all, evaluation)}."
    adjusted, test = evaluation.adjusted, evaluation.retraining.permutation
    auc = (
        _among_alike(adjusted, evaluation) if adjusted else f"The AUC is {figure(evaluation.headline, 'auc')}"
    )
    is_shown = found.is_tested and found.detection is not Detection.NO_OVERLAP
    return f"{auc}{f', and p = {p_value(test.p_value)}' * is_shown}."


def _among_alike(adjusted: Adjusted, evaluation: Evaluation) -> str:
    names = quoted(adjusted.covariates)
    if lacking := evaluation.overview.scored_subjects - adjusted.subjects:
        names += f" (without {counted(lacking, 'subject')} for whom a value is missing)"
    if not adjusted.auc:
        return f"The overlap in {names} is {adjusted.overlap:.0%}, so the data cannot tell"
    return f"Among people alike in {names}, the AUC is {Number.of(adjusted.auc)}"
