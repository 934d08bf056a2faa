"""The models that each fold of the main cross-validation keeps in `folds/`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gbvvc_jax.model.trained import Model
from gbvvc_jax.storage.models import DESCRIPTION, load_model, save_model
from gbvvc_jax.storage.records import Records
from gbvvc_jax.support import files
from gbvvc_jax.training.predictions import best_candidate
from gbvvc_jax.training.runs import MAIN


@dataclass(frozen=True)
class FoldModels:
    """A fold's folder is its headline detector, and holds a folder for each other model."""

    records: Records

    def save(self, number: int, models: Mapping[str, Model]) -> None:
        """Write the `models` of the run with this number. Further seeds and permutations keep none."""
        variant, fold, _ = self.records.table.key(number)
        if variant == MAIN:
            files.private_folder(self.records.workdir.fold(fold))
            for key, model in models.items():
                save_model(model, self._place(files.private_folder(self.records.path(number).parent), key))

    def load(self, fold: int, key: str) -> Model:
        """Read one of a fold's models. Raise `FileNotFoundError` if the run did not keep it."""
        folder = self._place(self.records.workdir.fold(fold), key)
        if not (folder / DESCRIPTION).is_file():
            raise FileNotFoundError(folder)
        return load_model(folder)

    def keep_best(self) -> None:
        """Make the models of the lambda that each fold chose the fold's own."""
        records, table = self.records, self.records.table
        if len(table.weights) == 1:
            return
        for fold, tried in zip(table.folds_of(MAIN), records.tried(MAIN), strict=True):
            best = best_candidate(tried)
            source = records.path(table.candidates(MAIN, fold)[best]).parent
            for key in () if tried[best].failed else (each.owner.key for each in table.protocol.encoders):
                save_model(load_model(self._place(source, key)), self._place(records.workdir.fold(fold), key))

    def _place(self, folder: Path, key: str) -> Path:
        return folder if key == self.records.table.protocol.headline.key else folder / key
