"""A run's networks, optimizers and state, and one step of learning."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from ml_collections import ConfigDict
from numpy.typing import ArrayLike

from gbvvc_jax.model.losses import among, cross_entropy, entropy_bits
from gbvvc_jax.model.networks import Stack, Variables, frozen, initial_variables, learning, output_width
from gbvvc_jax.model.reversal import reverse_gradient
from gbvvc_jax.training.phases import Head, Pass
from gbvvc_jax.training.splits import Run

Losses = dict[str, Array]


class Block(NamedTuple):
    variables: Variables
    optimizer: Any


class State(NamedTuple):
    blocks: dict[str, Block]  # encoder, condition, speaker, probe
    new_head: Variables  # never trained: USM and every probe start from it
    step: Any  # runs through all four phases; probes leave it alone


class Learner(NamedTuple):
    config: ConfigDict
    classes: int
    speakers: int
    lockstep: bool = False  # runs are vmapped, so all must take the same number of steps

    def stack(self, block: str) -> Stack:
        model = self.config.model
        if block == "encoder":
            return Stack(model.encoder)
        return (
            Stack(model.condition, self.classes)
            if block == "condition"
            else Stack(model.speaker, self.speakers)
        )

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
        width = output_width(self.config.model.encoder)
        inputs = {"encoder": features, "condition": width, "speaker": width, "probe": width}
        blocks = {}
        for name, size in inputs.items():
            variables = initial_variables(self.stack(name), size, random)
            optimizer = jax.eval_shape(self.optimizer(name).init, variables["params"])
            blocks[name] = Block(variables, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), optimizer))
        return State(blocks, blocks["probe"].variables, np.int32(0))

    def step(
        self, kind: Pass, run: Run, blocks: dict[str, Block], inputs: Array, speakers: Array, rate: Array
    ) -> tuple[dict[str, Block], Losses]:
        """The blocks that `kind` trains, after one batch. Under a frozen encoder, inputs are embeddings."""

        def objective(params: dict[str, Any]) -> tuple[Array, tuple[Losses, dict[str, Variables]]]:
            statistics = {}

            def through(block: str, x: Array) -> Array:
                variables = {**blocks[block].variables, "params": params[block]}
                output, statistics[block] = learning(self.stack(block), variables, x)
                return output

            embedding = through("encoder", inputs) if kind.encoder_learns else inputs
            loss = cross_entropy(*head_task(kind.head, run, through(kind.head, embedding), speakers)).mean()
            if not kind.adversarial:
                return loss, ({kind.head: loss}, statistics)
            adversary = self._adversary_loss(run, blocks["speaker"], embedding, speakers)
            return run.weight * loss + adversary, ({kind.head: loss, "adversary": adversary}, statistics)

        params = {name: blocks[name].variables["params"] for name in trained_blocks(kind)}
        gradients, (losses, statistics) = jax.grad(objective, has_aux=True)(params)
        updated = {}
        for name in params:
            change, optimizer = self.optimizer(name, rate).update(gradients[name], blocks[name].optimizer)
            variables = {**statistics[name], "params": optax.apply_updates(params[name], change)}
            updated[name] = Block(variables, optimizer)
        return updated, losses

    def _adversary_loss(self, run: Run, head: Block, embedding: Array, speakers: Array) -> Array:
        """L_SPK. The reversal makes the encoder descend on -(1 - lambda) times it."""
        reversed_embedding = reverse_gradient(embedding, 1 - run.weight)
        logits = among(frozen(self.stack("speaker"), head.variables, reversed_embedding), run.known)
        if self.config.dam.adversary == "entropy":
            return entropy_bits(logits).mean()
        return cross_entropy(logits, speakers).mean()


def trained_blocks(kind: Pass) -> tuple[str, ...]:
    return ("encoder", kind.head) if kind.encoder_learns else (kind.head,)


def head_task(head: Head, run: Run, logits: Array, speakers: Array) -> tuple[Array, Array]:
    """A head's logits and its targets, for rows of these speakers."""
    return (logits, run.label[speakers]) if head == "condition" else (among(logits, run.known), speakers)
