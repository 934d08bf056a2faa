"""The recipe `fast`, shortened, on 78 synthetic voices: the whole experiment in about a minute.

    gbvvc --config=demo

Its figures say nothing about real speech. docs/results.md has them, with the time.
"""

from ml_collections import ConfigDict

from gbvvc_jax.config import load_config


def get_config() -> ConfigDict:
    """Return `fast.py`'s settings, with a smaller synthetic cohort and fewer epochs."""
    config = load_config("fast")
    config.cohort.recordings = 4
    config.cohort.seconds = 6
    # So few rows need fewer steps.
    config.train.epochs = 8
    config.probe.epochs = 10
    return config
