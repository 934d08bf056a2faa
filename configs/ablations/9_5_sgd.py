"""The paper's section 9.5: momentum SGD."""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("ablations/9_4_trained_ism")
    config.optimizer.name = "sgd"
    return config
