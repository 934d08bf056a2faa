"""`fast.py` with Laplace noise on the embedding, for embeddings that will be shared.

    gbvvc --config=private --config.data.path=manifest.csv

A subject's score averages the noise away, so it needs some dozens of rows of each. docs/privacy.md has its
figures, and what they do not guarantee.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("fast")
    config.split.folds = 6  # privacy is measured among speakers who are held out together
    config.bottleneck.kind = "laplace"
    config.bottleneck.width = 8
    config.bottleneck.epsilon = 3.0
    # That noise slows learning down, and does part of the input noise's job.
    config.icm.epochs = config.dam.epochs = 60
    config.train.noise = 0.55
    return config
