"""The paper's section 9.2: the final networks, with batch normalization, and one main pass.

A main pass trains the encoder and condition head of the adversarial detector (`dam`) once over the rows.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import defaults, load_config


def get_config() -> ConfigDict:
    """Return section 9.1's settings with these changes."""
    config = load_config("ablations/9_1_start")
    config.model = defaults().model
    config.dam.main_passes = 1
    return config
