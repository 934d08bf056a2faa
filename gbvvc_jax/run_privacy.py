"""Speaker verification on what a run's encoders make of the subjects that they never saw."""

import csv
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from gbvvc_jax import files
from gbvvc_jax.corpus.describe import label_key, listed
from gbvvc_jax.corpus.filling import fill_missing
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.privacy.metrics import Ints
from gbvvc_jax.privacy.trials import AGAINST_SPEAKERS, KINDS, MOST_TRAINING_ROWS, Embeddings, spread
from gbvvc_jax.privacy.verification import Audit, Fold, audit_folds, no_audit
from gbvvc_jax.workdir import Workdir


def run_privacy(workdir: Workdir, corpus: Corpus, config: ConfigDict) -> dict[str, Any] | None:
    """`privacy` of `results.json`. Leave-one-out has none: one unseen speaker makes no non-mated trial."""
    if not config.split.folds:
        return None
    audits = audit_encoders(workdir, corpus, config.audit.within, AGAINST_SPEAKERS)
    return {name: audit.figures for name, audit in audits.items()}


def audit_encoders(
    workdir: Workdir, corpus: Corpus, within: str, kinds: Sequence[str] = KINDS
) -> dict[str, Audit]:
    """The input features and each encoder on the same trials. Speakers are places in `corpus.subjects`."""
    from gbvvc_jax.model_files import load_model  # JAX, which the audit of a table does without
    from gbvvc_jax.records import MODEL_FOLDERS

    shared, group = groups(corpus.subjects, within)
    rows = Embeddings(corpus.features, corpus.subject, sessions(corpus), group[corpus.subject])
    held_out = _held_out(workdir, corpus.subjects)
    usable = {fold: own for fold, own in held_out.items() if np.bincount(group[own]).max() > 1}

    def folds(place: str | None) -> Iterator[Fold]:
        for fold, speakers in usable.items():
            unseen = np.isin(rows.speaker, speakers)
            seen = np.flatnonzero(~unseen)
            seen = seen[spread(rows.speaker[seen], rows.recording[seen], MOST_TRAINING_ROWS)]
            test, training = rows.take(unseen), rows.take(seen)
            if place is None:
                known, fill = fill_missing(training.values)
                test = test._replace(values=np.where(np.isnan(test.values), fill, test.values))
                training = training._replace(values=known)
            else:
                model, noise = load_model(workdir.fold(fold) / place), np.random.default_rng(fold)
                test, training = (
                    e._replace(values=model.embeddings(e.values, noise)) for e in (test, training)
                )
            yield Fold(test, test, training)

    audits = {}
    for name in ("input", "icm", "ism", "dam"):
        place = MODEL_FOLDERS.get(name)
        if place and not all((workdir.fold(fold) / place).is_dir() for fold in usable):
            audits[name] = no_audit("the run did not keep this encoder")
        else:
            audits[name] = audit_folds(folds(place), len(corpus.subjects.ids), kinds)
        audits[name].figures["within"] = shared
    return audits


def groups(subjects: Subjects, within: str) -> tuple[str | None, Ints]:
    """What compared speakers share, and each subject's group."""
    values, name = subjects.labels, "class"
    if label_key(within) == "none":
        values = ("",) * len(values)
    elif label_key(within) not in ("", "class", "condition"):
        known = {label_key(column): column for column in subjects.covariates}
        if label_key(within) not in known:
            choices = listed(["class", "none", *subjects.covariates])
            raise InputError(f"audit.within must be one of {choices}, not {within!r}")
        values = subjects.covariates[name := known[label_key(within)]]
    return name if any(values) else None, np.unique(values, return_inverse=True)[1]


def sessions(corpus: Corpus) -> Ints:  # [rows]
    """Numbers of recordings. Segments of one file count as one, if the subject has several files."""
    if corpus.rows_are_recordings:  # they are sorted by value, which would make her two halves alike
        return np.random.default_rng(0).permutation(len(corpus.recording))
    number = corpus.recording.copy()
    if "file" in corpus.recording_facts:
        file = np.array(corpus.recording_facts["file"])[number]
        for rows in corpus.rows_by_subject():
            _, first, own = np.unique(file[rows], return_index=True, return_inverse=True)
            if len(first) > 1:
                number[rows] = number[rows][first[own]]
    return number


def _held_out(workdir: Workdir, subjects: Subjects) -> dict[int, list[int]]:
    """The subjects of each fold that was trained to its end."""
    place = {subject: number for number, subject in enumerate(subjects.ids)}
    folds: dict[int, list[int]] = {}
    with workdir.subjects.open(encoding="utf-8", newline="") as file:
        for line in csv.DictReader(file):
            if line["status"] == "ok":
                folds.setdefault(int(line["fold"]) - 1, []).append(
                    place[files.unescape_cell(line["subject"])]
                )
    return folds
