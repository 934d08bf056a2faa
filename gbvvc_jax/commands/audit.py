"""`gbvvc audit`: how well the embeddings of a run, or those in a table, tell who is speaking."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from gbvvc_jax.commands.request import Request
from gbvvc_jax.commands.run import run_study
from gbvvc_jax.commands.steps.outputs import SpeakerReport
from gbvvc_jax.config import Changes, load_settings
from gbvvc_jax.corpus.embeddings import read_embeddings
from gbvvc_jax.corpus.formats import read_sheet, sheet_from_frame
from gbvvc_jax.corpus.labels import label_key
from gbvvc_jax.corpus.types import Corpus
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.store import is_store, read_store
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.privacy.encoders import audit_encoders
from gbvvc_jax.privacy.groups import speaker_groups
from gbvvc_jax.privacy.tables import as_embeddings, audit_tables
from gbvvc_jax.privacy.types import INPUT, RECORDING, ROW, AuditResults, PrivacyAudit, SpeakerLine
from gbvvc_jax.privacy.verification import Audit, audit_embeddings
from gbvvc_jax.report.aliases import aliases
from gbvvc_jax.report.audit import audit_notes, audit_text, write_audit_page
from gbvvc_jax.storage.audits import audit_figures, audit_files, audit_speakers
from gbvvc_jax.storage.records import Records
from gbvvc_jax.storage.results import load_results
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support import runtime
from gbvvc_jax.support.terminal import say
from gbvvc_jax.support.text import listed

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "Path | pd.DataFrame | Corpus"
MOST_FOLDS, UNSEEN_TOGETHER = 6, 3


def main(request: Request) -> int:
    """Print the audit, and write its page, its figures and its table of speakers."""
    settings, flags = request.settings, request.flags
    paths = [*request.paths] or [Path(settings.data.path).expanduser()] * bool(settings.data.path)
    if not (paths or {"workdir", "config"} & {*flags} or request.workdir.is_dir()) or len(paths) > 2:
        raise InputError("give a run's workdir, a table of embeddings, or a clear and a protected table")
    paths = paths or [request.workdir]
    usual = paths[0] if _is_run(paths) else Path("runs") / f"audit-{paths[-1].stem}"
    output = audit_files(Path(flags.get("output") or flags.get("workdir") or usual).expanduser())
    report = _report(results := audit_sources(paths, settings))
    print(f"\n{report}", flush=True)
    output.write(report.figures, report.speakers)
    write_audit_page(output.page, results, settings.report.aliases)
    say(f"Wrote {output.page}, {output.figures} and, with the subjects' IDs, {output.speakers}")
    return 0


def audit(
    data: "str | Source", protected: "str | Source | None" = None, changes: Changes = None
) -> SpeakerReport:
    """Measure how well attackers recognize speakers from embeddings.

    Args:
        data: A finished run's folder, or a table of embeddings as a path, a DataFrame or a `Corpus`.
        protected: A second table with the same recordings after some protection, which is then attacked too.
        changes: Settings by dotted name, such as `{"audit.within": "sex"}`.

    Returns:
        The `figures` of `audit.json`, and those of each of the `speakers`.
    """
    given = (each for each in (data, protected) if each is not None)
    sources = [Path(each).expanduser() if isinstance(each, str | Path) else each for each in given]
    return _report(audit_sources(sources, load_settings(changes=changes)))


def audit_sources(sources: Sequence[Source], settings: Settings) -> AuditResults:
    """Audit one run's folder, one table, or a clear and a protected table."""
    if missing := [path for path in sources if isinstance(path, Path) and not path.exists()]:
        raise InputError(f"no such file or folder: {missing[0]}")
    if _is_run(sources) and isinstance(sources[0], Path):
        return _audit_run(Workdir(sources[0]), settings)
    return _audit_tables(sources, settings)


def _report(results: AuditResults) -> SpeakerReport:
    return SpeakerReport(
        audit_figures(results, audit_notes(results)), audit_speakers(results), audit_text(results)
    )


def _is_run(sources: Sequence[object]) -> bool:
    first, *others = sources
    return not others and isinstance(first, Path) and first.is_dir() and not is_store(first)


def _audit_run(workdir: Workdir, settings: Settings) -> AuditResults:
    """`settings` give `audit.*` and `runtime.*`. All else is as the run saved it."""
    from gbvvc_jax.storage.fold_models import FoldModels  # the audit of a table does without JAX

    if not (workdir.run.is_file() and workdir.results.is_file()):
        raise InputError(
            f"{workdir.path} holds no finished run: give a run's workdir, or a table of embeddings"
        )
    records, saved = Records.of_finished_run(workdir), workdir.finished_run().settings
    corpus, within = records.table.corpus, settings.audit.within or saved.audit.within
    runtime.start(settings.runtime.cpu_devices)
    privacy, audits = audit_encoders(records.predictions(), FoldModels(records).load, within)

    # Trials need two unseen speakers of a group. The input features tell whether other folds would help.
    group, tested = speaker_groups(corpus.subjects, within)[1], len(audits[INPUT].speakers)
    everyone = as_embeddings(corpus, group)
    possible = len(audit_embeddings(everyone, kinds=(ROW, RECORDING)).speakers) if tested < len(group) else 0
    folds = settings.audit.folds or int(np.clip(np.bincount(group).min() // UNSEEN_TOGETHER, 2, MOST_FOLDS))
    would_help = settings.audit.folds or not tested or (tested < possible and records.table.final > folds)
    if retrained := folds if possible and would_help else 0:
        say(f"Training {folds} folds, so that each encoder leaves several speakers unseen")
        records = Records.of_finished_run(_train_folds(workdir, saved, folds, settings))
        privacy, audits = audit_encoders(records.predictions(), FoldModels(records).load, within)
    results = _results(True, corpus, privacy, audits)
    return replace(results, retrained_folds=retrained, bottleneck=load_results(workdir).bottleneck)


def _train_folds(workdir: Workdir, saved: Settings, folds: int, settings: Settings) -> Workdir:
    # The store's rows are made already, so the fields that read data no longer apply.
    dropped = ("data.", "features.", "stats.", "runtime.", "audit.", "report.")
    values = {name: x for name, x in saved.flat().items() if not name.startswith(dropped)}
    values |= {"data.path": str(workdir.store), "data.positive": saved.data.positive}
    values |= {"split.kind": "", "split.folds": folds, "split.limit": folds}
    own = Workdir(workdir.path / f"audit-{folds}-folds")
    run_study(replace(Settings.of(values), runtime=settings.runtime), own)
    return own


def _audit_tables(sources: Sequence[Source], settings: Settings) -> AuditResults:
    tables, within = [_table(source, settings) for source in sources], settings.audit.within
    if lacking := sorted({*tables[-1].subjects.ids} ^ {*tables[0].subjects.ids}):
        raise InputError(
            f"the two tables must hold the same subjects, but only one has {listed(lacking, 10)}"
        )
    if tables[0].rows_are_recordings != tables[-1].rows_are_recordings:
        raise InputError("only one of the tables has a recording column: give both one, with the same names")
    subjects = next((table for table in tables if any(table.subjects.labels)), tables[-1]).subjects
    # A table's labels are those of the column `within` already.
    is_read = not all(map(_is_made, sources)) and label_key(within) != "none"
    if is_read and (wanted := within or settings.data.label) and not any(subjects.labels):
        raise InputError(f"no table has the column {wanted!r}: add it, or give it in data.subjects")
    shared, group = speaker_groups(subjects, "" if is_read else within)
    audits, inversion = audit_tables(tables, group)
    figures = {key: own.figures for key, own in audits.items()}
    privacy = PrivacyAudit(figures, shared and (within or "class or sex"))
    return replace(_results(False, tables[-1], privacy, audits), inversion=inversion)


def _is_made(source: object) -> bool:
    return isinstance(source, Corpus) or (isinstance(source, Path) and is_store(source))


def _table(source: Source, settings: Settings) -> Corpus:
    if _is_made(source):
        return read_store(source) if isinstance(source, Path) else source
    data = settings.data
    sheet = read_sheet(source, data) if isinstance(source, Path) else sheet_from_frame(source, data)
    corpus = read_embeddings(sheet, data, settings.audit.within)
    say("\n".join(map(str, corpus.notes)))
    return corpus


def _results(
    is_of_a_run: bool, corpus: Corpus, privacy: PrivacyAudit, audits: Mapping[str, Audit]
) -> AuditResults:
    last = list(audits)[-1]
    lines = [
        SpeakerLine(
            subject, alias, {key: own.speakers[n] for key, own in audits.items() if n in own.speakers}
        )
        for n, (subject, alias) in enumerate(zip(corpus.subjects.ids, aliases(corpus), strict=True))
    ]
    lines.sort(key=lambda line: (line.risks[last].eer if last in line.risks else np.inf, line.alias))
    return AuditResults(is_of_a_run, corpus.synthetic, corpus.rows_are_recordings, privacy, tuple(lines))
