"""The positive class, and the account of a corpus that is printed before training."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError

MOST_NAMED = 100
_NEGATIVE = re.compile(
    r"(healthy|normal)?[-_]?(controls?)?|(hc|ctrl|ctl|con|cn|nc|td|typical|neg|negative|absent|false|none"
    r"|no|n|0|-1|-|sano|sana)"
)


def label_key(label: str) -> str:
    """What is left of a label once case, spacing and a whole number's `.0` are set aside."""
    key = "".join(unicodedata.normalize("NFKC", label).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", key)


def positive_class(subjects: Subjects, wanted: str) -> str:
    """The class that `wanted` spells; without one, the last class that does not sound like a control."""
    classes = {label_key(label): label for label in subjects.classes}
    if wanted:
        if label_key(wanted) not in classes:
            raise InputError(f"data.positive must be one of {listed(subjects.classes)}, not {wanted!r}")
        return classes[label_key(wanted)]
    negated = {prefix + key for key in classes for prefix in ("no", "non", "not", "un")}
    negated |= {key for key, label in classes.items() if re.match(r"no[nt]?[-_ ]", label, re.IGNORECASE)}
    cases = [key for key in classes if key not in negated and not _NEGATIVE.fullmatch(key)]
    return classes[max(cases or classes)]


def listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def describe(corpus: Corpus, positive: str, chosen_by_user: bool) -> str:
    subjects = corpus.subjects
    row_class = subjects.class_numbers[corpus.subject]

    def amounts(people: int, rows: np.ndarray) -> str:
        size = f"{rows.sum():,} rows"
        if corpus.feature_settings is not None:
            size = f"{rows.sum() / 60:,.1f} minutes ({size})"
        return f"{people:,} subjects, {len(np.unique(corpus.recording[rows])):,} recordings, {size}"

    source = "Synthetic cohort:" if corpus.synthetic else "Read"
    lines = [f"{source} {amounts(len(subjects.ids), row_class >= 0)}"]
    for number, label in enumerate(subjects.classes):
        lines.append(f"  {label}: {amounts(subjects.labels.count(label), row_class == number)}")
    lines.append(f"Subjects: {listed(subjects.ids, 5)}")
    lines.append(f"{len(corpus.feature_names):,} features: {listed(corpus.feature_names)}")
    if subjects.covariates:
        lines.append(f"Covariates: {listed(list(subjects.covariates))}")
    lines += corpus.notes
    if corpus.rows_are_recordings:
        lines.append("No recording column: each row is its own recording, and speaker figures assume so.")
    choice = "" if chosen_by_user else " (taken by default; data.positive sets another)"
    return "\n".join([*lines, f"Positive class: {positive}{choice}"])
