"""The paper's section 9.4: ISM trains the encoder, and every phase has 30 epochs."""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("ablations/9_3_balance")
    config.ism.train_encoder = True
    config.icm.epochs = config.ism.epochs = config.dam.epochs = config.usm.epochs = 0
    config.train.epochs = 30
    return config
