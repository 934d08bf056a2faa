"""From the state of a finished run to what is kept of it: its record and its models."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gbvvc_jax.model.arrays import Arrays, with_prefix
from gbvvc_jax.model.bottlenecks import Bottleneck
from gbvvc_jax.model.trained import Model
from gbvvc_jax.training.partition import Run
from gbvvc_jax.training.predictions import FoldRecord
from gbvvc_jax.training.protocol import DETECTOR_BLOCKS, Protocol
from gbvvc_jax.training.runs import RunTable
from gbvvc_jax.training.trainer import Progress

FIRST_KERNEL = "encoder.params.Dense_0.kernel"
DIVERGED_LOSS = 1e4  # nats; guessing costs under 10


class TrainedRun(NamedTuple):
    """A run's record, and its models by the name of their phase. A run that diverged has no models."""

    record: FoldRecord
    models: Mapping[str, Model]


def trained_run(table: RunTable, protocol: Protocol, run: Run, finished: Progress) -> TrainedRun:
    """Strip the padding from a run's scores, tell whether they can be trusted, and take out its models.

    Args:
        table: The table that the run is a row of.
        protocol: The protocol that it went through.
        run: That row.
        finished: Its state after the last phase.
    """
    by_phase = {name: with_prefix(f"{name}.", finished.record) for name in protocol.phases}
    record = _record(protocol, run, by_phase, finished.state.get("best.epoch"))
    if _diverged(record, finished.state):
        return TrainedRun(replace(record, failed=True), {})
    weights = {name: with_prefix("kept.", own) for name, own in by_phase.items()}
    weights[protocol.headline.key] = {
        f"{block}.{name}": array
        for block in DETECTOR_BLOCKS
        for name, array in with_prefix(f"blocks.{block}.variables.", finished.state).items()
    }
    models = {name: _model(table, run, own) for name, own in weights.items() if own}
    reference = {
        name: model.probabilities(table.reference_rows, np.random.default_rng(0)).mean(0, np.float64)
        for name, model in models.items()
        if model.condition and run.held_out.size
    }
    return TrainedRun(replace(record, reference=reference), models)


def _record(
    protocol: Protocol, run: Run, by_phase: Mapping[str, Arrays], best_epoch: np.ndarray | None
) -> FoldRecord:
    def scores(name: str) -> Arrays:
        return {phase: own[name] for phase, own in by_phase.items() if name in own}

    def accuracies(name: str) -> dict[str, float]:
        size = run.validation.size
        return {phase: right[:size].mean() if size else np.nan for phase, right in scores(name).items()}

    curves, kept_epochs = {}, {}
    for name, phase in protocol.phases.items():
        epoch = int(best_epoch) if phase.patience and best_epoch is not None else phase.epochs - 1
        own = with_prefix("curve.", by_phase[name])
        curves[name] = {title: curve[: epoch + phase.patience + 1] for title, curve in own.items()}
        if phase.chooses:
            kept_epochs[name] = epoch
    return FoldRecord(
        rows=run.held_out.index[: run.held_out.size],
        failed=False,
        probabilities={phase: own[: run.held_out.size] for phase, own in scores("probabilities").items()},
        accuracy=accuracies("right"),
        lda_accuracy=accuracies("lda_right"),
        curves=curves,
        epoch={name: epoch + 1 for name, epoch in kept_epochs.items()},
        set_aside_loss={name: curves[name]["set_aside_loss"][epoch] for name, epoch in kept_epochs.items()},
    )


def _diverged(record: FoldRecord, state: Arrays) -> bool:
    # A validation curve is NaN where there are no validation rows.
    losses = (x for own in record.curves.values() for name, x in own.items() if "validation" not in name)
    is_finite = all(np.isfinite(array).all() for array in (*state.values(), *record.probabilities.values()))
    return not (is_finite and all((loss < DIVERGED_LOSS).all() for loss in losses))


def _model(table: RunTable, run: Run, weights: Arrays) -> Model:
    corpus, layers = table.corpus, table.recipe.model
    if run.projection:  # the components become part of the first layer, so they are not saved themselves
        linear, components = np.hsplit(run.projection.matrix, [len(corpus.subjects.classes) - 1])
        first = components.astype(np.float64) @ weights[FIRST_KERNEL]
        weights = {**weights, "linear": linear.copy(), FIRST_KERNEL: first.astype(np.float32)}
    return Model(
        classes=corpus.subjects.classes,
        positive=corpus.subjects.classes[table.positive],
        feature_names=corpus.feature_names,
        feature_settings=corpus.feature_settings,
        encoder=layers.encoder,
        condition=layers.condition if with_prefix("condition.", weights) else "",
        synthetic=corpus.synthetic,
        weights={"mean": run.mean, "scale": run.scale, "fill": run.fill, **weights},
        bottleneck=Bottleneck(**vars(table.recipe.bottleneck)),
        missing="" if corpus.feature_settings else corpus.read_with.get("missing", ""),
    )
