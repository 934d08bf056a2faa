import errno
import os

import numpy as np
import pytest

from gbvvc_jax.storage import checkpoints
from gbvvc_jax.training.trainer import Position, Progress


def progress(phase, epoch, value):
    return Progress(Position(phase, epoch), {"a.b": np.float32([value, 1])}, {"icm.right": np.array([True])})


def test_each_run_resumes_from_its_furthest_checkpoint_and_the_rest_is_cleared(tmp_path):
    first = checkpoints.save(tmp_path, {0: progress(0, 9, 0.1), 1: progress(0, 9, 0.2)})
    second = checkpoints.save(tmp_path, {1: progress(2, 0, 0.3)})
    checkpoints.save(tmp_path, {0: progress(0, 3, 0.4), 2: progress(0, 3, 0.5)})
    (tmp_path / "torn.partial").mkdir()
    loaded = checkpoints.load(tmp_path, finished={2})
    np.testing.assert_equal(loaded, {0: progress(0, 9, 0.1), 1: progress(2, 0, 0.3)})
    assert set(tmp_path.iterdir()) == {first, second}


def test_a_full_disk_leaves_the_last_checkpoint_good(tmp_path, monkeypatch):
    checkpoints.save(tmp_path, {0: progress(0, 1, 0.1)})

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"cannot write .*wave.*No space left"):
        checkpoints.save(tmp_path, {0: progress(0, 2, 0.2)})
    np.testing.assert_equal(checkpoints.load(tmp_path, finished=()), {0: progress(0, 1, 0.1)})
