"""Simpler models on the same folds."""

from collections.abc import Mapping

from gbvvc_jax.evaluation.types import Baseline, BaselineKind, Evaluation
from gbvvc_jax.report.blocks import Cell, Section, Table
from gbvvc_jax.report.names import BASELINES, difference, figure, heading
from gbvvc_jax.report.study import Study


def section(study: Study) -> Section:
    """Set the network beside the baselines."""
    evaluation = study.evaluation
    return Section(
        "Baselines", [_baselines(evaluation, evaluation.baselines)] if evaluation.baselines else []
    )


def _baselines(evaluation: Evaluation, baselines: Mapping[BaselineKind, Baseline]) -> Table:
    models = [(heading(evaluation.protocol.headline), evaluation.headline, None)]
    rows: list[list[Cell]] = [
        [
            title,
            *(figure(figures, name) for name in ("subject_accuracy", "balanced_accuracy", "auc")),
            *(difference(gain, name) for name in ("balanced_accuracy", "auc")),
        ]
        for title, figures, gain in (
            *models,
            *((BASELINES[k], b.performance, b.gain) for k, b in baselines.items()),
        )
    ]
    caption = (
        "Simpler models on the same folds and subjects. The network's lead is paired by subject, and the "
        "findings rest on its interval: two intervals can overlap while the lead is clear. Logistic "
        "regression trains on all of a training subject's recordings, while the network leaves some for "
        "the speaker probes."
    )
    if (step := baselines[BaselineKind.LOGISTIC].row_step or 1) > 1:
        caption += f" Logistic regression was fitted to one in {step} of each subject's rows."
    if BaselineKind.NON_SPEECH in baselines:
        caption += " The control gets only the spectrum of each subject's pauses."
    leads = "Network's lead in balanced accuracy", "Network's lead in AUC"
    return Table("baselines", caption, ("", "Subject accuracy", "Balanced accuracy", "AUC", *leads), rows)
