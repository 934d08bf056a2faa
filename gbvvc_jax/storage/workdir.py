"""A run's folder: where each of its files lies, and who may write to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.errors import InputError, refuse
from gbvvc_jax.features.store import holds_other_files
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.storage.json_values import as_json, from_json
from gbvvc_jax.support import files
from gbvvc_jax.support.text import listed

FORMAT_VERSION = 1  # of run.json

Fingerprints = dict[str, list[str]]  # subject -> their label and a digest of their data


@dataclass(frozen=True)
class Unlearning:
    """The covariates as they were when training began. Correcting them later changes no model."""

    subjects: Subjects
    consequences: tuple[str, ...]
    adjust: tuple[str, ...] | None


@dataclass(frozen=True)
class RunFile:
    """What `run.json` holds: the settings and the data that a run began with."""

    config: dict[str, Any]  # by dotted name. A field that came with a later release is absent
    versions: dict[str, str]
    notes: list[str]
    rows: Fingerprints
    stamp: str | None = None  # of a feature table's files, which spares reading them again
    audio: Fingerprints | None = None
    unlearning: Unlearning | None = None

    @property
    def settings(self) -> Settings:
        """The run's settings. A field that came with a later release stands at its default."""
        return Settings.of(self.config)


class Workdir:
    """The paths of a run's files in the folder `path`. docs/outputs.md says what each holds."""

    def __init__(self, path: Path):
        self.path = path
        self.run = path / "run.json"
        self.results = path / "results.json"
        self.report = path / "report.html"  # written last: the run is finished
        self.aliases = path / "aliases.csv"
        self.subjects = path / "subjects.csv"
        self.predictions = path / "predictions.csv"
        self.curves = path / "curves.csv"
        self.conditions = path / "recording_conditions.csv"
        self.model = path / "model"
        self.folds = path / "folds"
        self.checkpoints = path / "checkpoints"
        self.store = path / "features"
        self.cohort = path / "cohort"
        self.outputs = (
            *(self.results, self.subjects, self.predictions, self.curves, self.conditions),
            *(self.report, self.report.with_suffix(""), self.aliases),
            *(self.model, self.folds, self.checkpoints),
        )

    def owns(self, path: Path) -> bool:
        """Tell whether `path` is part of a run that has begun here."""
        parts = (*self.outputs, self.store)
        return self.run.exists() and path.resolve() in [part.resolve() for part in parts]

    def fold(self, number: int) -> Path:
        """Return the folder of a fold, which is counted from 0 here and from 1 in its name."""
        return self.folds / f"{number + 1:03}"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Be the only run in this folder. The lock dies with its process."""
        taken = [output for output in self.outputs if output.exists() and not self.run.exists()]
        if foreign := [path.name for path in taken + [self.store] * holds_other_files(self.store)]:
            raise InputError(
                f"{self.path} holds {listed(foreign)} that a run would overwrite: use another workdir"
            )
        if not files.contents(self.path):  # a folder in other use keeps its mode
            files.private_folder(self.path)
        with files.lock(self.path / ".lock", lambda: refuse([f"another process is running in {self.path}"])):
            for abandoned in self.path.glob(f".*{files.PARTIAL_SUFFIX}"):
                abandoned.unlink()
            yield

    def read_run(self) -> RunFile | None:
        """Read `run.json`, if a run has begun here."""
        if not self.run.exists():
            return None
        return from_json(files.read_versioned_json(self.run, FORMAT_VERSION), RunFile)

    def finished_run(self) -> RunFile:
        """Read `run.json`, and refuse a folder whose run has no results yet."""
        if not (run := self.read_run()):
            raise InputError(f"{self.path} holds no run")
        if not self.results.exists():
            raise InputError(f"the run in {self.path} is not finished: the command that began it goes on")
        return run

    def write_run(self, run: RunFile) -> None:
        """Write `run.json`."""
        files.write_json(self.run, {"format_version": FORMAT_VERSION, **as_json(run)})
