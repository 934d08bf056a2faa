"""What is kept of a finished run."""

from typing import NamedTuple

import numpy as np

from gbvvc_jax.model.arrays import Arrays
from gbvvc_jax.model.trained import Model
from gbvvc_jax.training.splits import Run, RunTable
from gbvvc_jax.training.trainer import Progress

DIVERGED_LOSS = 1e4  # nats; guessing costs under 10


class Outcome(NamedTuple):
    """A run's record, as docs/outputs.md lists it, and its model, unless it diverged."""

    record: Arrays
    model: Model | None


def conclude(table: RunTable, run: Run, finished: Progress) -> Outcome:
    """Strip the padding from a run's scores, and tell whether they can be trusted."""
    held_out, validation = run.held_out.size, run.validation.size
    record: Arrays = {"rows": run.held_out.index[:held_out]}
    checks = [np.isfinite(array).all() for array in finished.state.values()]
    for name, array in finished.record.items():
        if name.endswith("probabilities"):
            record[name] = array[:held_out]
            checks.append(np.isfinite(record[name]).all())
        elif name.endswith("right"):
            accuracy = array[:validation].mean() if validation else np.nan
            record[name.removesuffix("right") + "accuracy"] = np.array(accuracy)
        else:
            record[name] = array
            if "validation" not in name:
                checks.append((array < DIVERGED_LOSS).all())
    healthy = all(checks)
    record["failed"] = np.array(not healthy)
    return Outcome(record, _model(table, run, finished.state) if healthy else None)


def _model(table: RunTable, run: Run, state: Arrays) -> Model:
    weights = {"mean": run.mean, "scale": run.scale}
    for block in ("encoder", "condition"):
        prefix = f"blocks.{block}.variables"
        weights |= {
            block + name.removeprefix(prefix): x for name, x in state.items() if name.startswith(prefix)
        }
    corpus, layers = table.corpus, table.config.model
    return Model(
        classes=corpus.subjects.classes,
        positive=corpus.subjects.classes[table.positive],
        feature_names=corpus.feature_names,
        feature_settings=corpus.feature_settings,
        encoder=layers.encoder,
        condition=layers.condition,
        synthetic=corpus.synthetic,
        weights=weights,
    )
