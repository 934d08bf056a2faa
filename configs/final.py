"""The paper's model: 100 epochs of each phase, leaving one subject out.

    gbvvc --config=final --config.data.path=manifest.csv --workdir=runs/first

Without data it runs on a synthetic cohort of the paper's size. docs/results.md has figures and times.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import defaults


def get_config() -> ConfigDict:
    """Return the paper's settings, which are every setting's declared default."""
    return defaults()
