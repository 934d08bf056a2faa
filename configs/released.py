"""The sizes and settings of the script that the paper's authors released, without its faults.

    gbvvc --config=released --config.data.path=manifest.csv --workdir=runs/released

docs/method.md lists the differences from final.py.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import defaults


def get_config() -> ConfigDict:
    """Return the paper's settings, changed where the released script differs."""
    config = defaults()
    config.model.speaker = "128,64"
    config.model.condition = "64,32,16"
    config.train.standardize = False
    config.train.balance = "quarter"
    config.optimizer.decay = 1.0
    return config
