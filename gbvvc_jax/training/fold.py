"""Training and scoring one run, as pure functions that know nothing of devices or files.

A run is `train`, then `score`, for each phase of the protocol. `train` takes any range of
epochs, and how the epochs are cut into calls never changes a bit of the result.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from gbvvc_jax.model.linear_probe import fit_lda, moments
from gbvvc_jax.model.networks import apply_frozen, standardized
from gbvvc_jax.training.draws import draw
from gbvvc_jax.training.learner import Batch, Best, Block, Learner, Losses, State
from gbvvc_jax.training.partition import Rows, Run
from gbvvc_jax.training.protocol import DETECTOR_BLOCKS, Head, Pass, Phase

BLOCK_ROWS = 256  # frozen networks take this many rows at a time, which stays in a core's cache
CURVE_ROWS = 256  # the most validation rows on which the training curves are measured


Carry = tuple[State, dict[str, Array]]  # a run's state, and its training curves by name


class Data(NamedTuple):
    """The one copy of the corpus that all runs address by row number."""

    features: Any  # [rows, features], or None if each run has its own projection of them
    subject: Any  # int [rows]


def train(
    learner: Learner, phase: Phase, data: Data, run: Run, state: State, start: Array, stop: Array
) -> Carry:
    """Train one run through some epochs of a phase.

    Args:
        learner: The networks and their tasks.
        phase: What learns, and how.
        data: The corpus.
        run: Which of its rows this run may use, and for what.
        state: The run's state before epoch `start`.
        start: The first epoch, counted from 0.
        stop: The epoch before which it stops.

    Returns:
        The new state, and the curves by name. Each is [phase.epochs], and 0 outside the range.
    """
    if phase.restarts:
        state = _where(start == 0, _restarted(learner, phase, state), state)
    encoder_is_fixed = not any(kind.encoder_learns for kind in phase.passes)
    fixed = _frozen_encoder(learner, phase.head, data, run, state) if encoder_is_fixed else None

    def epoch(number: Array, carry: Carry) -> Carry:
        state, curves = carry
        points = {}
        for kind in phase.passes:
            embeddings = None
            if not kind.encoder_learns:
                embeddings = (fixed or _frozen_encoder(learner, kind.head, data, run, state)).training
            one_pass = partial(_pass, learner, kind, phase.epochs * kind.repeats, data, run, embeddings)
            state, losses = lax.scan(one_pass, state, number * kind.repeats + jnp.arange(kind.repeats))
            points.update({f"{name}_loss": loss.mean() for name, loss in losses.items()})
        if phase.head != "probe":
            points.update(_validation_figures(learner, phase.head, data, run, state))
        if phase.chooses:
            points["set_aside_loss"] = loss = _set_aside_loss(learner, data, run, state)
            if state.best:
                now = Best(loss, number, {name: state.blocks[name].variables for name in DETECTOR_BLOCKS})
                state = state._replace(best=_where(loss < state.best.loss, now, state.best))
        return state, {name: curve.at[number].set(points[name]) for name, curve in curves.items()}

    def patient_epoch(number: Array, carry: Any) -> Carry:
        is_over = number > carry[0].best.epoch + phase.patience
        return lax.cond(is_over, lambda same: same, partial(epoch, number), carry)

    curves = {name: jnp.zeros(phase.epochs) for name in _curves(phase)}
    state, curves = lax.fori_loop(start, stop, patient_epoch if phase.patience else epoch, (state, curves))
    return _where(stop == phase.epochs, _at_best(state), state) if phase.patience else state, curves


def _restarted(learner: Learner, phase: Phase, state: State) -> State:
    new = {name: state.first[name] for name in phase.blocks}
    blocks = {
        name: Block(first, learner.optimizer(name).init(first["params"])) for name, first in new.items()
    }
    return state._replace(blocks=state.blocks | blocks, step=state.step * ("encoder" not in blocks))


def _at_best(state: State) -> State:
    assert state.best
    best = {name: state.blocks[name]._replace(variables=kept) for name, kept in state.best.variables.items()}
    return state._replace(blocks=state.blocks | best)


def score(learner: Learner, head: Head, data: Data, run: Run, state: State) -> dict[str, Array]:
    """Apply a head to rows that it never trained on, padding included.

    Args:
        learner: The networks and their tasks.
        head: The head to score.
        data: The corpus.
        run: Which of its rows are held out, and which are for validation.
        state: The run's trained networks.

    Returns:
        For the condition head, `probabilities` [held-out rows, classes]. For a speaker head, `right`:
        whether it identifies each validation row. For a probe, also `lda_right`: the same for a linear
        discriminant.
    """
    apply_head = partial(apply_frozen, learner.stack(head), state.blocks[head].variables)
    if head == "condition":
        embed = partial(_embed, learner, data, run, state)
        predict = learner.outcome.prediction
        return {"probabilities": _in_blocks(lambda rows: predict(apply_head(embed(rows))), run.held_out)}
    encoder = _frozen_encoder(learner, head, data, run, state)
    attackers: dict[str, Callable[[Array], Array]] = {"right": apply_head}
    if head == "probe":
        groups = learner.nuisance.groups(run, data.subject[run.training.index])
        weights, offsets = fit_lda(encoder.training, groups, _real(run.training), learner.nuisance.width)
        attackers["lda_right"] = lambda embedding: embedding @ weights + offsets

    def judge(rows: Array) -> dict[str, Array]:
        embedding, is_right = encoder.embed(rows), learner.nuisance.is_right
        return {name: is_right(run, each(embedding), data.subject[rows]) for name, each in attackers.items()}

    return _in_blocks(judge, run.validation)


def _pass(
    learner: Learner,
    kind: Pass,
    passes: int,
    data: Data,
    run: Run,
    embeddings: Array | None,
    state: State,
    which: Array,
) -> tuple[State, Losses]:
    """Train pass number `which` of a phase's `passes`, and return the new state and the mean losses.

    Further real rows fill up its last batch.
    """
    is_probe, recipe = kind.head == "probe", learner.recipe
    most_steps = kind.length(len(run.training.index))
    steps = jnp.clip(-(-run.training.size // kind.batch), *kind.steps)
    # No two passes start at the same step, and the probes of all encoders see the same batches.
    occasion = -1 - which if is_probe else state.step
    positions = draw(run.seed, occasion, run.group_sizes, most_steps * kind.batch).reshape(
        most_steps, kind.batch
    )
    rows = run.training.index[positions]
    subjects, numbers = data.subject[rows], jnp.arange(most_steps)
    if is_probe or recipe.optimizer.schedule == "cosine":
        done = (which * steps + numbers).astype(float) / (passes * steps).astype(float)
        rates = (recipe.probe if is_probe else recipe.optimizer).rate * (1 + jnp.cos(jnp.pi * done)) / 2
    else:
        rates = learner.rate(state.step + numbers)

    def step(number: Array, carry: tuple[dict[str, Block], Losses]) -> tuple[dict[str, Block], Losses]:
        trained, totals = carry
        inputs = (
            _inputs(data, run, rows[number]) if embeddings is None else _take(embeddings, positions[number])
        )
        batch = Batch(inputs, subjects[number], state.step + number, rates[number])
        trained, losses = learner.step(kind, run, state.blocks | trained, batch)
        stepped = trained, jax.tree.map(jnp.add, totals, losses)
        return _where(number < steps, stepped, carry) if learner.lockstep else stepped

    first = (
        {name: state.blocks[name] for name in kind.blocks},
        dict.fromkeys(_losses(kind), jnp.zeros(())),
    )
    # A trip count known when compiling spares an accelerator a round trip to the host at every step.
    trained, totals = lax.fori_loop(0, most_steps if learner.lockstep else steps, step, first)
    state = state._replace(blocks=state.blocks | trained, step=state.step if is_probe else state.step + steps)
    return state, {name: total / steps.astype(float) for name, total in totals.items()}


class _FrozenEncoder(NamedTuple):
    embed: Callable[[Array], Array]  # row numbers -> what the head takes in
    training: Array  # that of the training rows, [capacity, width]


def _frozen_encoder(learner: Learner, head: Head, data: Data, run: Run, state: State) -> _FrozenEncoder:
    embed = partial(_embed, learner, data, run, state)
    training = _in_blocks(embed, run.training)
    if head != "probe":
        return _FrozenEncoder(embed, training)
    mean, scale = moments(training, _real(run.training))
    return _FrozenEncoder(lambda rows: (embed(rows) - mean) / scale, (training - mean) / scale)


def _validation_figures(learner: Learner, head: Head, data: Data, run: Run, state: State) -> dict[str, Array]:
    """Return the loss and accuracy on evenly spaced validation rows. Nothing is chosen by them."""
    count = jnp.minimum(run.validation.size, CURVE_ROWS)
    spaced = (
        jnp.arange(min(CURVE_ROWS, len(run.validation.index))) * run.validation.size // jnp.maximum(count, 1)
    )
    sampled = Rows(run.validation.index[spaced], count)
    embedding = _embed(learner, data, run, state, sampled.index)
    outputs = apply_frozen(learner.stack(head), state.blocks[head].variables, embedding)
    task, subjects = learner.task(head), data.subject[sampled.index]
    return {
        "validation_loss": task.loss(run, outputs, subjects).mean(where=_real(sampled)),
        "validation_accuracy": task.is_right(run, outputs, subjects).astype(float).mean(where=_real(sampled)),
    }


def _set_aside_loss(learner: Learner, data: Data, run: Run, state: State) -> Array:
    """Return the detector's loss on set-aside subjects. Classes count alike, as do a class's subjects."""

    def losses(rows: Array) -> Array:
        embedding, subjects = _embed(learner, data, run, state, rows), data.subject[rows]
        outputs = apply_frozen(learner.stack("condition"), state.blocks["condition"].variables, embedding)
        return learner.outcome.loss(run, outputs, subjects) * run.row_share[subjects]

    return _in_blocks(losses, run.set_aside).sum(where=_real(run.set_aside))


def _losses(kind: Pass) -> list[str]:
    return [kind.head] + ["speaker"] * kind.joint + ["adversary"] * kind.adversarial


def _curves(phase: Phase) -> list[str]:
    validation = [] if phase.head == "probe" else ["validation_loss", "validation_accuracy"]
    trained = [f"{name}_loss" for kind in phase.passes for name in _losses(kind)]
    return trained + validation + ["set_aside_loss"] * phase.chooses


def _take(table: Array, rows: Array) -> Array:
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _inputs(data: Data, run: Run, rows: Array) -> Array:
    if run.projection:
        return _take(run.projected, rows)
    return standardized(_take(data.features, rows), run.fill, run.mean, run.scale)


def _embed(learner: Learner, data: Data, run: Run, state: State, rows: Array) -> Array:
    noise = learner.noise(run, jnp.int32(-1), rows)  # a row is released once, so its noise is fixed
    return apply_frozen(
        learner.stack("encoder"), state.blocks["encoder"].variables, _inputs(data, run, rows), noise
    )


def _real(rows: Rows) -> Array:
    return jnp.arange(len(rows.index)) < rows.size


def _in_blocks(function: Callable[[Array], Any], rows: Rows) -> Any:
    capacity = len(rows.index)
    size = min(BLOCK_ROWS, capacity)
    blocks = jnp.pad(rows.index, (0, -capacity % size), mode="edge").reshape(-1, size)
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[:capacity], lax.map(function, blocks))


def _where(condition: Array, if_true: Any, if_false: Any) -> Any:
    return jax.tree.map(partial(jnp.where, condition), if_true, if_false)
