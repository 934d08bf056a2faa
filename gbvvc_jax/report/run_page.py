"""A run's `report.html`: its sections in order."""

from collections.abc import Callable
from pathlib import Path

from gbvvc_jax.report.blocks import Section
from gbvvc_jax.report.names import quoted
from gbvvc_jax.report.page import write_page
from gbvvc_jax.report.sections import (
    baselines,
    config,
    confounds,
    data,
    detection,
    effects,
    findings,
    other_files,
    severity,
    speaker_privacy,
    subjects,
    terms,
    training,
)
from gbvvc_jax.report.study import Study
from gbvvc_jax.support.text import counted

SECTIONS: list[Callable[[Study], Section]] = [
    findings.section,
    terms.section,
    detection.section,
    confounds.section,
    baselines.section,
    effects.section,
    severity.section,
    subjects.section,
    training.section,
    speaker_privacy.section,
    data.section,
    config.section,
    other_files.section,
]


def write_run_page(path: Path, study: Study) -> None:
    """Write the report of a `study` to `path`, with its plots and tables in a folder beside it."""
    overview, sizes = study.evaluation.overview, study.corpus.subjects.class_sizes
    classes = ", ".join(f"{count} in class {quoted([label])}" for label, count in sizes.items())
    subtitle = (
        f"{overview.subjects} subjects: {classes}. {overview.rows:,} rows, {counted(overview.folds, 'fold')}."
    )
    title = "Does speech reveal the condition?" + " (SYNTHETIC data)" * overview.synthetic
    write_page(path, title, [section(study) for section in SECTIONS], subtitle)
