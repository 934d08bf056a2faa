"""The paper's section 9.6: exact balance, early stopping, two domain passes and one main pass."""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    config = load_config("ablations/9_5_sgd")
    config.train.balance = "equal"
    config.dam.patience = 5  # the paper gives none
    config.dam.domain_passes = 2
    config.dam.main_passes = 1
    return config
