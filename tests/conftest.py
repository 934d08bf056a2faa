import os
from pathlib import Path

import jax
import pytest

from gbvvc_jax.support import runtime

jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_numpy_rank_promotion", "raise")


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
