"""The paper's section 9.5: stochastic gradient descent (SGD) with momentum, in place of Adam."""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    """Return section 9.4's settings with this change."""
    config = load_config("ablations/9_4_trained_ism")
    config.optimizer.name = "sgd"
    return config
