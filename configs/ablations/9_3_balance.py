"""The paper's section 9.3: a quarter of the positive class's rows dropped, and two main passes.

A main pass trains the encoder and condition head of the adversarial detector (`dam`) once over the rows.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    """Return section 9.2's settings with these changes."""
    config = load_config("ablations/9_2_normalization")
    config.train.balance = "quarter"
    config.dam.main_passes = 2
    return config
