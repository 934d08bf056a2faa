"""The paper's section 9.6: exact balance, early stopping, two domain passes and one main pass.

In the adversarial detector (`dam`), a domain pass trains the speaker head, and a main pass all the rest.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    """Return section 9.5's settings with these changes."""
    config = load_config("ablations/9_5_sgd")
    config.train.balance = "equal"
    config.dam.patience = 5  # the paper gives none
    config.dam.domain_passes = 2
    config.dam.main_passes = 1
    return config
