"""Where a command may write, and what Python gets back from one that reports on speakers."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gbvvc_jax.commands.request import Request
from gbvvc_jax.errors import InputError
from gbvvc_jax.storage.workdir import Workdir


@dataclass(frozen=True, repr=False)
class SpeakerReport:
    """What `audit` and `assess` return. Printing it gives what the command prints.

    Attributes:
        figures: What the command's JSON file holds. It names nobody.
        speakers: A line for each subject, the most linkable first.
        text: The answers and the main figures.
    """

    figures: dict[str, Any]
    speakers: list[dict[str, Any]]
    text: str

    def __iter__(self) -> Iterator[Any]:
        return iter((self.figures, self.speakers))

    def __repr__(self) -> str:
        return self.text


def csv_outputs(request: Request, *companions: str) -> list[Path]:
    """Return `--output` and the files that go with it, as `scores.rows.csv` goes with `scores.csv`.

    None of them may be an input of the command, or a result of a run.
    """
    output = Path(request.flags.get("output", "")).expanduser()
    if output.suffix.lower() != ".csv":
        raise InputError("give --output=FILE.csv")
    paths = [output, *(output.with_suffix(f".{companion}.csv") for companion in companions)]
    data = request.settings.data
    inputs = [
        Path(given).expanduser() for given in (data.path, data.subjects, f"{data.path}/manifest.csv") if given
    ]
    for path in filter(Path.exists, paths):
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"--output would overwrite the input {path}")
        if Workdir(path.parent).owns(path):
            raise InputError(f"--output would overwrite {path}, a result of the run in that folder")
    return paths
