"""A table of embeddings to a `Corpus`.

Training's reader drops a column that is steady within each subject, and refuses one that parts the classes.
In an embedding those are the very leaks, so here every column and row stays.
"""

from dataclasses import replace

import numpy as np
from ml_collections import ConfigDict

from gbvvc_jax.corpus.checks import class_problems
from gbvvc_jax.corpus.describe import label_key, listed
from gbvvc_jax.corpus.people import label_column, lookalikes, read_people, second_table_labels
from gbvvc_jax.corpus.sheet import RECORDING, Sheet
from gbvvc_jax.corpus.table import choose_features, read_table
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError, refuse

SEX = ({"sex"}, {"gender"})


def read_embeddings(sheet: Sheet, data: ConfigDict, within: str = "") -> Corpus:
    """Labels are optional. They come from the column `within`, else the classes, else the sex."""
    data, own_label = ConfigDict(data), label_column(sheet, data)
    if label_key(within) not in ("", "none", "class"):
        data.label = within
    elif not (data.label or own_label or second_table_labels(data)):
        data.label = sheet.find(SEX) or ""
    label = label_column(sheet, data)
    labelled = label_key(within) != "none" and bool(label or second_table_labels(data))

    people = read_people(sheet, data, labelled)
    too_few = tuple(class_problems(people.subjects)) if people.subjects.ids else ()  # for training
    problems = [problem for problem in sheet.problems if not problem.endswith(too_few)]
    refuse(problems if labelled else problems + lookalikes(sheet, people.subjects.ids, people.subject))
    sheet.problems.clear()
    recording = sheet.find(RECORDING, data.recording, "data.recording")
    columns, others = choose_features(sheet, data, {people.subject_column, label, own_label, recording})
    names = list(columns)
    sheet.notes += [f"Not a feature ({why}): {name}." for name, why in others.items()]
    if not names:
        raise InputError(f"{sheet.name} has no column of numbers. From audio, `gbvvc embed` makes embeddings")
    refuse(sheet.problems)
    corpus = read_table(sheet, data, labelled=False, feature_names=names)
    if np.isnan(corpus.features).any() or len(corpus.features) < len(sheet):
        raise InputError(f"{sheet.name} has empty cells, and an embedding has none: remove those lines")
    if corpus.subjects.ids != people.subjects.ids:
        raise InputError(f"{sheet.name}: with data.ids_per_class, its classes must be in the table itself")
    subjects = Subjects(people.subjects.ids, people.subjects.labels)
    note = f"{len(corpus.features):,} rows of {len(subjects.ids):,} subjects. Embedding: {listed(names, 5)}."
    return replace(corpus, subjects=subjects, notes=(*corpus.notes, note))
