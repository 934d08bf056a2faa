"""The paper's section 9.1: the starting model, without normalization or balancing."""

from ml_collections import ConfigDict

from gbvvc_jax.config import defaults


def get_config() -> ConfigDict:
    """Return the settings that the other ablations build on."""
    config = defaults()
    config.model.encoder = "128,128,128,128,128,128"
    config.model.speaker = "128,64"
    config.model.condition = "64,32,16"
    config.model.probe = "128,128,N,64"  # the same strong probe in all eight ablations
    config.optimizer.name = "adam"
    config.icm.epochs = 20  # the plain detector
    config.ism.epochs = config.usm.epochs = 50  # the speaker model and the speaker probe
    config.dam.epochs = 30  # the adversarial detector
    config.train.balance = "none"
    config.ism.train_encoder = False
    return config
