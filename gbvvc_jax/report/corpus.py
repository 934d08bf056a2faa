"""The account of a corpus that is printed before training."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gbvvc_jax.confounds.association import association, differing
from gbvvc_jax.confounds.choice import Confounds
from gbvvc_jax.confounds.conditions import NO_PAUSES, UNITS, measures, outlying
from gbvvc_jax.confounds.covariate import Covariate, Kind
from gbvvc_jax.corpus.labels import positive_class
from gbvvc_jax.corpus.names import ENCODER_PREFIXES
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.report.names import NO_CONDITIONS, NO_NOISE_FLOOR
from gbvvc_jax.support.text import counted, listed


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
    if columns := [*{**subjects.covariates, **subjects.varying}]:
        lines.append(f"Covariates: {listed(columns)}")
    lines += map(str, corpus.notes)
    if corpus.rows_are_recordings:
        lines.append("No recording column: each row is its own recording, and speaker figures assume so.")
    choice = "" if positive else " (taken by default; data.positive sets another)"
    return "\n".join([*lines, f"Positive class: {positive_class(subjects, positive)}{choice}"])


def before_training(corpus: Corpus, confounds: Confounds, table: Path) -> str:
    """Say in what the classes differ besides their speech. `table` lists each recording's conditions."""
    truth = corpus.subjects.class_numbers
    known = {each.name: each for each in confounds.known(truth)}
    differ = [known[name] for name in differing([association(each, truth) for each in known.values()])]

    def means(covariate: Covariate) -> str:
        pairs = zip(corpus.subjects.classes, covariate.class_means(truth), strict=False)
        own = ", ".join(f"{label} {mean:.4g}" for label, mean in pairs if mean is not None)
        unit = UNITS.get(covariate.name, "mean")
        return f"{covariate.name} ({unit}: {own})" if own and covariate.is_condition else covariate.name

    openings = {
        (Kind.EQUIPMENT,): "WARNING: the classes were recorded differently, in",
        (Kind.COLUMN, Kind.AMOUNT): "The classes differ in",
        (Kind.VOICE,): "As the condition itself might cause, they differ in",
    }
    found = {opening: [means(c) for c in differ if c.kind in kinds] for kinds, opening in openings.items()}
    lines = [f"{opening} {listed(names, 12)}." for opening, names in found.items() if names]
    if any(each.left_out == NO_PAUSES for each in known.values()):
        lines.append(NO_NOISE_FLOOR)
    if not (measured := measures(corpus)):
        lines.append(NO_CONDITIONS)
    elif count := sum(map(bool, outlying(measured))):
        lines.append(
            f"Outlying in noise, level or the like: {counted(count, 'recording')}, listed first in {table}"
        )
    adjusted = [each.name for each in confounds.adjusted(truth)]
    return "\n".join([*lines, f"Adjusting for: {listed(adjusted, 12) or 'nothing'} (data.adjust)"])


def feature_groups(corpus: Corpus) -> dict[str, list[int]]:
    """Give the columns of each feature by its name. The units of an encoder's layer share one name."""
    groups: dict[str, list[int]] = {}
    for column, name in enumerate(corpus.feature_names):
        is_unit = corpus.feature_settings and name.startswith(ENCODER_PREFIXES)
        groups.setdefault(name.rpartition(" ")[0] if is_unit else name, []).append(column)
    return {name + f" ({len(own)} units)" * (len(own) > 1): own for name, own in groups.items()}
