"""Real processes that are stopped, killed, starved of disk and run side by side."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from small import command, flags, gbvvc

if sys.platform != "linux":
    pytest.skip("needs Linux's signals and limits", allow_module_level=True)
import resource

pytestmark = pytest.mark.usefixtures("quick_programs")

LOCAL = Path(__file__).parents[1] / "launch" / "local.sh"
COHORT = {"cohort.subjects": 4, "cohort.recordings": 3, "cohort.seconds": 4, "runtime.cpu_devices": 1}
EAGER = {"runtime.checkpoint_seconds": 0}
RESULTS = ("subjects.csv", "predictions.csv", "curves.csv", "results.json")


def arguments(workdir, changes=None):
    return [f"--workdir={workdir}", *flags({**COHORT, **(changes or {})})]


def start(workdir, changes=None, is_slow=False):
    """A slow process has to compile, so it cannot finish its share before it hears that another stopped."""
    environment = os.environ | ({"JAX_ENABLE_COMPILATION_CACHE": "false"} if is_slow else {})
    return subprocess.Popen(
        command(*arguments(workdir, changes)), stderr=subprocess.PIPE, text=True, env=environment
    )


def wait_until_there(process, workdir, pattern):
    deadline = time.monotonic() + 240
    while not any(workdir.glob(pattern)):
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def finish(workdir, changes=None):
    done = gbvvc(*arguments(workdir, changes))
    assert done.returncode == 0, done.stderr
    assert not (workdir / "checkpoints").exists()
    return done.stderr


def results(workdir):
    return [(workdir / name).read_bytes() for name in RESULTS]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("undisturbed")
    finish(workdir)
    return results(workdir)


def test_killed_while_extracting_checkpointing_and_between_folds(undisturbed, tmp_path):
    for moment in ("cohort/*.wav", "features/cache/*.npz", "checkpoints/*", "folds/002/*"):
        with start(tmp_path, EAGER) as process:
            wait_until_there(process, tmp_path, moment)
            process.kill()
    assert "resuming at" in finish(tmp_path)
    assert results(tmp_path) == undisturbed


def test_signals_and_a_full_disk_keep_the_work_for_any_number_of_devices(undisturbed, tmp_path):
    seen = set()
    for number, changes in ((signal.SIGTERM, {"runtime.cpu_devices": 2}), (signal.SIGINT, {})):
        with start(tmp_path, changes) as process:
            next(line for line in process.stderr if line.startswith("Training"))
            process.send_signal(number)
            assert "Traceback" not in process.stderr.read()
        assert process.returncode == 128 + number
        assert set(tmp_path.glob("checkpoints/wave-*")) - seen
        seen = set(tmp_path.glob("checkpoints/wave-*"))

    with start(tmp_path, EAGER) as process:
        next(line for line in process.stderr if line.startswith("Training"))
        # Python ignores SIGXFSZ, so writing fails as it does on a full disk.
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, 100))
        complaint = process.stderr.read()
    assert process.returncode == 1 and "Traceback" not in complaint
    assert "cannot write" in complaint and "checkpoints" in complaint.splitlines()[-1]
    assert set(tmp_path.glob("checkpoints/wave-*")) == seen

    assert "resuming at" in finish(tmp_path)
    assert results(tmp_path) == undisturbed


def test_two_processes_give_the_results_of_one(undisturbed, tmp_path):
    environment = {**os.environ, "PYTHON": sys.executable}
    launch = [LOCAL, "2", *arguments(tmp_path, EAGER)]
    done = subprocess.run(launch, env=environment, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    assert "Training 3 runs" in done.stderr and "Training 2 runs" in done.stderr
    assert done.stderr.count("Positive class") == done.stdout.count("Subject accuracy") == 1
    assert results(tmp_path) == undisturbed


def test_losing_a_process_loses_no_finished_work(undisturbed, tmp_path):
    cluster = {**EAGER, "runtime.coordinator": f"127.0.0.1:{free_port()}", "runtime.processes": 2}
    with start(tmp_path, cluster) as leader, start(tmp_path, {**cluster, "runtime.process": 1}) as other:
        try:
            wait_until_there(other, tmp_path, "folds/002/record.npz")
            other.kill()
            wait_until_there(leader, tmp_path, "folds/005/record.npz")
        finally:
            other.kill()
            leader.kill()
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("folds/*/record.npz")}
    assert len(written) == 4
    finish(tmp_path)
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert results(tmp_path) == undisturbed


def test_a_signal_to_one_process_makes_both_save_and_leave(tmp_path):
    cluster = {"runtime.coordinator": f"127.0.0.1:{free_port()}", "runtime.processes": 2}
    with (
        start(tmp_path, cluster) as leader,
        start(tmp_path, {**cluster, "runtime.process": 1}, True) as other,
    ):
        next(line for line in leader.stderr if line.startswith("Training"))
        leader.terminate()
        assert "process 0 stopped" in other.stderr.read()
        assert "the same command goes on" in leader.stderr.read()
    assert (leader.returncode, other.returncode) == (143, 1)
    assert len(list(tmp_path.glob("checkpoints/wave-*"))) == 2


def test_two_processes_stopped_twice_end_with_the_bytes_of_an_undisturbed_run(undisturbed, tmp_path):
    workdir = tmp_path / "study [2]"
    for stopped in (0, 1):
        cluster = {"runtime.coordinator": f"127.0.0.1:{free_port()}", "runtime.processes": 2}
        with (
            start(workdir, cluster, stopped == 1) as leader,
            start(workdir, {**cluster, "runtime.process": 1}, stopped == 0) as other,
        ):
            lines = [
                next(line for line in each.stderr if line.startswith("Training")) for each in (leader, other)
            ]
            (leader, other)[stopped].terminate()
            assert "Traceback" not in leader.stderr.read() + other.stderr.read()
        assert all(("resuming at" in line) == bool(stopped) for line in lines)
        assert not (workdir / "results.json").exists()
    launch, environment = [LOCAL, "2", *arguments(workdir)], {**os.environ, "PYTHON": sys.executable}
    done = subprocess.run(launch, env=environment, capture_output=True, text=True, timeout=300, check=False)
    assert done.stderr.count("resuming at") == 2 and results(workdir) == undisturbed


def test_a_torn_entry_leaves_the_compilation_cache(tmp_path):
    cache = tmp_path / "gbvvc-jax" / "compiled"
    cache.mkdir(parents=True)
    for name in ("torn-cache", "whole-cache", "whole-atime"):
        (cache / name).touch()
    program = "from gbvvc_jax.support import runtime; runtime.start()"
    subprocess.check_call(
        [sys.executable, "-c", program], env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    )
    assert sorted(path.name for path in cache.glob("*-*")) == ["whole-atime", "whole-cache"]
    assert cache.stat().st_mode & 0o777 == 0o700
