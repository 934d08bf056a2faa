"""Each subject's score, and who is misclassified."""

from functools import partial

import numpy as np

from gbvvc_jax.report.blocks import Axes, Cell, Number, Panel, Plot, Section, Table, Text
from gbvvc_jax.report.names import heading, named
from gbvvc_jax.report.strips import draw_strips
from gbvvc_jax.report.study import Study
from gbvvc_jax.support.text import counted
from gbvvc_jax.training.protocol import Role

MOST_UNFOLDED = 25


def section(study: Study) -> Section:
    """Plot every subject, list the misclassified ones, and then all."""
    if not study.evaluation.statistics:
        return Section("Subjects", [])
    key = (
        "Subjects appear under aliases. The file aliases.csv, beside this page in the run's folder, says who "
        "is who. Keep that file to yourself."
    )
    blocks = [*[Text(key)] * study.public, _plot(study), _misclassified(study), _everybody(study)]
    return Section("Subjects", blocks)


def _plot(study: Study) -> Plot:
    held_out, classes = study.held_out, study.corpus.subjects.classes

    def draw(role: Role, axes: Axes) -> None:
        own = held_out.detectors[role.key]
        draw_strips(axes, own.score, held_out.truth, own.vote == held_out.truth, classes)
        axes.set(title=heading(role), ylabel="True class")

    height = min(1.7 + 0.6 * len(classes), 12)
    panels = [Panel(role.key, partial(draw, role), height) for role in study.evaluation.protocol.detectors]
    caption = "A mark for each subject, at their mean probability of the positive class. Lines are medians."
    return Plot("subject_scores", caption, panels)


def _misclassified(study: Study) -> Table | Text:
    held_out, classes, role = (
        study.held_out,
        study.corpus.subjects.classes,
        study.evaluation.protocol.headline,
    )
    own = held_out.detectors[role.key]
    wrong = np.flatnonzero(own.vote != held_out.truth)
    if not len(wrong):
        return Text(f"The {named(role)} misclassifies nobody.")
    miss = np.abs(own.score - (held_out.truth == held_out.positive))
    wrong = wrong[np.lexsort((-miss[wrong], own.accuracy[wrong]))]  # by the share of rows right, first of all
    rows: list[list[Cell]] = [
        [
            str(study.names[held_out.subject[n]]),
            classes[held_out.truth[n]],
            classes[own.vote[n]],
            Number(float(own.score[n])),
        ]
        for n in wrong
    ]
    caption = f"Misclassified by the {named(role)}: {counted(len(rows), 'subject')}, the furthest off first."
    header = ("Subject", "Class", "Classed as", "Score")
    return Table("misclassified", caption, header, rows, folded=len(rows) > MOST_UNFOLDED)


def _everybody(study: Study) -> Table:
    held_out, classes, detectors = (
        study.held_out,
        study.corpus.subjects.classes,
        study.evaluation.protocol.detectors,
    )
    header = ["Subject", "Class"]
    columns: list[list[Cell]] = [study.names[held_out.subject].tolist(), [classes[n] for n in held_out.truth]]
    for role in detectors:
        own = held_out.detectors[role.key]
        header += [f"{role.abbreviation} {figure}" for figure in ("score", "rows right", "vote")]
        columns.append([Number(value) for value in own.score.tolist()])
        # With all its digits, a share would tell how many rows the subject has.
        columns.append([Number(value, ".0%") for value in own.accuracy.round(2).tolist()])
        columns.append(np.where(own.vote == held_out.truth, "right", "wrong").tolist())
    caption = f"Every scored subject, by the {' and the '.join(map(named, detectors))}"
    return Table("subjects", caption, header, list(zip(*columns, strict=True)), folded=True)
