"""A run's networks, optimizers and state, and one step of learning."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from numpy.typing import ArrayLike

from gbvvc_jax.corpus.types import Subjects
from gbvvc_jax.fields.recipe import Recipe
from gbvvc_jax.model.bottlenecks import Bottleneck
from gbvvc_jax.model.networks import (
    Stack,
    Variables,
    apply_frozen,
    apply_training,
    encoder_stack,
    initial_variables,
)
from gbvvc_jax.model.reversal import reverse_gradient
from gbvvc_jax.training import draws
from gbvvc_jax.training.nuisances.speaker import Speaker
from gbvvc_jax.training.outcomes.class_per_subject import ClassPerSubject
from gbvvc_jax.training.partition import Run
from gbvvc_jax.training.protocol import DETECTOR_BLOCKS, Head, Pass, protocol_of
from gbvvc_jax.training.tasks import Nuisance, Outcome, Task

Losses = dict[str, Array]


class Block(NamedTuple):
    """One network, and the state of its optimizer."""

    variables: Variables
    optimizer: Any


class Best(NamedTuple):
    """The detector's best epoch so far, as judged on the set-aside subjects."""

    loss: Any
    epoch: Any
    variables: dict[str, Variables]


class State(NamedTuple):
    """All that changes while a run trains."""

    blocks: dict[str, Block]  # encoder, condition, speaker, probe
    first: dict[str, Variables]  # of the blocks that some phase restarts
    step: Any  # counts since the encoder's start; probes leave it alone
    best: Best | None  # with early stopping


class Batch(NamedTuple):
    """The input of one step."""

    inputs: Array  # standardized rows; under a frozen encoder, their embeddings
    subjects: Array
    step: Array
    rate: Array


class Learner(NamedTuple):
    """What all runs of a table share: the networks, their tasks and how they learn."""

    recipe: Recipe
    outcome: Outcome
    nuisance: Nuisance
    lockstep: bool = False  # runs are vmapped, so all must take the same number of steps

    @classmethod
    def of(cls, recipe: Recipe, subjects: Subjects) -> "Learner":
        """Choose what is predicted and what is unlearned."""
        return cls(
            recipe, ClassPerSubject(len(subjects.classes)), Speaker(len(subjects.ids), recipe.dam.adversary)
        )

    def task(self, head: str) -> Task:
        """Return what a head learns."""
        return self.outcome if head == "condition" else self.nuisance

    def stack(self, block: str) -> Stack:
        """Return the network of the encoder, or of a head."""
        layers = self.recipe.model
        if block == "encoder":
            linear_scores = self.outcome.width - 1 if self.recipe.train.components else 0
            return encoder_stack(layers.encoder, Bottleneck(**vars(self.recipe.bottleneck)), linear_scores)
        return Stack(getattr(layers, block) or layers.speaker, self.task(block).width)

    def optimizer(self, block: str, rate: Array | float = 0.0) -> optax.GradientTransformation:
        """Return a network's optimizer at this learning rate."""
        if block == "probe" or self.recipe.optimizer.name == "adam":
            return optax.adam(rate)
        return optax.sgd(rate, self.recipe.optimizer.momentum)

    def rate(self, step: Array) -> Array:
        """Return the learning rate at these steps, under the paper's warm-up and decay."""
        given = self.recipe.optimizer
        schedule = optax.warmup_exponential_decay_schedule(
            given.start_rate, given.rate, given.warmup_steps, given.decay_steps, given.decay
        )
        return jnp.asarray(schedule(step))

    def initial_state(self, seed: ArrayLike, features: int) -> State:
        """Draw a run's first weights from its `seed`, for rows of this many `features`."""
        random = np.random.default_rng(np.asarray(seed))
        width, blocks = self.stack("encoder").width, {}
        for name in (*DETECTOR_BLOCKS, "speaker", "probe"):
            variables = initial_variables(self.stack(name), features if name == "encoder" else width, random)
            optimizer = jax.eval_shape(self.optimizer(name).init, variables["params"])
            blocks[name] = Block(variables, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), optimizer))
        restarted = {
            name
            for phase in protocol_of(self.recipe).phases.values()
            if phase.restarts
            for name in phase.blocks
        }
        best = Best(
            np.float32(np.inf), np.int32(0), {name: blocks[name].variables for name in DETECTOR_BLOCKS}
        )
        first = {name: blocks[name].variables for name in restarted}
        return State(blocks, first, np.int32(0), best if self.recipe.dam.patience else None)

    def noise(self, run: Run, occasion: Array, rows: Array) -> Array:
        """Draw a Laplace bottleneck's noise within training. A saved model draws its own."""
        return draws.laplace(run.seed, occasion, rows, self.stack("encoder").bottleneck.noise_width)

    def step(
        self, kind: Pass, run: Run, blocks: dict[str, Block], batch: Batch
    ) -> tuple[dict[str, Block], Losses]:
        """Learn from one batch. Return the networks that `kind` trains, and the batch's losses."""
        inputs, slots = batch.inputs, jnp.arange(kind.batch)
        if kind.head == "condition" and self.recipe.train.noise:
            deviation = run.projection.noise if run.projection else self.recipe.train.noise
            inputs += deviation * draws.normal(run.seed, batch.step, slots, inputs.shape[1])

        def objective(params: dict[str, Any]) -> tuple[Array, tuple[Losses, dict[str, Variables]]]:
            statistics, penalties = {}, []

            def through(block: str, x: Array, noise: Array | None = None) -> Array:
                variables = {**blocks[block].variables, "params": params[block]}
                output, statistics[block], penalty = apply_training(self.stack(block), variables, x, noise)
                penalties.append(penalty)
                return output

            def loss(head: Head, x: Array) -> Array:
                losses = self.task(head).loss(run, through(head, x), batch.subjects)
                # A probe is scored by rows, so weights would only weaken it.
                return losses.mean() if head == "probe" else _weighted_mean(run, losses, batch.subjects)

            embedding = inputs
            if kind.encoder_learns:
                embedding = through("encoder", inputs, self.noise(run, batch.step, slots))
            losses: Losses = {kind.head: loss(kind.head, embedding)}
            if kind.joint:
                losses["speaker"] = loss("speaker", lax.stop_gradient(embedding))
            if kind.adversarial:
                losses["adversary"] = self._adversary_loss(run, blocks["speaker"], embedding, batch.subjects)
            weighted = losses | ({kind.head: run.weight * losses[kind.head]} if kind.adversarial else {})
            return jnp.asarray(sum([*weighted.values(), *penalties])), (losses, statistics)

        params = {name: blocks[name].variables["params"] for name in kind.blocks}
        gradients, (losses, statistics) = jax.grad(objective, has_aux=True)(params)
        updated = {}
        for name in params:
            change, optimizer = self.optimizer(name, batch.rate).update(
                gradients[name], blocks[name].optimizer
            )
            variables = {**statistics[name], "params": optax.apply_updates(params[name], change)}
            updated[name] = Block(variables, optimizer)
        return updated, losses

    def _adversary_loss(self, run: Run, head: Block, embedding: Array, subjects: Array) -> Array:
        """The reversed gradient makes the encoder raise this loss, with a weight of 1 - lambda."""
        outputs = apply_frozen(
            self.stack("speaker"), head.variables, reverse_gradient(embedding, 1 - run.weight)
        )
        return _weighted_mean(run, self.nuisance.adversary_loss(run, outputs, subjects), subjects)


def _weighted_mean(run: Run, losses: Array, subjects: Array) -> Array:
    return (losses if run.row_weight is None else losses * run.row_weight[subjects]).mean()
