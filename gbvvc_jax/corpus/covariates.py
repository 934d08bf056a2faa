"""Reading a table's further columns as covariates of its subjects."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gbvvc_jax.corpus import dates, names
from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.notes import Note, Topic
from gbvvc_jax.corpus.sheet import Sheet, Texts
from gbvvc_jax.corpus.types import Subjects

FEW_VARYING = 0.2  # share of subjects in whom a covariate may vary: one odd visit must not hide a confound
MOST_TIMES = 200_000  # pairs of a subject and a visit's time


def add_covariates(subjects: Subjects, sheet: Sheet, ids: Texts, columns: Iterable[str]) -> Subjects:
    """Give `subjects` those of a table's `columns` that could confound. Covariates that they have stay.

    Args:
        subjects: The subjects.
        sheet: The table. It gets a note on the columns that go unused.
        ids: The subject of each of its rows.
        columns: The candidates.
    """
    covariates, varying, people, unused = {}, {}, set(subjects.ids), []
    for column in columns:
        pairs = Counter(zip(ids, sheet.recorded(column), strict=True))
        given = {(i, cell): count for (i, cell), count in pairs.items() if i in people and cell}
        values = {i: label_key(cell) for i, cell in given}
        changing = {i for i, cell in given if values[i] != label_key(cell)}
        cells = sorted({cell for _, cell in given}, reverse=True)
        spelling = {label_key(cell): re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", cell) for cell in cells}
        if values and not changing:
            covariates[column] = tuple(spelling[values[i]] if i in values else "" for i in subjects.ids)
            continue
        if values and (names.is_usual_confound(column) or len(changing) <= FEW_VARYING * len(values)):
            covariates[column] = _one_value_per_subject(sheet, column, ids, subjects.ids)
        is_time = names.why_not_a_feature(column) is names.NotAFeature.VISIT or dates.years(cells[:100]).size
        is_wanted = is_time or column in sheet.adjusted
        if values and (
            len(spelling) <= names.MOST_VARYING_LEVELS or (is_wanted and len(given) <= MOST_TIMES)
        ):
            counts = {i: Counter[str]() for i in subjects.ids}
            for (i, cell), count in given.items():
                counts[i][spelling[label_key(cell)]] += count
            varying[column] = tuple(dict(sorted(own.items())) for own in counts.values())
        elif column not in covariates:
            unused.append(column)
    if unused:
        fact = f"Not a covariate (empty, or with several values for a subject): {', '.join(unused)}"
        sheet.notes.append(Note.of(fact, topic=Topic.UNUSED_COVARIATE))
    varying = {name: own for name, own in varying.items() if name not in subjects.covariates}
    return replace(
        subjects, covariates={**covariates, **subjects.covariates}, varying={**varying, **subjects.varying}
    )


def _one_value_per_subject(sheet: Sheet, column: str, ids: Texts, known: tuple[str, ...]) -> tuple[str, ...]:
    """Reduce a column to one value per subject: the mean of its numbers, or all of its categories.

    An age or a site may change between visits and still be a confound.
    """
    numbers, own = sheet.numbers(column), {subject: set[Any]() for subject in known}
    is_number = not names.is_site_or_device(column) and np.isfinite(numbers).any()
    for subject, value in set(
        zip(ids, numbers if is_number else map(label_key, sheet.recorded(column)), strict=True)
    ):
        if subject in own and (np.isfinite(value) if is_number else value):
            own[subject].add(value)
    return tuple(
        f"{np.mean(sorted(each)):g}" if each and is_number else " + ".join(sorted(each))
        for each in own.values()
    )
