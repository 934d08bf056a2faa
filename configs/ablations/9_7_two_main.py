"""The paper's section 9.7: one domain pass and two main passes."""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("ablations/9_6_two_domain")
    config.dam.domain_passes = 1
    config.dam.main_passes = 2
    return config
