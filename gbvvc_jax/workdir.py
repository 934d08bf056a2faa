"""A run's folder: who may write to it, and which run it belongs to."""

import hashlib
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from gbvvc_jax import __version__, files
from gbvvc_jax.config import defaults, flatten, load_config, packaged_configs
from gbvvc_jax.corpus.describe import listed
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.features import store as stores
from gbvvc_jax.terminal import say

FORMAT_VERSION = 1
PACKAGES = ("jax", "jaxlib", "flax", "optax", "numpy", "scipy", "soxr", "tensorstore")
# What is made of the trained folds, or trained on top of them. A finished run can take other values.
COUNTS = ("stats.seeds", "stats.permutations")
COLUMNS = ("data.severity", "report.consequences", "audit.within")
LATER_FIELDS = (*COUNTS, *COLUMNS, "report.aliases")
# The corpus is compared by its contents, so these may change where its rows and classes do not.
READING = (
    *("data.path", "data.root", "data.subjects", "data.subjects_sheet", "data.ignore", "data.allow"),
    *("data.missing", "data.skip_unreadable", "data.one_recording_each"),
)
# And where things lie, and how they are executed.
FREE_FIELDS = (
    *LATER_FIELDS,
    "audit.",
    "anonymize.",
    "assess.",
    "runtime.",
    *READING,
    "features.store",
)

Identity = dict[str, list[str]]  # subject -> her label and a digest of her data


class Workdir:
    def __init__(self, path: Path):
        self.path = path
        self.run = path / "run.json"
        self.results = path / "results.json"
        self.report = path / "report.html"  # written last: the run is finished
        self.aliases = path / "aliases.csv"
        self.subjects = path / "subjects.csv"
        self.predictions = path / "predictions.csv"
        self.curves = path / "curves.csv"
        self.model = path / "model"
        self.folds = path / "folds"
        self.checkpoints = path / "checkpoints"
        self.store = path / "features"
        self.cohort = path / "cohort"
        self.outputs = (
            *(self.results, self.subjects, self.predictions, self.curves),
            *(self.report, self.report.with_suffix(""), self.aliases),
            *(self.model, self.folds, self.checkpoints),
        )

    def owns(self, path: Path) -> bool:
        """Whether `path` is part of a run that has begun here."""
        return self.run.exists() and path.resolve() in [
            part.resolve() for part in (*self.outputs, self.store)
        ]

    def fold(self, number: int) -> Path:
        return self.folds / f"{number + 1:03}"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the only run in this folder. The lock dies with its process."""
        taken = [output for output in self.outputs if output.exists() and not self.run.exists()]
        if foreign := [path.name for path in taken + [self.store] * stores.is_foreign(self.store)]:
            raise InputError(
                f"{self.path} holds {listed(foreign)} that a run would overwrite: use another workdir"
            )
        if not files.contents(self.path):  # a folder in other use keeps its mode
            files.private_folder(self.path)
        with files.lock(self.path / ".lock", f"another process is running in {self.path}"):
            for abandoned in self.path.glob(f".*{files.PARTIAL_SUFFIX}"):
                abandoned.unlink()
            yield

    def saved(self) -> dict[str, Any]:
        return files.read_versioned_json(self.run, FORMAT_VERSION) if self.run.exists() else {}

    def _saved_config(self) -> dict[str, Any]:
        """A field that came with a later release stood at its default."""
        return flatten(defaults()) | self.saved()["config"]

    def config(self) -> ConfigDict:
        """That of the run in this folder."""
        return load_config(defaults(), self._saved_config())

    def widened(self, config: ConfigDict) -> ConfigDict:
        """`config`, but with the seeds, permutations and named columns that the results hold already.

        A run also goes on without the settings that came after it began.
        """
        if not self.run.exists():
            return config
        before, now, known = self._saved_config(), flatten(config), self.saved()["config"]
        newer = {name: before[name] for name in _differences(before, now) if name not in known}
        if newer and newer.keys() == {*_differences(before, now)}:
            say(f"This run began before {listed(list(newer))} existed, and goes on as it began.")
        config = load_config(config, newer)
        if not self.results.exists():
            return config
        kept = {name: max(before[name], now[name]) for name in COUNTS}
        return load_config(config, kept | {name: now[name] or before[name] for name in COLUMNS})

    def is_finished(self, config: ConfigDict) -> bool:
        """Whether results and report are there, with all that `config` asks of them."""
        is_written = self.results.exists() and self.report.exists()
        return is_written and _later(flatten(config)) == _later(self._saved_config())

    def finish(self, config: ConfigDict, results: Mapping[str, Any]) -> None:
        files.write_json(self.results, results)
        saved = self.saved()
        files.write_json(self.run, saved | {"config": saved["config"] | _later(flatten(config))})

    def check_config(self, config: ConfigDict, synthetic: bool = False) -> None:
        """Refuse another config than the run began with, and the `synthetic` cohort in place of its data."""
        if not self.saved():
            return
        before, now = self._saved_config(), flatten(config)
        if synthetic and (data := before["data.path"]):
            raise InputError(f"{self.path} holds a run on {data}: give that as data.path, or another workdir")
        if changed := [
            f"{name} was {before[name]!r}, not {now[name]!r}" for name in _differences(before, now)
        ]:
            raise InputError(
                f"{self.path} holds another run ({listed(changed, 5)}). To go on with it, give "
                f"{self._resuming_flags()}; for a new one, use another workdir"
            )

    def _resuming_flags(self) -> str:
        """The packaged config that is nearest to the run's, and the fields in which they differ."""
        saved = self.saved()["config"]
        options = {name: flatten(load_config(path)) for name, path in packaged_configs().items()}
        changes = {name: _differences(own, saved) for name, own in options.items()}
        nearest = min(changes, key=lambda name: len(changes[name]))
        return shlex.join(
            [f"--config={nearest}", *(f"--config.{name}={saved[name]}" for name in changes[nearest])]
        )

    def check_audio(self, audio: Identity) -> bool:
        return self._check_subjects("audio", audio)

    def check_rows(self, corpus: Corpus) -> bool:
        return self._check_subjects("rows", _identify_rows(corpus))

    def _check_subjects(self, kind: str, now: Identity) -> bool:
        """Refuse other `audio` or `rows` than the run began with. True if they are known to be the same."""
        before = self.saved().get(kind)
        if before is None:
            return False
        both = sorted(before.keys() & now.keys())
        changes = {
            "subjects removed": sorted(before.keys() - now.keys()),
            "subjects added": sorted(now.keys() - before.keys()),
            "labels changed": [subject for subject in both if before[subject][0] != now[subject][0]],
            f"{kind} changed": [subject for subject in both if before[subject][1] != now[subject][1]],
        }
        self._refuse(
            [f"{change}: {listed(subjects, 10)}" for change, subjects in changes.items() if subjects]
        )
        return True

    def begin(self, config: ConfigDict, corpus: Corpus, audio: Identity | None, stamp: str | None) -> None:
        """Bind the folder to this config and corpus, or check that it is. The covariates may be new."""
        rows = _identify_rows(corpus)
        read: dict[str, Any] = {"notes": corpus.notes, "stamp": stamp}
        if self._check_subjects("rows", rows):
            run = self.saved() | read
            run["config"] |= {name: v for name, v in flatten(config).items() if name in READING}
        else:
            run = {"format_version": FORMAT_VERSION, "config": flatten(config), "versions": _versions()}
            run |= read | {"audio": audio, "rows": rows}
        if not self.has_covariates(corpus.subjects):
            self.report.unlink(missing_ok=True)  # the run is unfinished until they are analysed
        # The workdir keeps its own rows: a shared store may change under it.
        with stores.writing(self.store):
            stores.save(self.store, corpus)
        files.write_json(self.run, run)

    def has_covariates(self, subjects: Subjects) -> bool:
        """Whether the run's own subjects have the covariates that they have among `subjects`."""
        ours = self.saved().get("rows", {})
        return (
            stores.read_covariates(self.store) == subjects.among([i in ours for i in subjects.ids]).covariates
        )

    def _refuse(self, differences: list[str]) -> None:
        if differences:
            own = shlex.quote(f"--config.data.path={self.store}")
            raise InputError(
                f"{self.path} holds another run ({'; '.join(differences)}): use another workdir, or go on "
                f"with the rows that it began with: {own}"
            )


def identify(subjects: Subjects, digests: Mapping[str, str]) -> Identity:
    return {
        subject: [label, digests[subject]]
        for subject, label in zip(subjects.ids, subjects.labels, strict=True)
    }


def _identify_rows(corpus: Corpus) -> Identity:
    digests = {}
    for subject, rows in zip(corpus.subjects.ids, corpus.rows_by_subject(), strict=True):
        recording = corpus.recording[rows]
        digest = hashlib.sha256(np.ascontiguousarray(corpus.features[rows]).data)
        digest.update((recording - recording[0]).data)
        digests[subject] = digest.hexdigest()[:32]
    return identify(corpus.subjects, digests)


def _differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """The fields of `now` that would make it another run."""
    return [name for name in now if now[name] != before.get(name) and not _is_among(name, FREE_FIELDS)]


def _later(config: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in config.items() if _is_among(name, LATER_FIELDS)}


def _is_among(name: str, fields: tuple[str, ...]) -> bool:
    return name in fields or name.partition(".")[0] + "." in fields


def _versions() -> dict[str, str]:
    versions = {"gbvvc-jax": __version__}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):  # a GPU host may have no audio libraries
            versions[package] = metadata.version(package)
    return versions
