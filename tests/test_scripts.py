"""Launchers and benchmarks. The cluster and cloud launchers are only ever asked what they would run."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from small import flags, small_corpus

import gbvvc_jax
from gbvvc_jax.features.store import write_store

pytestmark = pytest.mark.usefixtures("quick_programs")

ROOT = Path(__file__).parents[1]
AWKWARD = "--workdir=runs/a b; $(echo c)"
ABSENT = "librosa soundfile soxr av pandas pyarrow sklearn xxhash numba matplotlib jinja2"


def dry_run(script, *arguments):
    environment = {**os.environ, "PYTHON": sys.executable}
    lines = subprocess.check_output(
        [ROOT / "launch" / script, "--dry-run", *arguments], text=True, env=environment
    )
    return [shlex.split(line) for line in lines.splitlines()]


def test_shellcheck():
    scripts = [*ROOT.glob("launch/*.sh"), ROOT / ".ci" / "run"]
    assert subprocess.call([Path(sys.executable).with_name("shellcheck"), *scripts]) == 0


def test_launchers_pass_arguments_on_as_text():
    first, second = dry_run("local.sh", "2", AWKWARD)
    assert AWKWARD in first and first[:-1] == second[:-1] and second[-1] == "--config.runtime.process=1"
    (slurm,) = dry_run("slurm.sh", AWKWARD)
    assert slurm[0] == "srun" and AWKWARD in slurm
    (tpu,) = dry_run("tpu.sh", "slice", "zone", AWKWARD)
    assert tpu[0] == "gcloud" and AWKWARD in shlex.split(tpu[-1].removeprefix("--command="))


def test_a_gpu_host_needs_no_audio_or_table_library(tmp_path):
    write_store(tmp_path / "store", small_corpus())
    program = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT.split()}))
sys.path[:0] = [{str(ROOT / "benchmarks")!r}, {str(ROOT / "launch")!r}]
import accelerator, trace_wave
from gbvvc_jax.main import main
sys.exit(main(sys.argv[1:]))
"""
    options = flags({"runtime.cpu_devices": 1, "runtime.checkpoint_seconds": 0, "split.folds": 2})
    command = [sys.executable, "-c", program, tmp_path / "store", f"--workdir={tmp_path / 'run'}", *options]
    assert b"Subject accuracy" in subprocess.check_output(command)
    assert not (tmp_path / "run" / "report.html").exists()
    assert (
        gbvvc_jax.write_report(tmp_path / "run")["baselines"] and (tmp_path / "run" / "report.html").exists()
    )


@pytest.mark.parametrize("module", ["jax", "numpy", "pandas", "librosa"])
def test_help_imports_nothing_heavy(module):
    program = (
        f"import sys; from gbvvc_jax.main import main; main(['-h']); sys.exit({module!r} in sys.modules)"
    )
    assert b"usage: gbvvc" in subprocess.check_output([sys.executable, "-c", program])
