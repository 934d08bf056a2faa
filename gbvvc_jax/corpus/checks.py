"""What must hold for any corpus that is trained on, whatever its source."""

import numpy as np

from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import refuse

MOST_SUBJECTS = 5_000
MOST_ROWS = 4_000_000
MOST_FEATURES = 10_000
MOST_VALUES = 200_000_000


def check_corpus(corpus: Corpus) -> None:
    """Refuse a `corpus` that is too large, is not sorted, or lacks two classes of two subjects each."""
    refuse(size_problems(*corpus.features.shape) or subject_count_problems(len(corpus.subjects.ids)))
    refuse(class_problems(corpus.subjects))
    if (np.diff(corpus.subject) < 0).any() or (np.diff(corpus.recording) < 0).any():
        refuse(["a Corpus's rows must be sorted by subject and recording: corpus_from_arrays does that"])


def size_problems(rows: int, features: int) -> list[str]:
    """Return a message if a table of `rows` by `features` is too large to train on, or else none."""
    if rows > MOST_ROWS:
        return [f"more than {MOST_ROWS:,} rows, which is the limit: keep fewer of each subject's"]
    if features > MOST_FEATURES:
        return [f"{features:,} features, but the limit is {MOST_FEATURES:,}: keep fewer columns"]
    if rows * features > MOST_VALUES:
        return [f"more than {MOST_VALUES:,} values, which is the limit: keep fewer rows or columns"]
    return []


def subject_count_problems(count: int) -> list[str]:
    """Return a message if `count` subjects are too many to train on, or else none."""
    fix = "check that data.subject is the column of subject IDs, or keep fewer"
    return [f"{count:,} subjects, but the limit is {MOST_SUBJECTS:,}: {fix}"] if count > MOST_SUBJECTS else []


def class_problems(subjects: Subjects) -> list[str]:
    """Return the reasons why the classes of these `subjects` cannot be trained on, if there are any."""
    members: dict[str, list[str]] = {}
    for subject, label in zip(subjects.ids, subjects.labels, strict=True):
        members.setdefault(label, []).append(subject)
    if members.keys() == {""}:
        return ["the features were extracted without classes: extract them again with data.label"]
    if len(members) < 2:
        found = f"every subject is of class {subjects.labels[0]!r}" if members else "no subject is left"
        return [f"{found}, but training needs two classes: check data.label"]
    return [
        f"class {label!r} has one subject, {ids[0]!r}, but each needs two: one to hold out, one to train on"
        for label, ids in sorted(members.items())
        if len(ids) == 1
    ]
