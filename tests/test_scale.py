"""The same results however the work is cut up, and wherever it runs."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import assert_same, long, read_scores, wide
from numpy.testing import assert_allclose, assert_array_equal

import fastrt
from fastrt import simulate
from fastrt.io import buckets, delimited
from fastrt.io.inputs import as_blocks
from fastrt.irt import patterns
from fastrt.runtime import spool
from fastrt.scoring import Run, Settings


@pytest.fixture(scope="module")
def exam():
    return simulate.exam(3000, 12, 1, speeded=0.1, missing=0.05)


@pytest.fixture(scope="module")
def expected(exam):
    return fastrt.score(wide(exam), screen=True)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 30000)
    monkeypatch.setattr(buckets, "BUCKET_BITS", 9)
    monkeypatch.setattr(buckets, "_MEMORY_BYTES", 50000)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 50000)


@pytest.mark.parametrize("shape", [wide, long])
def test_batch_size_file_split_and_row_order_do_not_matter(
    folder, small_pieces, exam, expected, shape
):
    frame = shape(exam).sample(frac=1, random_state=0)
    frame[:1000].to_csv("a.csv", index=False)
    frame[1000:].to_csv("b.csv", index=False)
    found = fastrt.score(["a.csv", "b.csv"], screen=True)
    assert list(found.id) == list(frame.id.unique())
    assert_same(found, expected, 1e-7, any_order=True)


def test_files_may_hold_different_items_in_different_orders(folder, exam):
    frame = wide(exam)
    frame.loc[:999, ["rt_1", "resp_1"]] = np.nan
    frame[:1000].dropna(axis=1, how="all").iloc[:, ::-1].to_parquet("a.parquet")
    frame[1000:].to_csv("b.csv", index=False)
    assert_same(fastrt.score(["a.parquet", "b.csv"]), fastrt.score(frame), 1e-7)
    assert_same(fastrt.score(fastrt.read(["a.parquet", "b.csv"])), fastrt.score(frame), 1e-7)


@pytest.mark.parametrize("methods", [("robust", "irbm"), ("ml", "rmml")])
def test_other_calibrations_stream_too(folder, small_pieces, exam, methods):
    wide(exam).to_csv("a.csv", index=False)
    assert_same(fastrt.calibrate("a.csv", *methods), fastrt.calibrate(wide(exam), *methods), 1e-6)


def test_an_adaptive_test_with_a_large_bank_is_recovered():
    bank, rng = simulate.item_bank(1000, 2), np.random.default_rng(2)
    persons = np.repeat(np.arange(20000), 20)
    items = (
        rng.integers(0, 1000, 20000)[:, None] + np.cumsum(rng.integers(1, 50, (20000, 20)), 1)
    ).ravel() % 1000
    theta, tau = rng.normal(size=20000), rng.normal(0, 0.3, 20000)
    logits = bank.intercept[items] + bank.slope[items] * theta[persons]
    times = np.exp(bank.beta[items] - tau[persons] + rng.normal(size=400000) / bank.alpha[items])
    data = fastrt.read(
        pd.DataFrame(
            {
                "id": persons,
                "item": items + 1,
                "rt": times,
                "resp": rng.logistic(size=400000) < logits,
            }
        )
    )
    found = fastrt.calibrate(data)
    assert data.times.values.size == 400000
    for field in ("alpha", "beta", "slope", "intercept"):
        errors = getattr(found, field) - getattr(bank, field)[bank.numbers(found.names)]
        assert np.mean(np.abs(errors) < 1.96 * getattr(found, f"{field}_se")) == pytest.approx(
            0.95, abs=0.025
        )
    assert np.corrcoef(fastrt.score(data, found).theta, theta)[0, 1] > 0.9


def test_a_pool_of_rare_items_in_many_blocks(monkeypatch):
    exam = simulate.adaptive(3000, 700, 2)
    whole = fastrt.calibrate(exam.to_arrow(), position="position", nulls=False)
    assert np.nanmax(whole.alpha) < 2 * exam.bank.alpha.max()
    monkeypatch.setattr(buckets, "BUCKET_BITS", 7)
    monkeypatch.setattr(buckets, "_CELLS_AN_ITEM", 5)
    monkeypatch.setattr(patterns, "_DEPARTURES_AN_OUTCOME", 10)
    assert_same(fastrt.calibrate(exam.to_arrow(), position="position", nulls=False), whole, 1e-6)


def work(seed):
    exam = simulate.exam(8000, 20, seed)
    return (
        fastrt.estimate_speed(exam.times, exam.bank).tau.sum()
        + fastrt.fit_2pl(exam.responses).loglik
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_threads_and_processes():
    expected = list(map(work, range(4)))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == expected
    for start in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
        with multiprocessing.get_context(start).Pool(2) as pool:
            assert pool.map_async(work, range(4)).get(200) == expected
    assert joblib.Parallel(2)(map(joblib.delayed(work), range(4))) == expected


def test_overlapping_calls_on_the_workqueue_layer():
    code = (
        "import test_scale as t, concurrent.futures as f;"
        "assert len(set(f.ThreadPoolExecutor(4).map(t.work, [1] * 8))) == 1"
    )
    env = {
        **os.environ,
        "NUMBA_THREADING_LAYER": "workqueue",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    assert subprocess.run([sys.executable, "-c", code], env=env, check=False).returncode == 0


def test_works_where_no_cache_can_be_written():
    code = (
        "import numba.core.caching as c; c.CacheImpl._locator_classes = [];"
        "import fastrt;"
        "print(fastrt.estimate_speed([1.0], fastrt.ItemBank(alpha=[1], beta=[2])).tau)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[2.]\n"


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as own,
    ):
        yield own


@pytest.mark.parametrize("shape", [wide, long])
def test_dask_frames(client, exam, expected, shape):
    frame = dd.from_pandas(shape(exam), npartitions=5)
    assert_same(fastrt.score(frame, screen=True, client=client), expected, 1e-7)
    assert_same(fastrt.score(frame, screen=True), expected, 1e-7)


def test_the_command_on_a_cluster(client, run, exam):
    for part in range(3):
        wide(exam)[part::3].to_csv(f"{part}.csv", index=False)
    run("score", "0.csv", "1.csv", "2.csv", "--screen", "-o", "local.csv")
    run(
        "score",
        "0.csv",
        "1.csv",
        "2.csv",
        "--screen",
        "-o",
        "remote.csv",
        "--scheduler",
        client.scheduler.address,
    )
    assert_same(read_scores("remote.csv"), read_scores("local.csv"))
    wide(exam).assign(rt_3=-1).to_csv("2.csv", index=False)
    assert "line 2" in run("score", "2.csv", "--scheduler", client.scheduler.address, code=1).stderr


def test_a_worker_may_die_midway(client, folder, small_pieces, exam):
    wide(exam).to_csv("a.csv", index=False)
    blocks = as_blocks("a.csv", {"client": client}).keep()
    tables = Run(exam.bank, Settings()).tables(blocks)
    first = next(tables)
    os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
    tau = np.concatenate([table["tau"] for table in [first, *tables]])
    assert_array_equal(tau, fastrt.score("a.csv", exam.bank).tau)
    assert_allclose(
        fastrt.calibrate(blocks).slope, fastrt.calibrate("a.csv").slope, rtol=0, atol=1e-9
    )


def test_a_small_array_does_not_pin_its_spooled_block():
    large, small = spool.Spool(0).put((np.arange(1e6), np.arange(9)))()
    assert_array_equal(large, np.arange(1e6))
    while isinstance(small, np.ndarray | memoryview):
        small = small.base if isinstance(small, np.ndarray) else small.obj
    assert isinstance(small, bytes)
