"""Time every public function and command at three sizes, to show what is slow for its input.

python -m bench.sweep [PATTERN], where a regular expression picks the rows.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from matplotlib.figure import Figure

import fastrt
from fastrt import Data, ItemBank, choices, item_checks, plot, simulate
from fastrt.report import write_report
from scripts.pages import markdown_table

SIZES = ((530, 17), (7_300, 61), (64_000, 37))  # persons and items
Calls = dict[str, Callable[[], Any]]


def command(line: str) -> Callable[[], Any]:
    words = [sys.executable, "-m", "fastrt", *line.split()]
    return partial(subprocess.run, words, check=True, capture_output=True)


class Inputs:
    """One size's data, banks and files."""

    def __init__(self, persons: int, items: int) -> None:
        self.size, rng = (persons, items), np.random.default_rng(7)
        self.exam = exam = self.simulated(warm_up=0.03, careless=0.02, steadiness=15)
        self.data, self.bank = exam.data, fastrt.calibrate(exam.data)
        cells = partial(Data.from_arrays, exam.times, exam.responses)
        self.grouped = cells(group=rng.integers(4, size=persons))
        self.centres = cells(group=rng.integers(persons // 40, size=persons))
        self.regressed = cells(covariates=rng.normal(size=(persons, 5)))
        self.limited = self.simulated(time_limit=float(np.nanquantile(exam.times, 0.88))).data
        self.options = self.simulated(options=4, copiers=0.01, preknowledge=0.03).data
        self.ratings = self.simulated(model="graded").data
        self.adaptive = simulate.adaptive(persons, 10 * items, 7, length=items).data
        self.ruled = self.bank.replace(scale=(10, 50), cuts={"fail": None, "pass": 48})
        self.traits = {"a": exam.bank.names[::2], "b": exam.bank.names[1::2]}
        self.design = f"simulate --persons {persons} --items {items} --missing 0.04"
        for output in ("wide.csv", "wide.parquet", "long.csv --long", "wide.csv.gz"):
            command(f"{self.design} -o {output}")()
        self.frame = frame = pd.read_parquet("wide.parquet")
        frame.to_csv("commas.csv", sep=";", decimal=",", index=False)
        frame.to_csv("spaced.csv", na_rep=" NA", index=False)
        letters = frame.filter(like="resp_").replace({0: "B", 1: "A"})
        letters.to_csv("letters.csv", index=False)
        self.key = dict.fromkeys(exam.bank.names, "A")
        fastrt.calibrate(frame, scale=(10, 50)).save("bank.json")

    def simulated(self, **options: Any) -> simulate.Exam:
        return simulate.exam(*self.size, 7, missing=0.04, **options)


def reading(own: Inputs) -> Calls:
    files = ("wide.csv", "wide.csv.gz", "commas.csv", "spaced.csv", "long.csv", "wide.parquet")
    scores = fastrt.score(own.data, own.bank)
    return {f"read {name}": partial(fastrt.read, name) for name in files} | {
        "read with a key": partial(fastrt.read, "letters.csv", key=own.key),
        "read pandas": partial(fastrt.read, own.frame),
        "read polars": partial(fastrt.read, pl.from_pandas(own.frame)),
        "from_arrays": partial(Data.from_arrays, own.exam.times, own.exam.responses),
        "to_pandas": scores.to_pandas,
        "save csv": partial(scores.save, "out.csv"),
        "save xlsx": partial(scores.save, "out.xlsx"),
        "bank save and load": lambda: (own.bank.save("out.json"), ItemBank.load("out.json")),
        "bank to and from a table": lambda: (
            own.bank.to_table("b.csv"),
            ItemBank.from_table("b.csv"),
        ),
        "simulate.exam": own.simulated,
        "simulate.adaptive": partial(simulate.adaptive, own.size[0], 10 * own.size[1]),
    }


def fitting(own: Inputs) -> Calls:
    data, calls = own.data, Calls()
    for fit, methods in (
        (fastrt.fit_lognormal, choices.TIME_METHODS),
        (fastrt.fit_2pl, choices.RESPONSE_METHODS),
    ):
        calls |= {f"{fit.__name__} {method}": partial(fit, data, method) for method in methods}
    for model in ("rasch", "3pl", "graded", "partial"):
        answers = own.ratings if model in ("graded", "partial") else own.simulated(model=model).data
        calls[f"fit_irt {model}"] = partial(fastrt.fit_irt, answers, model)
    for name in ("grouped", "centres", "regressed", "adaptive"):
        for fit in (fastrt.fit_lognormal, fastrt.fit_irt):
            calls[f"{fit.__name__} {name}"] = partial(fit, getattr(own, name))
    return calls | {
        "fit_lognormal limited": partial(fastrt.fit_lognormal, own.limited),
        "fit_lognormal limited robust": partial(fastrt.fit_lognormal, own.limited, "robust"),
        "fit_irt flexible": partial(fastrt.fit_irt, data, trait="flexible"),
        "fit_irt dimensions": partial(fastrt.fit_irt, data, dimensions=own.traits),
        "fit_joint": partial(fastrt.fit_joint, data),
        "fit_joint centres": partial(fastrt.fit_joint, own.centres),
        "fit_joint limited": partial(fastrt.fit_joint, own.limited),
        "calibrate": partial(fastrt.calibrate, data),
        "calibrate anchors": partial(fastrt.calibrate, data, anchors=own.bank),
        "calibrate rapid": partial(fastrt.calibrate, data, rapid="drop"),
    }


def scoring(own: Inputs) -> Calls:
    data, bank, calls = own.data, own.bank, Calls()
    for estimate, methods in (
        (fastrt.estimate_speed, choices.SPEED_METHODS),
        (fastrt.estimate_ability, choices.ABILITY_METHODS),
    ):
        calls |= {f"{estimate.__name__} {m}": partial(estimate, data, bank, m) for m in methods}
    joint = fastrt.fit_joint(data).bank
    return calls | {
        "estimate_speed limited": partial(fastrt.estimate_speed, own.limited, bank),
        "score": partial(fastrt.score, data, bank),
        "score cuts": partial(fastrt.score, data, own.ruled),
        "score use_times": partial(fastrt.score, data, joint, use_times=True),
        "score rapid": partial(fastrt.score, data, bank, rapid="drop"),
        "plausible_values": partial(fastrt.plausible_values, data, bank),
        "conversion_table": partial(fastrt.conversion_table, own.ruled),
    }


def checking(own: Inputs) -> Calls:
    data, bank, keyed = own.data, own.bank, fastrt.calibrate(own.options)
    return {
        "screen": partial(fastrt.screen, data, bank),
        "screen with a list": partial(fastrt.screen, data, bank, compromised=bank.names[::3]),
        "investigate": partial(fastrt.investigate, own.options, keyed),
        "investigate no pairs": partial(fastrt.investigate, own.centres, bank, pairs=False),
        "investigate within": partial(fastrt.investigate, own.centres, bank, within_groups=True),
        "item_analysis": partial(item_checks.item_analysis, own.options),
        "item_fit": partial(item_checks.item_fit, data, bank),
        "item_fit limited": partial(item_checks.item_fit, own.limited, bank),
        "item_drift": partial(item_checks.item_drift, data, bank),
        "item_dif": partial(item_checks.item_dif, own.grouped, bank),
        "item_dif centres": partial(item_checks.item_dif, own.centres, bank),
        "write_report": partial(write_report, data, "out.html", bank),
        "write_report groups": partial(write_report, own.grouped, "out.html", bank),
        "write_report centres": partial(write_report, own.centres, "out.html", bank),
    }


def plotting(own: Inputs) -> Calls:
    def drawn(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        return lambda: function(*arguments, ax=Figure().subplots()).figure.savefig("out.png")

    data, bank = own.data, own.bank
    scored = fastrt.score(data, bank), bank
    arguments: dict[str, tuple[Any, ...]] = {
        **dict.fromkeys(("speed_by_estimator", "residuals"), (data, bank)),
        **dict.fromkeys(("item_curves", "information"), (bank,)),
        **dict.fromkeys(("person_times", "person_weights", "person_responses"), (data, bank, 3)),
        **dict.fromkeys(("item_fit_curve", "item_times"), (data, bank, "3")),
        **dict.fromkeys(("score_distribution", "precision", "speed_against_ability"), scored),
        "item_options": (own.options, bank, "3"),
        "weight_functions": (),
        "category_curves": (bank, "3"),
        "bias_corrections": (bank, {"true": own.exam.bank}),
        "ml_against_robust": (fastrt.estimate_speed(data, bank),),
        "group_times": (fastrt.screen(data, bank),),
    }
    return {f"plot.{name}": drawn(getattr(plot, name), *given) for name, given in arguments.items()}


def commands(own: Inputs) -> Calls:
    lines = [
        f"{own.design} -o out.csv",
        "calibrate wide.csv -o out.json",
        "score wide.csv --bank bank.json -o out.csv",
        "score long.csv --screen -o out.csv",
        "investigate wide.csv -o review",
        "report wide.csv -o out.html",
        "convert bank.json -o out.csv",
        "conversion-table bank.json -o out.csv",
    ]
    return {f"fastrt {' '.join(line.split()[:2])}": command(line) for line in lines}


def milliseconds(call: Callable[[], Any], compiled: bool) -> str:
    """The best of a few calls, of which the first may compile."""
    times: list[float] = []
    while len(times) < 2 - compiled or (len(times) < 5 and sum(times) < 0.5):
        started = time.perf_counter()
        try:
            call()
        except fastrt.InputError:
            return "refused"
        times.append(time.perf_counter() - started)
    return f"{1000 * min(times):,.1f}"


def main(pattern: str = "") -> None:
    rows: dict[str, list[str]] = {}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            own = Inputs(*size)
            for calls in (reading, fitting, scoring, checking, plotting, commands):
                for name, call in calls(own).items():
                    if re.search(pattern, name):
                        rows[name] = [*rows.get(name, []), milliseconds(call, name in rows)]
                        print(size, name, rows[name][-1], file=sys.stderr)
    header = ["Milliseconds", *(f"{persons:,} × {items}" for persons, items in SIZES)]
    print(markdown_table(header, ([name, *cells] for name, cells in rows.items())))


if __name__ == "__main__":
    main(*sys.argv[1:])
