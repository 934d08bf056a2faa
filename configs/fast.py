"""The recipe that we recommend: far cheaper than the paper's, and better at both jobs.

    gbvvc --config=fast --config.data.path=manifest.csv

docs/method.md explains it, and docs/results.md has its figures and times.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.model.encoder = "64,32,N"
    config.model.condition = "16"
    config.model.speaker = "64"
    config.model.probe = "128,128,N,64"
    config.train.restart = True
    config.train.noise = 0.7
    config.train.epochs = 30
    config.train.batch = config.dam.batch = 128
    config.train.fewest_steps = 10
    config.train.most_steps = config.probe.most_steps = 100
    config.optimizer.name = "adam"
    config.optimizer.schedule = "cosine"
    config.optimizer.rate = 3e-3
    config.dam.adversary = "class_entropy"
    config.dam.domain_passes = 0
    config.dam.main_passes = 1
    config.dam.weight = 0.5
    return config
