"""Whether more severe cases are detected more often."""

from functools import partial

import numpy as np

from gbvvc_jax.confounds.columns import parse_numbers
from gbvvc_jax.confounds.covariate import Covariate
from gbvvc_jax.evaluation.types import Severity
from gbvvc_jax.report.blocks import Axes, Block, Cell, Number, Panel, Plot, Section, Table, label, p_value
from gbvvc_jax.report.names import heading
from gbvvc_jax.report.strips import draw_strips
from gbvvc_jax.report.study import Study
from gbvvc_jax.training.protocol import Protocol, Role

FEWEST_IN_A_MEAN = 3


def section(study: Study) -> Section:
    """Give the paper's Table 3, and scores by band of severity."""
    blocks: list[Block] = []
    if severity := study.evaluation.severity:
        table = severity_table(study.evaluation.protocol, severity, FEWEST_IN_A_MEAN if study.public else 1)
        blocks = [table, *_plot(study, severity.column)]
    return Section("Severity", blocks)


def severity_table(protocol: Protocol, severity: Severity, fewest: int) -> Table:
    """Lay out each detector's figures. A mean of fewer than `fewest` subjects is withheld."""

    def line(role: Role) -> list[Cell]:
        figures = severity.detectors[role.key]
        groups = figures.right, figures.wrong
        # Either mean gives the other away to somebody who knows the cohort's.
        hidden = any(0 < group.subjects < fewest for group in groups)
        # And two models' means give away the one subject on whom they disagree.
        hidden |= fewest > 1 and role != protocol.headline and severity.disagreements == 1
        return [
            heading(role),
            *(x for g in groups for x in (g.subjects, Number(None if hidden else g.mean, ".2f"))),
            p_value(figures.welch_p),
            Number.of(figures.spearman, ".2f"),
            p_value(figures.spearman_p),
        ]

    caption = (
        f"“{severity.column}” within the positive class, as in the paper's Table 3. Welch's test is "
        "two-sided. Spearman's correlation is with a subject's score, and its p is by permutation."
    )
    caption += " Means that would give a subject's value away are withheld." * (fewest > 1)
    header = (
        "",
        "Classed right",
        "Mean if right",
        "Classed wrong",
        "Mean if wrong",
        "Welch p",
        "Spearman",
        "p",
    )
    return Table("severity", caption, header, [*map(line, protocol.detectors)])


def _plot(study: Study, column: str) -> list[Plot]:
    """By band, so that nobody's exact severity is shown."""
    held_out = study.held_out
    values = parse_numbers(study.corpus.subjects.covariates[column])[held_out.subject]
    values[held_out.truth != held_out.positive] = np.nan
    bands = Covariate(column, np.where(np.isnan(values), "", np.char.mod("%g", values)), values).groups()
    if not (bands := {band: members for band, members in bands.items() if members.sum() >= FEWEST_IN_A_MEAN}):
        return []
    band = np.select(list(bands.values()), range(len(bands)), -1)

    def draw(role: Role, axes: Axes) -> None:
        own = held_out.detectors[role.key].among(band >= 0)
        draw_strips(axes, own.score, band[band >= 0], own.vote == held_out.positive, list(bands))
        axes.set(title=heading(role), ylabel=label(column, 20))

    height, detectors = 1.7 + 0.5 * len(bands), study.evaluation.protocol.detectors
    panels = [Panel(role.key, partial(draw, role), height) for role in detectors]
    return [Plot("severity", "Scores of positive subjects by band of severity, with medians.", panels)]
