"""Time every public function and command at three sizes, to show what grows faster than its input.

python -m bench.sweep
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

import fastrt
from fastrt import choices, simulate
from fastrt.item_checks import item_drift, item_fit
from scripts.pages import markdown_table

SIZES = (370, 11_000, 110_000)
ITEMS = 23


def command(line: str) -> Callable[[], Any]:
    return partial(
        subprocess.run,
        [sys.executable, "-m", "fastrt", *line.split()],
        check=True,
        capture_output=True,
    )


def calls(persons: int) -> dict[str, Callable[[], Any]]:
    data = simulate.exam(persons, ITEMS, 7, warm_up=0.03, careless=0.02, missing=0.04).data
    bank, design = (
        fastrt.calibrate(data),
        f"simulate --persons {persons} --items {ITEMS} --missing 0.04",
    )
    bank.save("bank.json")
    for output in ("wide.csv", "wide.parquet", "long.csv --long", "wide.csv.gz"):
        command(f"{design} -o {output}")()
    frame, scores = pd.read_parquet("wide.parquet"), fastrt.score(data, bank)
    frame.to_csv("commas.csv", sep=";", decimal=",", index=False)
    frame.to_csv("spaced.csv", na_rep=" NA", index=False)
    found = {
        f"read {name}": partial(fastrt.read, name)
        for name in (
            "wide.csv",
            "wide.csv.gz",
            "commas.csv",
            "spaced.csv",
            "long.csv",
            "wide.parquet",
        )
    }
    found["read a frame"] = partial(fastrt.read, frame)
    for function, methods, more in (
        (fastrt.fit_lognormal, choices.TIME_METHODS, ()),
        (fastrt.estimate_speed, choices.SPEED_METHODS, (bank,)),
        (fastrt.fit_2pl, choices.RESPONSE_METHODS, ()),
        (fastrt.estimate_ability, choices.ABILITY_METHODS, (bank,)),
    ):
        found |= {f"{function.__name__} {m}": partial(function, data, *more, m) for m in methods}
    found["calibrate"] = partial(fastrt.calibrate, data)
    found |= {
        f.__name__: partial(f, data, bank)
        for f in (fastrt.screen, fastrt.score, item_fit, item_drift)
    }
    found |= {"to_pandas": scores.to_pandas, "save xlsx": partial(scores.save, "out.xlsx")}
    lines = [
        f"{design} -o out.csv",
        "calibrate wide.csv -o out.json",
        "score long.csv --screen -o out.csv",
        "report wide.csv -o out.html",
    ]
    return found | {f"fastrt {line.split()[0]}": command(line) for line in lines}


def seconds(call: Callable[[], Any]) -> float:
    """The best of a few calls, of which the first may compile."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 5 and sum(times) < 1):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        columns = [{name: seconds(call) for name, call in calls(size).items()} for size in SIZES]
    rows = [[name, *(f"{1000 * column[name]:,.1f}" for column in columns)] for name in columns[0]]
    print(markdown_table([f"Milliseconds, {ITEMS} items", *(f"{size:,}" for size in SIZES)], rows))


main()
