"""The paper's section 9.3: a quarter of the positive class's rows dropped, and two main passes."""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("ablations/9_2_normalization")
    config.train.balance = "quarter"
    config.dam.main_passes = 2
    return config
