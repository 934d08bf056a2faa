"""Set up `.venv` beside this file, with nothing but Python 3.11 or later, then run the demo or the tests.

python3 quickstart.py demo [GBVVC FLAG ...]
python3 quickstart.py test [PYTEST FLAG ...]
"""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
TASKS = {
    "demo": (".", ["gbvvc_jax.main", "--config=demo"]),
    "test": (
        ".[dev,anonymize,clinical]",
        ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", "--no-loadscope-reorder"],
    ),
}


def install(requirement: str) -> None:
    """Unless this very `pyproject.toml` is installed already."""
    mark, wanted = ENVIRONMENT / f"installed{requirement}.toml", (ROOT / "pyproject.toml").read_bytes()
    if mark.exists() and mark.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}; this takes a minute or two", file=sys.stderr, flush=True)
    if not any(PYTHON.parent.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", requirement], cwd=ROOT):
        sys.exit("pip could not install gbvvc-jax")
    mark.write_bytes(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("gbvvc-jax needs Python 3.11 or later")
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    requirement, module = TASKS[sys.argv[1]]
    install(requirement)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the child too, which needs time to save
    sys.exit(subprocess.call([PYTHON, "-m", *module, *sys.argv[2:]], cwd=ROOT))


if __name__ == "__main__":
    main()
