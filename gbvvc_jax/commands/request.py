"""A parsed command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ml_collections import ConfigDict

from gbvvc_jax.errors import InputError
from gbvvc_jax.workdir import Workdir


class Request(NamedTuple):
    config: ConfigDict
    workdir: Path  # `--workdir`, or the config's usual one
    flags: Mapping[str, str]  # those that were given
    changes: Mapping[str, str]  # the config fields among them, by dotted name
    paths: Sequence[Path]  # of a command that takes no corpus


def outputs(request: Request, *companions: str) -> list[Path]:
    """`--output`, and files that go with it: `scores.csv` has `scores.rows.csv`."""
    output = Path(request.flags.get("output", "")).expanduser()
    if output.suffix.lower() != ".csv":
        raise InputError("give --output=FILE.csv")
    paths = [output, *(output.with_suffix(f".{companion}.csv") for companion in companions)]
    data = request.config.data
    inputs = [
        Path(given).expanduser() for given in (data.path, data.subjects, f"{data.path}/manifest.csv") if given
    ]
    for path in filter(Path.exists, paths):
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"--output would overwrite the input {path}")
        if Workdir(path.parent).owns(path):
            raise InputError(f"--output would overwrite {path}, a result of the run in that folder")
    return paths
