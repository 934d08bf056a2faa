"""What else could explain the result: recording conditions and covariates, and the effect beyond them."""

import numpy as np

from gbvvc_jax.confounds.conditions import UNITS
from gbvvc_jax.confounds.covariate import FEWEST_SHOWN, Kind
from gbvvc_jax.evaluation.findings import differing_in
from gbvvc_jax.evaluation.types import Adjusted, Evaluation
from gbvvc_jax.report.blocks import (
    COLOURS,
    Axes,
    Block,
    Cell,
    Number,
    Panel,
    Plot,
    Section,
    Table,
    label,
    legend_below,
    p_value,
)
from gbvvc_jax.report.names import figure, named, quoted
from gbvvc_jax.report.study import Study

CAUSES = {Kind.EQUIPMENT: "equipment or room", Kind.VOICE: "perhaps the condition"}


def section(study: Study) -> Section:
    """Give the adjusted figures, and test each recording condition and covariate against the class."""
    evaluation = study.evaluation
    blocks: list[Block] = []
    if shown := evaluation.adjusted or evaluation.adjusted_for_all:
        blocks += [
            _adjusted(evaluation),
            *[_overlap(shown, evaluation.overview.positive)] * bool(shown.propensities),
        ]
    tables = [each(evaluation) for each in (_conditions, _covariates, _unlearned, _subgroups)]
    return Section("Confounds", [*blocks, *(table for table in tables if table.rows)])


def _adjusted(evaluation: Evaluation) -> Table:
    rows: list[list[Cell]] = [
        ["Nothing", evaluation.overview.scored_subjects, None, figure(evaluation.headline, "auc"), None, None]
    ]
    rows += [
        [
            ", ".join(each.covariates),
            each.subjects,
            Number(each.overlap, ".0%"),
            Number.of(each.auc),
            Number(each.covariates_auc),
            Number.of(each.gain, "+.3f"),
        ]
        for each in (evaluation.adjusted, evaluation.adjusted_for_all)
        if each
    ]
    caption = (
        f"The {named(evaluation.protocol.headline)} beyond the covariates, in the subjects who have them "
        "all. The overlap is the share of the "
        "study's information that is left for comparing people who are alike. Where it is too small, the "
        "data cannot tell, and no figure is given."
    )
    if evaluation.adjusted_for_all:
        caption += " The last line adds every other covariate that may differ between the classes."
    header = (
        "Adjusted for",
        "Subjects",
        "Overlap",
        "AUC among people alike",
        "AUC of covariates alone",
        "Speech adds",
    )
    return Table("adjusted", caption, header, rows)


def _overlap(adjusted: Adjusted, positive: str) -> Plot:
    def draw(axes: Axes) -> None:
        names, width = (label(positive, 20), "The others"), 1 / len(adjusted.propensities[0])
        for counts, name, sign, colour in zip(
            adjusted.propensities, names, (1, -1), COLOURS[1::-1], strict=True
        ):
            starts = width * np.arange(len(counts))
            axes.bar(
                starts,
                sign * np.array(counts),
                width,
                align="edge",
                color=colour,
                edgecolor="white",
                label=name,
            )
        axes.set(xlim=(0, 1), xlabel="Chance of being positive, by the covariates", ylabel="Subjects")
        axes.locator_params(axis="y", integer=True)
        axes.yaxis.set_major_formatter(lambda count, _: f"{abs(count):g}")
        legend_below(axes, 2)

    caption = (
        f"How far the classes overlap in {quoted(adjusted.covariates)}. Subjects can be compared only where "
        "there are bars both above and below."
    )
    return Plot("overlap", caption, [Panel("", draw, 2.8)])


def _conditions(evaluation: Evaluation) -> Table:
    differing, classes = differing_in(evaluation), evaluation.overview.classes
    rows: list[list[Cell]] = [
        [
            f"{c.name} ({UNITS[c.name]})" if c.name in UNITS else c.name,
            c.left_out or ("differs" if c.name in differing else "no sign"),
            *(
                Number(mean, ".5g" if abs(mean or 0) > 999 else ".3g")
                for mean in c.means or [None] * len(classes)
            ),
            p_value(c.p_value),
            CAUSES[c.kind],
        ]
        for c in evaluation.covariates
        if c.kind in CAUSES
    ]
    caption = (
        "Were the classes recorded alike? The figures are means over subjects, and p is by Kruskal-Wallis. "
        "The noise floor is also tested band by band, and the codec also by the holes that it leaves in the "
        "spectrum. A hum of -120 means that none was found. What the condition itself may cause is not "
        "adjusted for unless data.adjust names it."
    )
    header = ("Recording condition", "Finding", *(f"Class {each}" for each in classes), "p", "Caused by")
    return Table("conditions", caption, header, rows)


def _unlearned(evaluation: Evaluation) -> Table:
    rows: list[list[Cell]] = [
        [each.name, *(Number(share, ".0%") for share in (each.features, each.embedding, each.score))]
        for each in evaluation.unlearned
    ]
    caption = (
        "What is left of the covariates that training unlearned: the share of each one's variance within the "
        "classes that a fresh linear probe explains in held-out subjects. Chance gives about "
        f"{1 / max(evaluation.overview.scored_subjects, 1):.1%}. Another probe may find more."
    )
    return Table(
        "unlearned", caption, ("Covariate", "In the features", "In the embedding", "In the score"), rows
    )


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
        if c.kind not in CAUSES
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
