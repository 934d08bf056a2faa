"""Seconds per fold-epoch of plain Flax and Optax, vmapped over all folds with JAX's defaults."""

import jax
import jax.numpy as jnp
import optax
import paper_size as size
from flax import linen as nn

STEPS = 40


class Net(nn.Module):
    layers: tuple
    logits: int = 0

    @nn.compact
    def __call__(self, x, learning=False):
        for layer in self.layers:
            x = nn.BatchNorm(not learning, epsilon=1e-3)(x) if layer == "N" else nn.relu(nn.Dense(layer)(x))
        return nn.Dense(self.logits)(x) if self.logits else x


NETS = {
    "encoder": Net(size.ENCODER),
    "speaker": Net(size.SPEAKER, size.SPEAKERS),
    "condition": Net(size.CONDITION, 2),
}
SGD = optax.sgd(1e-4, 0.9)


def make_pass(name):
    head, encoder_learns, batch, _ = size.PASSES[name]

    def one_fold(variables, x, speakers):
        def loss(params, statistics, x, speakers):
            encoder = {"params": params.get("encoder", variables["encoder"]["params"]), **statistics}
            z, statistics = NETS["encoder"].apply(encoder, x, encoder_learns, mutable=["batch_stats"])
            logits = NETS[head].apply({"params": params[head]}, z)
            targets = speakers if head == "speaker" else speakers % 2
            value = optax.softmax_cross_entropy_with_integer_labels(logits, targets).mean()
            if name == "main":
                log_p = jax.nn.log_softmax(NETS["speaker"].apply(variables["speaker"], z))
                value = 0.2 * value + 0.8 * (jnp.exp(log_p) * log_p).sum(1).mean() / jnp.log(2)
            return value, statistics

        def step(carry, batch):
            params, statistics, momentum = carry
            gradients, statistics = jax.grad(loss, has_aux=True)(params, statistics, *batch)
            change, momentum = SGD.update(gradients, momentum)
            return (optax.apply_updates(params, change), statistics, momentum), None

        params = {block: variables[block]["params"] for block in [head] + ["encoder"] * encoder_learns}
        statistics = {"batch_stats": variables["encoder"]["batch_stats"]}
        return jax.lax.scan(step, (params, statistics, SGD.init(params)), (x, speakers))[0]

    x = jax.random.normal(jax.random.key(0), (size.FOLDS, STEPS, batch, size.FEATURES))
    speakers = jax.random.randint(jax.random.key(1), x.shape[:-1], 0, size.SPEAKERS)
    all_folds = jax.jit(jax.vmap(one_fold))
    return lambda: jax.block_until_ready(all_folds(VARIABLES, x, speakers))


def initial(key):
    return {
        name: net.init(key, jnp.zeros((1, size.FEATURES if name == "encoder" else 128)))
        for name, net in NETS.items()
    }


if __name__ == "__main__":
    VARIABLES = jax.jit(jax.vmap(initial))(jax.random.split(jax.random.key(0), size.FOLDS))
    print(size.fold_epoch(make_pass, STEPS, size.FOLDS))
