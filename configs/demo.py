"""A small synthetic cohort of 78 voices and a short schedule, to see the whole experiment in minutes.

    gbvvc --config=demo

Its figures say nothing about real speech. docs/results.md has them, with the time.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.cohort.recordings = 4
    config.cohort.seconds = 6
    config.train.epochs = 10
    config.probe.epochs = 10
    # So few steps need a higher rate than the paper's, and sooner.
    config.optimizer.rate = 3e-3
    config.optimizer.warmup_steps = 50
    return config
