"""`fast.py` with Laplace noise on the embedding, for embeddings that will be shared.

    gbvvc --config=private --config.data.path=manifest.csv

A subject's score averages the noise away, so each subject needs some dozens of rows. docs/privacy.md has the
figures, and says what they do not guarantee.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    """Return `fast.py`'s settings, with a Laplace bottleneck and six folds."""
    config = load_config("fast")
    config.split.folds = 6  # privacy is measured among speakers who are held out together
    config.bottleneck.kind = "laplace"
    config.bottleneck.width = 8
    config.bottleneck.epsilon = 3.0
    # That noise slows learning down, so the plain detector (`icm`) and the adversarial detector (`dam`) train
    # for longer. It also does part of the input noise's job.
    config.icm.epochs = config.dam.epochs = 60
    config.train.noise = 0.55
    return config
