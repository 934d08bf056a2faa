import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("GBVVC_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GBVVC_TEST_DATA does not name a folder")
    return Path(folder)
