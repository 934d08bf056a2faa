"""The paper's section 9.8: two domain passes and two main passes.

In the adversarial detector (`dam`), a domain pass trains the speaker head, and a main pass all the rest.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    """Return section 9.7's settings with this change."""
    config = load_config("ablations/9_7_two_main")
    config.dam.domain_passes = 2
    return config
