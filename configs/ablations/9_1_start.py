"""The paper's section 9.1: the starting model, without normalization or balancing."""

from ml_collections import ConfigDict

from gbvvc_jax.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.model.encoder = "128,128,128,128,128,128"
    config.model.speaker = "128,64"
    config.model.condition = "64,32,16"
    config.model.probe = "128,128,N,64"  # one attacker for all eight
    config.optimizer.name = "adam"
    config.icm.epochs = 20
    config.ism.epochs = config.usm.epochs = 50
    config.dam.epochs = 30
    config.train.balance = "none"
    config.ism.train_encoder = False
    return config
