"""Do our own random draws and initializer earn their place? Time training with JAX's and Flax's instead.

    python benchmarks/random_draws.py [--repeats=3]

Each variant trains two folds of `fast` and of a shortened `final` on synthetic rows, in a new process and
with an empty compilation cache, as a first run does.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time

import jax
import jax.numpy as jnp
import numpy as np
from gbvvc_epoch import random_corpus

from gbvvc_jax.config import load_settings
from gbvvc_jax.support import runtime
from gbvvc_jax.training import draws, fold, learner
from gbvvc_jax.training.runs import RunTable
from gbvvc_jax.training.trainer import Trainer

RECIPES = {"fast": ({}, 80), "final": ({"train.epochs": 2, "probe.epochs": 2}, 468)}  # and rows a subject


def key(seed, occasion):
    return jax.random.fold_in(jax.random.wrap_key_data(seed), occasion)


def library_draws(capacity):
    def draw(seed, occasion, group_sizes, length):
        """One shuffle a pass. Ours also reshuffles a group that is used up, which would cost more here."""
        ends, turns = jnp.cumsum(group_sizes), jnp.arange(length)
        group = (jnp.arange(capacity)[:, None] >= ends[None]).sum(1)
        order = jnp.argsort(group + jax.random.uniform(key(seed, occasion), (capacity,)) / 2)
        whose = turns % len(group_sizes)
        return order[(ends - group_sizes)[whose] + turns // len(group_sizes) % group_sizes[whose]]

    fold.draw = draw
    draws.normal = lambda seed, step, rows, width: jax.random.normal(key(seed, step), (len(rows), width))


def library_initializer(_):
    compiled = functools.cache(lambda stack: jax.jit(stack.init))

    def initial_variables(stack, inputs, random):
        seed = jax.random.key(random.integers(2**31))
        return jax.device_get(compiled(stack)(seed, np.zeros((1, inputs), np.float32)))

    learner.initial_variables = initial_variables


VARIANTS = {"ours": lambda _: None, "jax.random": library_draws, "Flax's init": library_initializer}


def measure(variant, recipe):
    """Print the seconds of the first two folds, compiling included, and those of two more."""
    changes, rows_each = RECIPES[recipe]
    runtime.start()
    table = RunTable(random_corpus(rows_each=rows_each), load_settings(recipe, changes).recipe)
    VARIANTS[variant](table.capacities.training)
    began = time.perf_counter()
    with Trainer(table, table.protocol.phases, 2) as trainer:
        trainer.train([0, 1])
        first = time.perf_counter()
        trainer.train([2, 3])
    print(first - began, time.perf_counter() - first)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        return measure(*arguments.one)
    for recipe in RECIPES:
        times = {variant: [] for variant in VARIANTS}
        for variant in [*VARIANTS] * arguments.repeats:
            with tempfile.TemporaryDirectory() as cache:
                command = [sys.executable, __file__, "--one", variant, recipe]
                printed = subprocess.check_output(command, env=os.environ | {"XDG_CACHE_HOME": cache})
            times[variant].append([*map(float, printed.split())])
        for variant, own in times.items():
            first, later = np.median(own, axis=0)
            print(
                f"{recipe:6} {variant:12} first wave {first:5.1f} s, a later one {later:5.2f} s", flush=True
            )


if __name__ == "__main__":
    main()
