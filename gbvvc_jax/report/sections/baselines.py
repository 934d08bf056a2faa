"""Simpler models, and covariates that could explain the result."""

from collections.abc import Mapping

from gbvvc_jax.evaluation.covariates import FEWEST_SHOWN
from gbvvc_jax.evaluation.types import Baseline, BaselineKind, Evaluation
from gbvvc_jax.report.blocks import Cell, Number, Section, Table, p_value
from gbvvc_jax.report.names import BASELINES, difference, figure, heading, named
from gbvvc_jax.report.study import Study


def section(study: Study) -> Section:
    """Set the network beside the baselines, and test each covariate against the class."""
    evaluation = study.evaluation
    tables = [_baselines(evaluation, evaluation.baselines)] if evaluation.baselines else []
    tables += [_covariates(evaluation), _subgroups(evaluation)]
    return Section("Baselines", [table for table in tables if table.rows])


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
    leads = "Network's lead in balanced accuracy", "Network's lead in AUC"
    return Table("baselines", caption, ("", "Subject accuracy", "Balanced accuracy", "AUC", *leads), rows)


def _covariates(evaluation: Evaluation) -> Table:
    rows: list[list[Cell]] = [
        [
            c.name,
            c.missing,
            Number(c.cramers_v, ".2f"),
            p_value(c.p_value),
            "yes" * c.nested,
            c.left_out or "",
        ]
        for c in evaluation.covariates
    ]
    caption = (
        "Do the classes differ in anything else? Cramér's V runs from 0 (not at all) to 1 (it tells the "
        "class). p is by chi-squared, by permutation where groups are small, and for numbers by "
        "Kruskal-Wallis. It is not corrected for the others. A covariate is nested if none of its values "
        "occurs in two classes."
    )
    header = ("Covariate", "Missing", "Cramér's V", "p", "Nested", "Left out, because")
    return Table("covariates", caption, header, rows)


def _subgroups(evaluation: Evaluation) -> Table:
    rows: list[list[Cell]] = [
        [check.name, g.name, g.subjects, g.positives, Number.of(g.subject_accuracy, ".1%"), Number.of(g.auc)]
        for check in evaluation.covariates
        for g in check.subgroups
    ]
    caption = (
        f"The {named(evaluation.protocol.headline)} within subgroups of {FEWEST_SHOWN} subjects or more. A "
        "detector that has learnt only a covariate falls to an AUC of 0.5 within its groups. Among so many "
        "intervals, some differ by chance."
    )
    header = ("Covariate", "Group", "Subjects", "Positive", "Subject accuracy", "AUC")
    return Table("subgroups", caption, header, rows)
