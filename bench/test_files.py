"""Whole processes, from start to exit."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyarrow import csv, parquet

import fastrt
from fastrt import simulate

ROOT = Path(__file__).parents[1]
# Linux charges a child with its parent's peak memory, so a small process starts the real one.
LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def python(*args, **options):
    return subprocess.run(
        [sys.executable, *map(str, args)], check=True, capture_output=True, **options
    ).stdout


def command(line, **options):
    python("-m", "fastrt", *line.split(), **options)


def peak_memory(line):
    peak = int(python("-c", LAUNCHER, sys.executable, "-m", "fastrt", *line.split()))
    return f"peak memory {peak / (2**20 if sys.platform == 'darwin' else 2**10):,.0f} MB"


def loading(file):
    module, call = ("csv", "read_csv") if file.endswith("csv") else ("parquet", "read_table")
    return lambda: python("-c", f"from pyarrow import {module}; {module}.{call}({file!r})")


@pytest.fixture(scope="module", autouse=True)
def files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("files")
        patch.chdir(folder)
        design = (
            "simulate --persons 1000000 --items 50 --measures times --warm-up 0.1 --speeded 0.1"
        )
        for output in ("wide.csv --truth bank.json", "wide.parquet", "long.parquet --long"):
            command(f"{design} -o {output}")
        # As pyarrow writes by default, and in the worst order.
        parquet.write_table(parquet.read_table("wide.parquet"), "wide.parquet")
        table = parquet.read_table("long.parquet")
        parquet.write_table(table, "long.parquet")
        parquet.write_table(
            table.take(np.random.default_rng(0).permutation(len(table))), "shuffled.parquet"
        )
        del table
        yield
        for file in folder.glob("*.*"):
            file.unlink()


def test_start(race):
    line = f"score {ROOT / 'examples' / 'exam.csv'} -o out.csv"
    race.ours("Score the example, calibration included", lambda: command(line))
    race.against(
        "importing Numba and pyarrow", lambda: python("-c", "import numba, pyarrow.csv"), within=2
    )
    cold = {**os.environ, "NUMBA_CACHE_DIR": str(Path("cold").resolve())}
    started = time.perf_counter()
    command(line, env=cold)
    race.note(f"the first run, which compiles, takes {time.perf_counter() - started:.0f} s")
    assert len(csv.read_csv("out.csv")) == 300


def test_csv(race):
    race.ours(
        "Score 1,000,000 × 50, CSV to CSV",
        lambda: command("score wide.csv --bank bank.json -o out.csv"),
    )
    race.against("loading it with pyarrow", loading("wide.csv"), within=2)
    script = ROOT / "bench" / "rivals.py"
    race.against(
        "a pandas and NumPy script",
        lambda: python(script, "wide.csv", "bank.json", "theirs.csv"),
        faster=2.5,
    )
    assert_allclose(
        csv.read_csv("out.csv")["tau"], csv.read_csv("theirs.csv")["tau"], rtol=0, atol=1e-9
    )


@pytest.mark.parametrize(
    ("bank", "nulls"),
    [("calibrated.json", "the bank's nulls"), ("bank.json", "the sitting's nulls")],
)
def test_csv_with_screening(race, bank, nulls):
    if not Path(bank).exists():
        command(f"calibrate wide.parquet -o {bank}")
    race.ours(
        f"The same with `--screen` and {nulls}",
        lambda: command(f"score wide.csv --bank {bank} --screen -o out.csv"),
    )
    race.against("loading it with pyarrow", loading("wide.csv"), within=1.5)
    assert "change_flag" in csv.read_csv("out.csv").column_names


@pytest.mark.parametrize(("form", "target"), [("wide", 2), ("long", 3), ("shuffled", 3)])
def test_parquet(race, form, target):
    line = f"score {form}.parquet --bank bank.json -o out.parquet"
    race.ours(
        f"Score 1,000,000 × 50, Parquet to Parquet, {form.replace('sh', 'long and sh')}",
        lambda: command(line),
    )
    race.against("loading it with pyarrow", loading(f"{form}.parquet"), within=target)
    found = np.sort(parquet.read_table("out.parquet")["tau"])
    assert_allclose(
        found, np.sort(fastrt.score("wide.csv", fastrt.ItemBank.load("bank.json")).tau), atol=1e-12
    )


@pytest.mark.parametrize("task", ["score --bank bank.json -o out.csv", "calibrate -o out.json"])
def test_ten_million(race, task):
    for name, persons in (("tenth", 10**6), ("whole", 10**7)):
        if not Path(f"{name}.csv").exists():
            command(f"simulate --persons {persons} --items 50 --measures times -o {name}.csv")
    race.ours(
        f"{task.split()[0].title()} 10,000,000 × 50, CSV", lambda: command(f"{task} whole.csv")
    )
    race.against("a tenth of the rows", lambda: command(f"{task} tenth.csv"), within=11)
    race.note(peak_memory(f"{task} whole.csv"))
    if "calibrate" in task:
        assert_allclose(
            fastrt.ItemBank.load("out.json").beta, fastrt.ItemBank.load("bank.json").beta, atol=1e-3
        )


def adaptive_exam(persons, items):
    """The name, less its ending, of an adaptive test's Parquet file and of its true bank."""
    name = f"adaptive_{persons}_{items}"
    if not Path(f"{name}.json").exists():
        exam = simulate.adaptive(persons, items, 2)
        exam.times.round(3, out=exam.times)
        parquet.write_table(exam.to_arrow(), f"{name}.parquet")
        exam.bank.save(f"{name}.json")
    return name


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("calibrate", "-o out.json"),
        ("score --screen", "--bank {}.json -o out.parquet"),
        ("report", "--bank {}.json -o out.html"),
    ],
)
def test_ten_times_the_items(race, task, options):
    def on(name):
        line = f"{task} {name}.parquet --position position {options.format(name)}"
        return lambda: command(line, timeout=300)

    small, large = adaptive_exam(100_000, 5000), adaptive_exam(1_000_000, 50_000)
    race.ours(f"`{task}`, adaptive, 1,000,000 × 30 of 50,000, Parquet", on(large))
    race.against("a tenth of the persons and items", on(small), within=12)


def test_adaptive(race):
    name = adaptive_exam(1_000_000, 5000)
    file, truth = f"{name}.parquet", fastrt.ItemBank.load(f"{name}.json")
    line = f"score {file} --position position -o out.parquet"
    race.ours(
        "Calibrate both models and score 1,000,000 × 30 of 5,000, adaptive, Parquet",
        lambda: command(line),
    )
    race.against("loading it with pyarrow", loading(file), within=20)
    race.note(peak_memory(line))
    bank = fastrt.calibrate(file, position="position", nulls=False)
    for field in ("alpha", "beta", "slope", "intercept"):
        errors = getattr(bank, field) - getattr(truth, field)[truth.numbers(bank.names)]
        assert np.std(errors / getattr(bank, f"{field}_se")) == pytest.approx(1, abs=0.1)


def test_report(race):
    command(
        "simulate --persons 1000000 --items 50 --speeded 0.05 -o both.parquet --truth both.json"
    )
    race.ours(
        "Report on 1,000,000 × 50, both models",
        lambda: command("report both.parquet --bank both.json -o out.html"),
    )
    race.against(
        "`score --screen`",
        lambda: command("score both.parquet --bank both.json --screen -o out.csv"),
    )
    size = Path("out.html").stat().st_size / 1e6
    race.note(f"target: at most 4 s more; the file has {size:.1f} MB")
    assert size < 10
