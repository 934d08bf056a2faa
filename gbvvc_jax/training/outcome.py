"""What is kept of a finished run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gbvvc_jax.model.arrays import Arrays, under
from gbvvc_jax.model.bottlenecks import Bottleneck
from gbvvc_jax.model.trained import Model
from gbvvc_jax.training.runs import RunTable
from gbvvc_jax.training.splits import Run
from gbvvc_jax.training.trainer import KEPT, Progress

DIVERGED_LOSS = 1e4  # nats; guessing costs under 10


class Outcome(NamedTuple):
    """A run's record, as docs/outputs.md lists it, and its models by phase, unless it diverged."""

    record: Arrays
    models: dict[str, Model]


def conclude(table: RunTable, run: Run, finished: Progress) -> Outcome:
    """Strip the padding from a run's scores, and tell whether they can be trusted."""
    held_out, validation = run.held_out.size, run.validation.size
    record: Arrays = {"rows": run.held_out.index[:held_out]}
    checks = [np.isfinite(array).all() for array in finished.state.values()]
    best = finished.state.get("best.epoch")
    for name, array in finished.record.items():
        if name.endswith("probabilities"):
            record[name] = array[:held_out]
            checks.append(np.isfinite(record[name]).all())
        elif name.endswith("right"):
            accuracy = array[:validation].mean() if validation else np.nan
            record[name.removesuffix("right") + "accuracy"] = np.array(accuracy)
        elif ".curve." in name:
            stopped = best is not None and name.startswith("dam.")
            record[name] = array[: best + table.config.dam.patience + 1] if stopped else array
            if "validation" not in name:
                checks.append((array < DIVERGED_LOSS).all())
    if (losses := record.get("dam.curve.set_aside_loss")) is not None:
        epoch = len(losses) - 1 if best is None else best
        record |= {"dam.epoch": np.array(epoch + 1), "dam.set_aside_loss": losses[epoch]}
    record["failed"] = np.array(not all(checks))
    blocks = {phase: under(f"{phase}.kept.", finished.record) for phase in KEPT}
    blocks["dam"] = {
        f"{block}.{name}": array
        for block in KEPT["icm"]
        for name, array in under(f"blocks.{block}.variables.", finished.state).items()
    }
    models = {name: _model(table, run, own) for name, own in blocks.items() if own and all(checks)}
    for name, model in models.items():
        if model.condition and held_out:
            scores = model.probabilities(table.reference_rows, np.random.default_rng(0))
            record[f"{name}.reference"] = scores.mean(0, np.float64)
    return Outcome(record, models)


def choose(candidates: Sequence[Arrays]) -> int:
    """Among the records of a fold's lambdas, the best on the set-aside subjects. A failure loses."""
    losses = [np.inf if each["failed"] else float(each.get("dam.set_aside_loss", 0)) for each in candidates]
    return losses.index(min(losses))


def _model(table: RunTable, run: Run, weights: Arrays) -> Model:
    corpus, layers = table.corpus, table.config.model
    return Model(
        classes=corpus.subjects.classes,
        positive=corpus.subjects.classes[table.positive],
        feature_names=corpus.feature_names,
        feature_settings=corpus.feature_settings,
        encoder=layers.encoder,
        condition=layers.condition if under("condition.", weights) else "",
        synthetic=corpus.synthetic,
        weights={"mean": run.mean, "scale": run.scale, "fill": run.fill, **weights},
        bottleneck=Bottleneck(**table.config.bottleneck),
        missing="" if corpus.feature_settings else corpus.read_with.get("missing", ""),
    )
