"""Which run a workdir belongs to. A command may go on with that run or add to it, and never replaces it."""

import hashlib
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from typing import Any

import numpy as np

from gbvvc_jax import __version__
from gbvvc_jax.config import load_settings, packaged_configs
from gbvvc_jax.confounds.columns import FACTS, NONE, NamedColumns, find_covariate
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.features import store as stores
from gbvvc_jax.fields.rules import parts
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.storage.workdir import Fingerprints, RunFile, Unlearning, Workdir
from gbvvc_jax.support.terminal import say
from gbvvc_jax.support.text import listed

PACKAGES = ("jax", "jaxlib", "flax", "optax", "numpy", "scipy", "soxr", "tensorstore")
# What is made of the trained folds, or trained on top of them. A finished run can take other values.
COUNTS = ("stats.seeds", "stats.permutations")
COLUMNS = ("data.severity", "data.adjust", "report.consequences", "audit.within")
LATER_FIELDS = (*COUNTS, *COLUMNS, "report.aliases")
# The corpus is compared by its contents, so these may change where its rows and classes do not.
READING = (
    *("data.path", "data.root", "data.subjects", "data.subjects_sheet", "data.ignore", "data.allow"),
    *("data.missing", "data.skip_unreadable", "data.one_recording_each"),
)
# And where things lie, and how they are executed.
FREE_FIELDS = (*LATER_FIELDS, *READING, "features.store", "audit.", "anonymize.", "assess.", "runtime.")


def inherited(workdir: Workdir, asked: Settings) -> Settings:
    """Add to the settings that were `asked` for what the workdir's run has already.

    That is its seeds, permutations and named columns. It also goes on without settings newer than itself.
    """
    if not (run := workdir.read_run()):
        return asked
    before, now = run.settings.flat(), asked.flat()
    newer = {name: before[name] for name in _differences(before, now) if name not in run.config}
    if newer and newer.keys() == {*_differences(before, now)}:
        say(f"This run began before {listed(list(newer))} existed, and goes on as it began.")
    if not workdir.results.exists():
        return asked.changed(newer)
    counts = {name: max(before[name], now[name]) for name in COUNTS}
    return asked.changed(newer | counts | {name: now[name] or before[name] for name in COLUMNS})


def without_vanished_columns(settings: Settings, asked: Settings, subjects: Subjects) -> Settings:
    """Drop from `inherited` settings the columns that were not `asked` for, and that `subjects` now lack."""

    def exists(name: str, field: str) -> bool:
        try:
            return bool(find_covariate(subjects, name, field, (*subjects.varying, *FACTS, NONE)))
        except InputError:
            say(f"The column {name!r} is gone, so {field} no longer names it.")
            return False

    named = {
        "data.severity": [settings.data.severity],
        "data.adjust": parts(settings.data.adjust),
        "report.consequences": parts(settings.report.consequences),
    }
    kept = {
        field: [name for name in names if name and exists(name, field)]
        for field, names in named.items()
        if not asked.flat()[field]
    }
    return settings.changed(kept)


def is_finished(workdir: Workdir, settings: Settings) -> bool:
    """Tell whether the results and the report are there, with all that `settings` ask of them."""
    run = workdir.read_run() if workdir.results.exists() and workdir.report.exists() else None
    return run is not None and _later(settings) == _later(run.settings)


def record_later_settings(workdir: Workdir, settings: Settings) -> None:
    """Note in `run.json` the seeds, permutations and named columns that the results now hold."""
    run = workdir.finished_run()
    workdir.write_run(replace(run, config=run.config | _later(settings)))


def check_settings(workdir: Workdir, settings: Settings, synthetic: bool = False) -> None:
    """Refuse other settings than the run began with, and the `synthetic` cohort in place of its data."""
    if not (run := workdir.read_run()):
        return
    before, now = run.settings.flat(), settings.flat()
    if synthetic and (data := before["data.path"]):
        raise InputError(f"{workdir.path} holds a run on {data}: give that as data.path, or another workdir")
    if changed := [f"{name} was {before[name]!r}, not {now[name]!r}" for name in _differences(before, now)]:
        raise InputError(
            f"{workdir.path} holds another run ({listed(changed, 5)}). To go on with it, give "
            f"{_resuming_flags(run.config)}; for a new one, use another workdir"
        )


def check_audio(workdir: Workdir, audio: Fingerprints) -> bool:
    """Refuse other `audio` than the run began with. Return whether it is known to be the same."""
    run = workdir.read_run()
    return _check_subjects(workdir, "audio", run.audio if run else None, audio)


def check_rows(workdir: Workdir, corpus: Corpus) -> bool:
    """Refuse other rows than the run began with. Return whether they are known to be the same."""
    run = workdir.read_run()
    return run is not None and _check_subjects(workdir, "rows", run.rows, _row_fingerprints(corpus))


def has_covariates(workdir: Workdir, subjects: Subjects) -> bool:
    """Tell whether the run's own subjects have the covariates that they have among `subjects`."""
    run = workdir.read_run()
    ours = subjects.among([run is not None and each in run.rows for each in subjects.ids])
    return stores.read_subjects(workdir.store) == ours


def begin(
    workdir: Workdir,
    settings: Settings,
    corpus: Corpus,
    audio: Fingerprints | None,
    stamp: str | None,
    columns: NamedColumns,
) -> None:
    """Bind the folder to these settings and rows, or check that it is bound to them.

    Args:
        workdir: The folder.
        settings: The run's settings.
        corpus: Its rows. Their covariates may be new.
        audio: The fingerprints of the audio that they were made from, if any.
        stamp: That of the table that they were read from, if any.
        columns: The covariates that the settings name.
    """
    rows, notes, config = _row_fingerprints(corpus), [*map(str, corpus.notes)], settings.flat()
    if run := workdir.read_run():
        _check_subjects(workdir, "rows", run.rows, rows)
        run = replace(run, config=run.config | {n: config[n] for n in READING}, notes=notes, stamp=stamp)
    else:
        run = RunFile(config=config, versions=_versions(), notes=notes, stamp=stamp, audio=audio, rows=rows)
        if settings.recipe.train.unlearn:
            first = Unlearning(corpus.subjects, tuple(sorted(columns.consequences)), columns.adjust)
            run = replace(run, unlearning=first)
    if not has_covariates(workdir, corpus.subjects):
        workdir.report.unlink(missing_ok=True)  # the run is unfinished until they are analysed
    # The workdir keeps its own rows: a shared store may change under it.
    with stores.writing(workdir.store):
        stores.save(workdir.store, corpus)
    workdir.write_run(run)


def fingerprints(subjects: Subjects, digests: Mapping[str, str]) -> Fingerprints:
    """Pair each subject's label with the digest of their data, which `digests` has by ID."""
    return {each: [label, digests[each]] for each, label in zip(subjects.ids, subjects.labels, strict=True)}


def _row_fingerprints(corpus: Corpus) -> Fingerprints:
    digests = {}
    for subject, rows in zip(corpus.subjects.ids, corpus.rows_by_subject(), strict=True):
        recording = corpus.recording[rows]
        digest = hashlib.sha256(np.ascontiguousarray(corpus.features[rows]).data)
        digest.update((recording - recording[0]).data)
        digests[subject] = digest.hexdigest()[:32]
    return fingerprints(corpus.subjects, digests)


def _check_subjects(workdir: Workdir, kind: str, before: Fingerprints | None, now: Fingerprints) -> bool:
    if before is None:
        return False
    both = sorted(before.keys() & now.keys())
    changes = {
        "subjects removed": sorted(before.keys() - now.keys()),
        "subjects added": sorted(now.keys() - before.keys()),
        "labels changed": [subject for subject in both if before[subject][0] != now[subject][0]],
        f"{kind} changed": [subject for subject in both if before[subject][1] != now[subject][1]],
    }
    if differences := [f"{change}: {listed(whose, 10)}" for change, whose in changes.items() if whose]:
        own = shlex.quote(f"--config.data.path={workdir.store}")
        raise InputError(
            f"{workdir.path} holds another run ({'; '.join(differences)}): use another workdir, or go on "
            f"with the rows that it began with: {own}"
        )
    return True


def _resuming_flags(saved: Mapping[str, Any]) -> str:
    """Name the packaged config that is nearest to the run's, and the fields in which they differ."""
    changes = {
        name: _differences(load_settings(path).flat(), saved) for name, path in packaged_configs().items()
    }
    nearest = min(changes, key=lambda name: len(changes[name]))
    return shlex.join(
        [f"--config={nearest}", *(f"--config.{name}={saved[name]}" for name in changes[nearest])]
    )


def _differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """List the fields of `now` that would make it another run."""
    fixed = (name for name in now if not {name, name.partition(".")[0] + "."} & {*FREE_FIELDS})
    return [name for name in fixed if now[name] != before.get(name)]


def _later(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in settings.flat().items() if name in LATER_FIELDS}


def _versions() -> dict[str, str]:
    versions = {"gbvvc-jax": __version__}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):  # a GPU host may have no audio libraries
            versions[package] = metadata.version(package)
    return versions
