"""Reading a table of embeddings into a `Corpus`.

The reader for training drops a column that is constant within each subject, and refuses one that separates
the classes. In an embedding those are the leaks that are to be measured, so here every column and row stays.
"""

from dataclasses import replace

import numpy as np

from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.notes import Note
from gbvvc_jax.corpus.people import label_column, read_people, second_table_labels, similar_id_problems
from gbvvc_jax.corpus.sheet import RECORDING, Sheet
from gbvvc_jax.corpus.table import choose_features, read_table
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.fields.data import DataSettings
from gbvvc_jax.support.text import listed

SEX = ({"sex"}, {"gender"})


def read_embeddings(sheet: Sheet, data: DataSettings, within: str = "") -> Corpus:
    """Read a table with one embedding in each row. Labels are optional.

    Args:
        sheet: The table. It may have no empty cell among its numbers.
        data: The `data.*` settings.
        within: The column that labels the subjects, or "none" for no labels. If it is empty or "class",
            the labels are the classes or, failing those, the sex.

    Returns:
        A corpus whose features are the embeddings. It has no covariates.
    """
    own_label = label_column(sheet, data)
    if label_key(within) not in ("", "none", "class"):
        data = replace(data, label=within)
    elif not (data.label or own_label or second_table_labels(data)):
        data = replace(data, label=sheet.find(SEX) or "")
    label = label_column(sheet, data)
    labelled = label_key(within) != "none" and bool(label or second_table_labels(data))

    people = read_people(sheet, data, labelled)
    refuse(
        sheet.problems + ([] if labelled else similar_id_problems(sheet, people.subjects.ids, people.subject))
    )
    recording = sheet.find(RECORDING, data.recording, "data.recording")
    columns, others = choose_features(sheet, data, {people.subject_column, label, own_label, recording})
    names = list(columns)
    sheet.notes += [Note.of(f"Not a feature ({why}): {name}") for name, why in others.items()]
    if not names:
        raise InputError(f"{sheet.name} has no column of numbers. From audio, `gbvvc embed` makes embeddings")
    refuse(sheet.problems)
    corpus = read_table(sheet, data, labelled=False, feature_names=names)
    if np.isnan(corpus.features).any() or len(corpus.features) < len(sheet):
        raise InputError(f"{sheet.name} has empty cells, but embeddings must be complete: remove those lines")
    if corpus.subjects.ids != people.subjects.ids:
        raise InputError(f"{sheet.name}: with data.ids_per_class, its classes must be in the table itself")
    subjects = Subjects(people.subjects.ids, people.subjects.labels)
    size = f"{len(corpus.features):,} rows of {len(subjects.ids):,} subjects"
    note = Note.of(f"{size}. Embedding: {listed(names, 5)}")
    return replace(corpus, subjects=subjects, notes=(*corpus.notes, note))
