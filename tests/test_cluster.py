"""What JAX is told, with nothing started: the scheduler is made up, and no socket is opened."""

from types import SimpleNamespace

import jax
import pytest
from jax._src.clusters import ClusterEnv, SlurmCluster

from gbvvc_jax import InputError
from gbvvc_jax.support import cluster, distributed


@pytest.fixture
def initialized(monkeypatch):
    calls = []
    monkeypatch.setattr(ClusterEnv, "_cluster_types", [SlurmCluster])  # the others ask metadata servers
    monkeypatch.setattr(jax.distributed, "initialize", lambda *named, **more: calls.append((named, more)))
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    for name in ("SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)

    def initialized(**environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        distributed.join("auto", 1, 0)
        return calls[0]

    return initialized


@pytest.mark.parametrize(
    ("tasks", "local", "visible", "devices"),
    [(2, 0, "0,1,2,3", None), (8, 3, "0,1,2,3", [3]), (8, 3, "3", None)],
)
def test_slurm_binds_one_address_and_leaves_no_gpu_idle(initialized, tasks, local, visible, devices):
    job = {"JOB_ID": 7, "STEP_NODELIST": "node[01-02]", "STEP_NUM_NODES": 2, "NTASKS": tasks, "PROCID": 1}
    slurm = {f"SLURM_{name}": value for name, value in (job | {"LOCALID": local}).items()}
    (address, *rest), more = initialized(**slurm, CUDA_VISIBLE_DEVICES=visible)
    assert address.startswith("node01:") and more["coordinator_bind_address"] == address
    assert rest == [tasks, 1, devices]


def test_auto_without_a_scheduler_is_refused(initialized):
    with pytest.raises(InputError, match="found no Slurm job"):
        initialized()


@pytest.mark.parametrize(
    "error", [InputError("ana has two labels"), OSError("/data/ana"), KeyboardInterrupt()]
)
def test_an_errors_text_stays_with_its_process(monkeypatch, error):
    sent = {}
    monkeypatch.setattr(cluster, "FAREWELL_SECONDS", 0)
    client = SimpleNamespace(key_value_set=sent.__setitem__, key_value_dir_get=lambda _: sent.items())
    cluster.Cluster(0, 2, client).leave(error)
    assert len(sent) == 1 and "ana" not in str(sent)
