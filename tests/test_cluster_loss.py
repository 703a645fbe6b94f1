"""A cluster that is lost, or has another fastrt, ends the job with one error."""

import time
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import Client, LocalCluster

from fastrt import InputError
from fastrt.runtime import cluster


@pytest.fixture
def own(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 2.0)
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as local,
        Client(local.scheduler_address, set_as_default=False, timeout=1) as client,
    ):
        yield local, client


@pytest.mark.parametrize("lost", ["last Dask worker", "Dask scheduler"])
def test_a_loss_midway(own, lost):
    local, client = own
    blocks = cluster.ClusterBlocks([0.05] * 400, client=client).map(time.sleep)
    results = iter(blocks)
    next(results)
    with ThreadPoolExecutor(1) as pool:
        rest = pool.submit(list, results)
        local.sync(local.workers[0].close if "worker" in lost else local.scheduler.close)
        with pytest.raises(ConnectionError, match=lost):
            rest.result(15)


def test_a_slow_block_is_no_loss(own):
    assert list(cluster.ClusterBlocks([3], client=own[1]).map(time.sleep)) == [None]


def test_another_version_is_refused(own, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99.0")
    with pytest.raises(InputError, match=r"worker at tcp://127.0.0.1.*this is 99\.0"):
        cluster.ClusterBlocks([1], client=own[1]).keep()
    with pytest.raises(InputError, match="joined late"):
        own[1].submit(cluster._Task((), "0.0"), 1).result()
