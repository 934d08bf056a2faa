"""A run's networks, optimizers and state, and one step of learning."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from ml_collections import ConfigDict
from numpy.typing import ArrayLike

from gbvvc_jax.model.bottlenecks import Bottleneck
from gbvvc_jax.model.losses import among, cross_entropy, entropy_bits
from gbvvc_jax.model.networks import Stack, Variables, encoder_stack, frozen, initial_variables, learning
from gbvvc_jax.model.reversal import reverse_gradient
from gbvvc_jax.training import draws
from gbvvc_jax.training.phases import Head, Pass, protocol
from gbvvc_jax.training.splits import Run

Losses = dict[str, Array]
DETECTOR = ("encoder", "condition")


class Block(NamedTuple):
    variables: Variables
    optimizer: Any


class Best(NamedTuple):
    """DAM's best epoch so far, by the set-aside subjects."""

    loss: Any
    epoch: Any
    variables: dict[str, Variables]


class State(NamedTuple):
    blocks: dict[str, Block]  # encoder, condition, speaker, probe
    first: dict[str, Variables]  # of the blocks that some phase restarts
    step: Any  # counts since the encoder's start; probes leave it alone
    best: Best | None  # with early stopping


class Batch(NamedTuple):
    inputs: Array  # standardized rows; under a frozen encoder, their embeddings
    speakers: Array
    step: Array
    rate: Array


class Learner(NamedTuple):
    config: ConfigDict
    classes: int
    speakers: int
    lockstep: bool = False  # runs are vmapped, so all must take the same number of steps

    def stack(self, block: str) -> Stack:
        model = self.config.model
        if block == "encoder":
            return encoder_stack(model.encoder, Bottleneck(**self.config.bottleneck))
        return Stack(model[block] or model.speaker, self.classes if block == "condition" else self.speakers)

    def optimizer(self, block: str, rate: Array | float = 0.0) -> optax.GradientTransformation:
        if block == "probe" or self.config.optimizer.name == "adam":
            return optax.adam(rate)
        return optax.sgd(rate, self.config.optimizer.momentum)

    def rate(self, step: Array) -> Array:
        given = self.config.optimizer
        schedule = optax.warmup_exponential_decay_schedule(
            given.start_rate, given.rate, given.warmup_steps, given.decay_steps, given.decay
        )
        return jnp.asarray(schedule(step))

    def initial_state(self, seed: ArrayLike, features: int) -> State:
        """Drawn on the host: the same on every backend, and with nothing to compile."""
        random = np.random.default_rng(np.asarray(seed))
        width, blocks = self.stack("encoder").width, {}
        for name in (*DETECTOR, "speaker", "probe"):
            variables = initial_variables(self.stack(name), features if name == "encoder" else width, random)
            optimizer = jax.eval_shape(self.optimizer(name).init, variables["params"])
            blocks[name] = Block(variables, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), optimizer))
        restarted = {
            name for phase in protocol(self.config).values() if phase.restarts for name in phase.blocks
        }
        best = Best(np.float32(np.inf), np.int32(0), {name: blocks[name].variables for name in DETECTOR})
        first = {name: blocks[name].variables for name in restarted}
        return State(blocks, first, np.int32(0), best if self.config.dam.patience else None)

    def noise(self, run: Run, occasion: Array, rows: Array) -> Array:
        """For a Laplace bottleneck, within training. A saved model draws its own."""
        return draws.laplace(run.seed, occasion, rows, self.stack("encoder").bottleneck.noise_width)

    def step(
        self, kind: Pass, run: Run, blocks: dict[str, Block], batch: Batch
    ) -> tuple[dict[str, Block], Losses]:
        """The blocks that `kind` trains, after one batch."""
        inputs, slots = batch.inputs, jnp.arange(kind.batch)
        if kind.head == "condition" and self.config.train.noise:
            inputs += self.config.train.noise * draws.normal(run.seed, batch.step, slots, inputs.shape[1])

        def objective(params: dict[str, Any]) -> tuple[Array, tuple[Losses, dict[str, Variables]]]:
            statistics, penalties = {}, []

            def through(block: str, x: Array, noise: Array | None = None) -> Array:
                variables = {**blocks[block].variables, "params": params[block]}
                output, statistics[block], penalty = learning(self.stack(block), variables, x, noise)
                penalties.append(penalty)
                return output

            def loss(head: Head, x: Array) -> Array:
                return cross_entropy(*head_task(head, run, through(head, x), batch.speakers)).mean()

            embedding = inputs
            if kind.encoder_learns:
                embedding = through("encoder", inputs, self.noise(run, batch.step, slots))
            losses: Losses = {kind.head: loss(kind.head, embedding)}
            if kind.joint:
                losses["speaker"] = loss("speaker", lax.stop_gradient(embedding))
            if kind.adversarial:
                losses["adversary"] = self._adversary_loss(run, blocks["speaker"], embedding, batch.speakers)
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

    def _adversary_loss(self, run: Run, head: Block, embedding: Array, speakers: Array) -> Array:
        """L_SPK. The reversal makes the encoder descend on -(1 - lambda) times it."""
        adversary, rivals = self.config.dam.adversary, run.known[None]
        if adversary == "class_entropy":
            rivals &= run.label[speakers][:, None] == run.label[None]
        reversed_embedding = reverse_gradient(embedding, 1 - run.weight)
        logits = among(frozen(self.stack("speaker"), head.variables, reversed_embedding), rivals)
        return (
            cross_entropy(logits, speakers) if adversary == "cross_entropy" else entropy_bits(logits)
        ).mean()


def head_task(head: Head, run: Run, logits: Array, speakers: Array) -> tuple[Array, Array]:
    """A head's logits and its targets, for rows of these speakers."""
    return (logits, run.label[speakers]) if head == "condition" else (among(logits, run.known), speakers)
