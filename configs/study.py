"""The recommended recipe, and the default.

    gbvvc manifest.csv

It describes audio by early layers of two pretrained encoders, which it downloads once, and takes a table as
it is. It unlearns covariates, and tests its result. docs/method.md explains it, and docs/results.md
has its figures and times.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    """Return the recommended settings."""
    config = load_config("fast")
    config.features.set = "wav2vec2,whisper"
    config.features.wav2vec2_layers = "2"
    config.features.rows = "windows"
    config.split.folds = 10
    config.train.balance = "subjects"
    config.train.skip_unmeasured = True
    config.train.unlearn = True
    config.stats.test = "linear"
    config.stats.permutations = 199
    # Ridge regression's score goes straight into the embedding, so the networks can be small and brief.
    config.train.components = 16
    config.train.noise = 1.0
    config.model.encoder = "64,8"
    config.model.speaker = "32"
    config.train.epochs = 15
    config.optimizer.rate = 0.02
    # A stronger adversary learns to fool its own speaker head, and a fresh probe then finds more.
    config.dam.weight = 0.8
    return config
