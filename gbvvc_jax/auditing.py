"""The audit of a finished run, or of tables of embeddings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from ml_collections import ConfigDict

from gbvvc_jax import files, runtime
from gbvvc_jax.config import flatten, load_config
from gbvvc_jax.corpus.describe import label_key, listed
from gbvvc_jax.corpus.filling import fill_missing
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.store import is_store, read_store
from gbvvc_jax.privacy.inversion import audit_inversion
from gbvvc_jax.privacy.metrics import Ints
from gbvvc_jax.privacy.trials import KINDS, Embeddings, places
from gbvvc_jax.privacy.verification import Audit, audit_embeddings
from gbvvc_jax.report.aliases import aliases
from gbvvc_jax.report.privacy_audit import OWN_FIGURES, AuditReport
from gbvvc_jax.run_privacy import audit_encoders, groups, sessions
from gbvvc_jax.terminal import say
from gbvvc_jax.workdir import FORMAT_VERSION, Workdir

if TYPE_CHECKING:
    import pandas as pd

MOST_FOLDS, UNSEEN_TOGETHER = 6, 3
SEEN_OR_NOT = (
    "A table does not say whether its encoder was trained on these speakers. If it was, the figures say "
    "nothing about new speakers."
)
ROWS_ARE_RECORDINGS = (
    "There is no recording column, so each row counts as a recording. Rows that share a session look more "
    "linkable than sessions are, and an attacker who averages many rows does better than shown."
)


def is_run(sources: Sequence[object]) -> bool:
    first, *others = sources
    return not others and isinstance(first, Path) and first.is_dir() and not is_store(first)


def audit(sources: Sequence[Any], config: ConfigDict) -> AuditReport:
    if missing := [path for path in sources if isinstance(path, Path) and not path.exists()]:
        raise InputError(f"no such file or folder: {missing[0]}")
    return audit_run(sources[0], config) if is_run(sources) else audit_tables(sources, config)


def audit_run(path: Path, config: ConfigDict) -> AuditReport:
    """`config` gives `audit.*` and `runtime.*`; all else is as the run saved it."""
    workdir = Workdir(path)
    if not (workdir.run.is_file() and workdir.results.is_file()):
        raise InputError(f"{path} holds no finished run: give a run's workdir, or a table of embeddings")
    results, corpus = files.read_versioned_json(workdir.results, FORMAT_VERSION), read_store(workdir.store)
    saved = workdir.saved()["config"]
    within = config.audit.within or saved.get("audit.within", "")
    runtime.start(config.runtime)
    audits, notes = audit_encoders(workdir, corpus, within), []

    # Trials need two unseen speakers of a group. The input features tell whether other folds would help.
    group, tested = groups(corpus.subjects, within)[1], len(audits["input"].speakers)
    everyone = _embeddings(corpus, group)
    possible = len(audit_embeddings(everyone, kinds=KINDS[:2]).speakers) if tested < len(group) else 0
    folds = config.audit.folds or int(np.clip(np.bincount(group).min() // UNSEEN_TOGETHER, 2, MOST_FOLDS))
    if possible and (
        config.audit.folds or not tested or (tested < possible and saved["split.folds"] > folds)
    ):
        notes.append(
            f"The run leaves too few speakers unseen by one encoder, so these are {folds} folds trained with "
            "its settings."
        )
        say(f"Training {folds} folds, so that each encoder leaves several speakers unseen")
        audits = audit_encoders(_train_folds(workdir, saved, folds, config), corpus, within)
    return _report("run", corpus, audits, notes, bottleneck=results.get("bottleneck"))


def _train_folds(workdir: Workdir, saved: Mapping[str, Any], folds: int, config: ConfigDict) -> Workdir:
    from gbvvc_jax import experiment

    # The store's rows are made already, so the fields that read data no longer apply.
    dropped = ("data.", "features.", "stats.", "runtime.", "audit.", "report.")
    changes = {
        name: v for name, v in saved.items() if not name.startswith(dropped) or name == "data.positive"
    }
    changes |= {f"runtime.{name}": value for name, value in flatten(config.runtime).items()}
    changes |= {"data.path": str(workdir.store), "split.folds": folds, "split.limit": folds}
    path = workdir.path / f"audit-{folds}-folds"
    experiment.run(load_config(ConfigDict(), changes), path)
    return Workdir(path)


def audit_tables(sources: "Sequence[Path | pd.DataFrame | Corpus]", config: ConfigDict) -> AuditReport:
    """One table or feature store, or a clear and a protected one of the same recordings."""
    tables, within = [_table(source, config) for source in sources], config.audit.within
    *_, corpus = tables
    if lacking := sorted({*corpus.subjects.ids} ^ {*tables[0].subjects.ids}):
        raise InputError(
            f"the two tables must hold the same subjects, but only one has {listed(lacking, 10)}"
        )
    if tables[0].rows_are_recordings != corpus.rows_are_recordings:
        raise InputError("only one of the tables has a recording column: give both one, with the same names")
    labelled = next((table for table in tables if any(table.subjects.labels)), corpus)
    corpus = replace(corpus, subjects=labelled.subjects)
    # A table's labels are those of the column `within` already.
    is_read = not all(map(_is_made, sources)) and label_key(within) != "none"
    if is_read and (wanted := within or config.data.label) and not any(corpus.subjects.labels):
        raise InputError(f"no table has the column {wanted!r}: add it, or give it in data.subjects")
    shared, group = groups(corpus.subjects, "" if is_read else within)
    notes = [SEEN_OR_NOT]
    if not shared:
        notes.append("All speakers are compared, so class and sex help to tell them apart: see audit.within.")
    if len(tables) == 1:
        audits, inversion = {"embeddings": audit_embeddings(_embeddings(corpus, group))}, None
    else:
        names = sorted({name for table in tables for name in table.recording_names})
        clear, protected = (_embeddings(table, group, names) for table in tables)
        if {*corpus.feature_names} == {*tables[0].feature_names}:  # in whatever order
            columns = [corpus.feature_names.index(name) for name in tables[0].feature_names]
            protected = protected._replace(values=protected.values[:, columns])
        inversion = audit_inversion(clear, protected)
        audits = {"clear": audit_embeddings(clear)}
        if clear.values.shape[1] == protected.values.shape[1]:
            audits["against_clear"] = audit_embeddings(protected, clear, clear)
        audits["protected"] = audit_embeddings(protected)
    for audit in audits.values():
        audit.figures["within"] = shared and (within or "class or sex")
    return _report("table", corpus, audits, notes, inversion=inversion)


def _is_made(source: object) -> bool:
    return isinstance(source, Corpus) or (isinstance(source, Path) and is_store(source))


def _table(source: "Path | pd.DataFrame | Corpus", config: ConfigDict) -> Corpus:
    if _is_made(source):
        return read_store(source) if isinstance(source, Path) else source
    from gbvvc_jax.corpus.embeddings import read_embeddings
    from gbvvc_jax.corpus.formats import read_sheet, sheet_from_frame

    sheet = (
        read_sheet(source, config.data) if isinstance(source, Path) else sheet_from_frame(source, config.data)
    )
    corpus = read_embeddings(sheet, config.data, config.audit.within)
    say("\n".join(corpus.notes))
    return corpus


def _embeddings(corpus: Corpus, group: Ints, names: Sequence[str] = ()) -> Embeddings:
    """With two tables' sorted `names`, recordings go by those, or else by the order of her lines."""
    if not names:
        recording = sessions(corpus)
    elif corpus.rows_are_recordings:
        recording = places(corpus.subject, [int(name.split()[-1]) for name in corpus.recording_names])
    else:
        recording = np.searchsorted(names, corpus.recording_names)[corpus.recording]
    return Embeddings(fill_missing(corpus.features)[0], corpus.subject, recording, group[corpus.subject])


def _report(
    audited: str, corpus: Corpus, audits: Mapping[str, Audit], notes: list[str], **more: Any
) -> AuditReport:
    lines = [
        {"subject": subject, "alias": alias}
        | {
            f"{name}_{own}": audit.speakers.get(number, {}).get(own)
            for name, audit in audits.items()
            for own in OWN_FIGURES
        }
        for number, (subject, alias) in enumerate(zip(corpus.subjects.ids, aliases(corpus), strict=True))
    ]
    rate = f"{[*audits][-1]}_eer"
    lines.sort(key=lambda line: (line[rate] is None, line[rate], line["alias"]))
    figures = {
        "audited": audited,
        "synthetic": corpus.synthetic,
        "notes": notes + [ROWS_ARE_RECORDINGS] * corpus.rows_are_recordings,
        "privacy": {name: audit.figures for name, audit in audits.items()},
        **({"inversion": None, "bottleneck": None} | more),
    }
    return AuditReport(figures, lines)
