"""A run's folder: who may write to it, and which run it belongs to."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from gbvvc_jax import __version__, files
from gbvvc_jax.config import defaults, flatten, load_config
from gbvvc_jax.corpus.describe import listed
from gbvvc_jax.corpus.types import Corpus, Subjects
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.store import is_foreign

FORMAT_VERSION = 1
PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "scipy", "soxr", "tensorstore")
# What is made of the trained folds, or trained on top of them. A finished run can take other values.
COUNTS = ("stats.seeds", "stats.permutations")
COLUMNS = ("data.severity", "report.consequences", "audit.within")
LATER_FIELDS = (*COUNTS, *COLUMNS, "report.aliases")
# And where things lie, and how they are executed. The corpus is compared by its contents.
FREE_FIELDS = (
    *LATER_FIELDS,
    "audit.",
    "anonymize.",
    "assess.",
    "runtime.",
    "data.path",
    "data.subjects",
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
        if foreign := [path.name for path in taken + [self.store] * is_foreign(self.store)]:
            raise InputError(
                f"{self.path} holds {listed(foreign)} that a run would overwrite: use another workdir"
            )
        if not self.path.exists() or not any(self.path.iterdir()):  # a folder in other use keeps its mode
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
        """`config`, but with the seeds, permutations and named columns that the results hold already."""
        if not (self.results.exists() and self.run.exists()):
            return config
        before, now = self._saved_config(), flatten(config)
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
        changed = [name for name in now if now[name] != before[name] and not _is_among(name, FREE_FIELDS)]
        self._refuse([f"{name} was {before[name]!r}, not {now[name]!r}" for name in changed])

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
        """Bind the folder to this config and corpus, or check that it is."""
        rows = _identify_rows(corpus)
        if not self._check_subjects("rows", rows):
            run = {"config": flatten(config), "versions": _versions(), "notes": corpus.notes, "stamp": stamp}
            files.write_json(
                self.run, {"format_version": FORMAT_VERSION, **run, "audio": audio, "rows": rows}
            )

    def _refuse(self, differences: list[str]) -> None:
        if differences:
            raise InputError(f"{self.path} holds another run ({'; '.join(differences)}): use another workdir")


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
