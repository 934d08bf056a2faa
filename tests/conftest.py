import os
from pathlib import Path

import jax
import pytest

from gbvvc_jax.support import runtime
from gbvvc_jax.training import placement

jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_numpy_rank_promotion", "raise")
os.environ.setdefault("NUMBA_OPT", "0")  # librosa compiles for far longer than the tests run it

# The tests' networks train for milliseconds and compile for seconds. These options save two thirds of that.
# Tests that take `optimized` compile as users' runs do. So do started programs, without `quick_programs`.
QUICK_OPTIONS = {
    "xla_backend_optimization_level": 0,
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": 1,
}
USERS_OPTIONS = dict(placement.CPU_COMPILER_OPTIONS)
placement.CPU_COMPILER_OPTIONS |= QUICK_OPTIONS


@pytest.fixture
def optimized(monkeypatch):
    monkeypatch.setattr(placement, "CPU_COMPILER_OPTIONS", USERS_OPTIONS)
    monkeypatch.setattr(placement, "_cpu_options", placement._cpu_options.__wrapped__)


@pytest.fixture(scope="module")
def quick_programs():
    """XLA aborts on a flag that it does not know."""
    known = placement._cpu_options(jax.devices("cpu")[0]).keys() & QUICK_OPTIONS.keys()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "XLA_FLAGS", " ".join(f"--{name}={QUICK_OPTIONS[name]}".lower() for name in sorted(known))
        )
        yield


@pytest.fixture(scope="module")
def blank_plots():
    """For tests that write many pages and read no plot. Plots are still built, but not laid out."""
    with pytest.MonkeyPatch.context() as patch:
        blank = "matplotlib.backends.backend_svg.FigureCanvasSVG.print_svg"
        patch.setattr(blank, lambda _, file, **__: file.write("<svg/>"))
        yield


@pytest.fixture(scope="session", autouse=True)
def own_compilation_cache(tmp_path_factory):
    """Shared by the tests and the programs that they start, and by nothing else."""
    base = tmp_path_factory.getbasetemp()
    usual = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
    os.environ.setdefault("HF_HOME", str(usual / "huggingface"))  # pretrained models are downloaded once
    os.environ["XDG_CACHE_HOME"] = str(
        (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    )
    runtime.start()


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("GBVVC_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GBVVC_TEST_DATA does not name a folder")
    return Path(folder)
