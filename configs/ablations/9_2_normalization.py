"""The paper's section 9.2: the final networks, and one main pass."""

from ml_collections import ConfigDict

from gbvvc_jax.config import defaults, load_config


def get_config() -> ConfigDict:
    config = load_config("ablations/9_1_start")
    config.model = defaults().model
    config.dam.main_passes = 1
    return config
