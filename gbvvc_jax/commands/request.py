"""A parsed command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gbvvc_jax.fields.settings import Settings


class Request(NamedTuple):
    """What a command's `main` gets. It returns the exit status."""

    settings: Settings
    workdir: Path  # `--workdir`, or the config's usual one
    flags: Mapping[str, str]  # those that were given
    changes: Mapping[str, str]  # the config fields among them, by dotted name
    paths: Sequence[Path]  # of a command that takes no corpus
