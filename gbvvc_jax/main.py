"""usage: gbvvc [COMMAND] [--config=FILE] [--config.FIELD=VALUE ...] [--workdir=DIR] [PATH]

Learn whether speech reveals a person's condition, and not merely who is speaking.
A research tool: never use it to screen a person.

commands:
  run        cross-validate by subject, and write results and a report; run it again to resume (the default)
  features   extract the features into a store; --output=CSV also writes them as a table
  report     RUN: write a finished run's statistics and report.html again
  compare    RUN RUN ... [--output=HTML|CSV]: finished runs side by side, with paired intervals
  predict    --model=DIR --output=CSV PATH: a saved model's probabilities, per subject and per row
  embed      --model=DIR --output=CSV PATH: a saved model's embedding of every row
  audit      RUN | TABLE | CLEAR PROTECTED [--output=DIR]: how well embeddings tell who is speaking
  sweep      PATH: detection against privacy, for each adversary and bottleneck
  score      CSV | TRIALS SCORES: equal error rate, Cllr and linkability of verification scores, as JSON
  anonymize  --output=DIR [--target=VOICE] [--keep=COLUMNS] PATH: the recordings in another voice
  assess     --anonymized=DIR [--embeddings=CLEAR,ANONYMIZED] PATH: what that hid, and what it kept

flags:
  --config=FILE   a config file, or a packaged one: study (the one that we recommend, and the default),
                  fast, final (the paper's), private, released, demo, ablations/9_1_start, ...
  --workdir=DIR   where the run goes (default: runs/<config>)
  PATH            the data, short for --config.data.path=PATH; without data, a synthetic cohort
  --helpfull      list every config field, with its value in the default config
  --version
"""

import importlib
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from absl import flags

from gbvvc_jax import __version__
from gbvvc_jax.commands.request import Request
from gbvvc_jax.config import RECOMMENDED, load_settings
from gbvvc_jax.errors import InputError
from gbvvc_jax.fields.settings import FIELDS


class Command(NamedTuple):
    """What a command takes. Its work is the function `main` of its file in `commands/`."""

    flags: set[str]
    takes_corpus: bool = True  # its one PATH is `data.path`
    workdir: str = ""  # in `runs/`, without `--workdir`; empty: the config's name


COMMANDS = {
    "run": Command({"workdir"}),
    "features": Command({"workdir", "output"}),
    "report": Command({"workdir"}, takes_corpus=False),
    "compare": Command({"output"}, takes_corpus=False),
    "predict": Command({"model", "output"}),
    "embed": Command({"model", "output"}),
    "audit": Command({"workdir", "output"}, takes_corpus=False),
    "sweep": Command({"workdir"}),
    "score": Command(set(), takes_corpus=False),
    "anonymize": Command({"target", "output", "keep"}),
    "assess": Command({"anonymized", "workdir", "embeddings"}, workdir="assessment"),
}


def main(arguments: Sequence[str]) -> int:
    """Do what the command line `arguments` ask, and return the exit status."""
    if {"-h", "--help", "--helpfull"} & {*arguments}:
        print(__doc__, *(_field_help() if "--helpfull" in arguments else []), sep="\n")
        return 0
    if "--version" in arguments:
        print(f"gbvvc-jax {__version__}")
        return 0
    given, words = _parse(arguments)
    name = words.pop(0) if words and words[0] in COMMANDS else "run"
    command = COMMANDS[name]
    changes = {
        flag.removeprefix("config."): given.pop(flag) for flag in [*given] if flag.startswith("config.")
    }
    paths = [Path(word).expanduser() for word in words]
    if command.takes_corpus and words:
        if len(words) > 1 or "data.path" in changes or not paths[0].exists():
            raise InputError(f"expected a command and one existing path, not {' '.join(words)!r}: see --help")
        changes["data.path"] = words[0]
    if name == "run" and not {"config", "workdir"} & {*given} and _stopped_under_former_default():
        raise InputError(
            f"runs/final holds an unfinished run, and the default config is now {RECOMMENDED}: add "
            f"--config=final to go on with that run, or --config={RECOMMENDED} to begin a new one"
        )
    source = given.pop("config", RECOMMENDED)
    if unused := given.keys() - command.flags:
        raise InputError(f"{name} takes no --{min(unused)}")
    workdir = Path(given.get("workdir") or f"runs/{command.workdir or Path(source).stem}").expanduser()
    request = Request(load_settings(source, changes), workdir, given, changes, paths)
    return int(importlib.import_module(f"gbvvc_jax.commands.{name}").main(request))


def _stopped_under_former_default() -> bool:
    former = Path("runs/final")
    is_stopped = (former / "run.json").exists() and not (former / "results.json").exists()
    return is_stopped and not Path("runs", RECOMMENDED, "run.json").exists()


def _parse(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The flags that were given, and the other words. Config fields are checked by `load_settings`."""
    values = flags.FlagValues()
    arguments = [_with_value(argument) for argument in arguments]
    fields = {argument[2:].partition("=")[0] for argument in arguments if argument.startswith("--config.")}
    for name in {"config", *fields}.union(*(command.flags for command in COMMANDS.values())):
        flags.DEFINE_string(name, None, "", flag_values=values)
    try:
        words = values(["gbvvc", *arguments])[1:]
    except flags.Error as error:
        raise InputError(f"{error}: see --help") from None
    return {name: value for name, value in values.flag_values_dict().items() if value is not None}, words


def _with_value(argument: str) -> str:
    """A switch that stands alone means true."""
    field = FIELDS.get(argument.removeprefix("--config."))
    return f"{argument}=true" if field and isinstance(field.default, bool) else argument


def _field_help() -> list[str]:
    values = load_settings().flat()
    return [f"  --config.{name}={values[name]!r}\n      {field.meaning}" for name, field in FIELDS.items()]


def cli() -> NoReturn:
    """Be the program `gbvvc`: call `main`, and turn errors and signals into one line and an exit status."""
    os.umask(0o077)  # libraries write files too
    signals: list[int] = []

    def stop(number: int, _: object) -> NoReturn:
        signals.append(number)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    try:
        sys.exit(main(sys.argv[1:]))
    except (Exception, KeyboardInterrupt) as error:
        if signals or isinstance(error, KeyboardInterrupt):  # an interrupted import raises ImportError
            status, message = 128 + max(signals, default=signal.SIGINT), "stopped; the same command goes on"
        elif isinstance(error, InputError | OSError):
            status, message = 2 if isinstance(error, InputError) else 1, f"error: {error}"
        else:
            status, message = 1, traceback.format_exc()
    print(f"gbvvc: {message}", file=sys.stderr, flush=True)
    os._exit(status)  # a normal exit would wait minutes for the other processes of a cluster


if __name__ == "__main__":
    cli()
