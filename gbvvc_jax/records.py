"""Where each run of the table leaves its record and its models."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gbvvc_jax import files
from gbvvc_jax.model.arrays import Arrays
from gbvvc_jax.model_files import load_model, save_model
from gbvvc_jax.training.outcome import Outcome, choose
from gbvvc_jax.training.runs import RunTable, Variant
from gbvvc_jax.workdir import FORMAT_VERSION, Workdir

MODEL_FOLDERS = {"dam": "", "icm": "icm", "ism": "ism"}


@dataclass
class Records:
    table: RunTable
    workdir: Workdir

    @cached_property
    def has_offsets(self) -> bool:
        """Once all runs are trained. If 55936fb trained some, the folds' scores are pooled as they are."""
        runs = self.table.numbers(*self.table.repeats, *self.table.deals)
        tested = (self.path(n) for n in runs if self.table.key(n).fold != self.table.final)
        records = (files.read_arrays(path, FORMAT_VERSION) for path in tested)
        return all(record["failed"] or "dam.reference" in record for record in records)

    def path(self, number: int) -> Path:
        """Written last: the run is finished."""
        (repeat, deal), fold, candidate = self.table.key(number)
        folder, weights = self.workdir.fold(fold), self.table.weights
        if len(weights) > 1:
            folder /= f"lambda-{weights[candidate]}"
        name = f"deal-{deal}" if deal else f"seed-{self.table.config.seed + repeat}" if repeat else "record"
        return folder / f"{name}.npz"

    def save(self, number: int, outcome: Outcome) -> None:
        """Further seeds keep no model, and deals no curves either."""
        variant, fold, _ = self.table.key(number)
        files.private_folder(self.workdir.fold(fold))
        folder = files.private_folder(self.path(number).parent)
        if variant == Variant():
            for phase, model in outcome.models.items():
                save_model(model, folder / MODEL_FOLDERS[phase])
        kept = {name: x for name, x in outcome.record.items() if not (variant.deal and ".curve." in name)}
        files.write_arrays(self.path(number), kept, FORMAT_VERSION)

    def candidates(self, variant: Variant, fold: int) -> list[Arrays]:
        return [files.read_arrays(self.path(n), FORMAT_VERSION) for n in self.table.candidates(variant, fold)]

    def chosen(self, variant: Variant, fold: int) -> Arrays:
        records = self.candidates(variant, fold)
        return records[choose(records)]

    def promote(self, fold: int) -> None:
        """Make the models of the lambda that a fold chose the fold's own."""
        records = self.candidates(Variant(), fold)
        best = choose(records)
        source, target = (
            self.path(self.table.candidates(Variant(), fold)[best]).parent,
            self.workdir.fold(fold),
        )
        if source != target and not records[best]["failed"]:
            for name in MODEL_FOLDERS.values():
                save_model(load_model(source / name), target / name)
