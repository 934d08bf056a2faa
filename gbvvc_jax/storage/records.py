"""The record that each trained run leaves in `folds/`, and `Predictions` loaded from these."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gbvvc_jax.confounds.choice import Confounds
from gbvvc_jax.confounds.columns import NamedColumns
from gbvvc_jax.errors import InputError
from gbvvc_jax.features.store import read_store
from gbvvc_jax.fields.settings import Settings
from gbvvc_jax.storage.workdir import Workdir
from gbvvc_jax.support import files
from gbvvc_jax.training.predictions import FoldRecord, Predictions
from gbvvc_jax.training.runs import MAIN, RunTable, Variant

FORMAT_VERSION = 1
# The attributes of a `FoldRecord` that are stored as `PHASE.NAME`.
BY_PHASE = ("probabilities", "reference", "accuracy", "lda_accuracy", "epoch", "set_aside_loss")


@dataclass(frozen=True)
class Records:
    """The records of a table's runs in a workdir."""

    table: RunTable
    workdir: Workdir

    @staticmethod
    def of(workdir: Workdir, settings: Settings) -> "Records":
        """Open the records of a run that has begun, with the rows and the covariates that it began with."""
        corpus, run, confounds = read_store(workdir.store), workdir.read_run(), None
        if run and (first := run.unlearning):
            columns = NamedColumns(consequences=frozenset(first.consequences), adjust=first.adjust)
            confounds = Confounds.of(replace(corpus, subjects=first.subjects), columns)
        return Records(RunTable(corpus, settings.recipe, settings.data.positive, confounds), workdir)

    @staticmethod
    def of_finished_run(workdir: Workdir) -> "Records":
        """Open the records of a finished run, with its own settings."""
        return Records.of(workdir, workdir.finished_run().settings)

    def path(self, number: int) -> Path:
        """Return the file of a run's record. It is written last, so the run is finished if it exists."""
        (repeat, permutation), fold, candidate = self.table.key(number)
        folder, weights = self.workdir.fold(fold), self.table.weights
        if len(weights) > 1:
            folder /= f"lambda-{weights[candidate]}"
        if permutation:
            return folder / f"deal-{permutation}.npz"
        return folder / (f"seed-{self.table.recipe.seed + repeat}.npz" if repeat else "record.npz")

    def save(self, number: int, record: FoldRecord) -> None:
        """Write a run's record. A permutation keeps no curves."""
        variant, fold, _ = self.table.key(number)
        files.private_folder(self.workdir.fold(fold))
        files.private_folder(self.path(number).parent)
        write_record(self.path(number), replace(record, curves={}) if variant.permutation else record)

    def tried(self, variant: Variant) -> list[list[FoldRecord]]:
        """Read a variant's records: for each of its folds, one for each value of lambda."""
        runs = (self.table.candidates(variant, fold) for fold in self.table.folds_of(variant))
        return [[read_record(self.path(number)) for number in numbers] for numbers in runs]

    def predictions(self) -> Predictions:
        """Load the main cross-validation."""
        return self.table.predictions(MAIN, self.tried(MAIN))


def write_record(path: Path, record: FoldRecord) -> None:
    """Write a record as an archive of arrays."""
    arrays: dict[str, Any] = {"rows": record.rows, "failed": record.failed}
    arrays |= {f"{phase}.{name}": x for name in BY_PHASE for phase, x in getattr(record, name).items()}
    arrays |= {f"{phase}.curve.{name}": x for phase, own in record.curves.items() for name, x in own.items()}
    files.write_arrays(path, arrays, FORMAT_VERSION)


def read_record(path: Path) -> FoldRecord:
    """Read what `write_record` wrote."""
    if not path.is_file():
        raise InputError(
            f"{path} is missing: delete report.html and repeat the run's command to train it again"
        )
    arrays = files.read_arrays(path, FORMAT_VERSION)
    parts: dict[str, Any] = {name: {} for name in (*BY_PHASE, "curves")}
    for key, array in arrays.items():
        match key.split("."):
            case [phase, "curve", name]:
                parts["curves"].setdefault(phase, {})[name] = array
            case [phase, name] if name in BY_PHASE:
                parts[name][phase] = array if array.ndim else array.item()
    return FoldRecord(arrays["rows"], bool(arrays["failed"]), **parts)
