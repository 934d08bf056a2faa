"""The paper's section 9.7: one domain pass and two main passes.

In the adversarial detector (`dam`), a domain pass trains the speaker head, and a main pass all the rest.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    """Return section 9.6's settings with these changes."""
    config = load_config("ablations/9_6_two_domain")
    config.dam.domain_passes = 1
    config.dam.main_passes = 2
    return config
