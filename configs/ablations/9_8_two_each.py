"""The paper's section 9.8: two passes of each kind."""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("ablations/9_7_two_main")
    config.dam.domain_passes = 2
    return config
