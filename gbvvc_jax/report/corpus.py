"""The account of a corpus that is printed before training."""

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.corpus.labels import positive_class
from gbvvc_jax.corpus.names import ENCODER_PREFIXES
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.support.text import listed


def describe(corpus: Corpus, positive: str) -> str:
    """Say what was read, so that a mistake shows before hours are spent. `positive` is `data.positive`."""
    subjects = corpus.subjects
    row_class = subjects.class_numbers[corpus.subject]

    def amounts(people: int, rows: NDArray[np.bool_]) -> str:
        size = f"{rows.sum():,} rows"
        recordings = np.unique(corpus.recording[rows])
        if corpus.feature_settings is not None:
            seconds = rows.sum()
            if corpus.feature_settings.get("rows") == "windows":
                seconds = np.take(corpus.recording_facts["seconds"], recordings).sum()
            size = f"{seconds / 60:,.1f} minutes ({size})"
        return f"{people:,} subjects, {len(recordings):,} recordings, {size}"

    source = "Synthetic cohort:" if corpus.synthetic else "Read"
    lines = [f"{source} {amounts(len(subjects.ids), row_class >= 0)}"]
    for number, (label, people) in enumerate(subjects.class_sizes.items()):
        lines.append(f"  Class {label}: {amounts(people, row_class == number)}")
    lines.append(f"Subjects: {listed(subjects.ids, 5)}")
    lines.append(f"{len(corpus.feature_names):,} features: {listed(list(feature_groups(corpus)))}")
    if subjects.covariates:
        lines.append(f"Covariates: {listed(list(subjects.covariates))}")
    lines += map(str, corpus.notes)
    if corpus.rows_are_recordings:
        lines.append("No recording column: each row is its own recording, and speaker figures assume so.")
    choice = "" if positive else " (taken by default; data.positive sets another)"
    return "\n".join([*lines, f"Positive class: {positive_class(subjects, positive)}{choice}"])


def feature_groups(corpus: Corpus) -> dict[str, list[int]]:
    """Give the columns of each feature by its name. The units of an encoder's layer share one name."""
    groups: dict[str, list[int]] = {}
    for column, name in enumerate(corpus.feature_names):
        is_unit = corpus.feature_settings and name.startswith(ENCODER_PREFIXES)
        groups.setdefault(name.rpartition(" ")[0] if is_unit else name, []).append(column)
    return {name + f" ({len(own)} units)" * (len(own) > 1): own for name, own in groups.items()}
