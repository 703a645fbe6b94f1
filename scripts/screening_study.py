"""The rates and the power in docs/studies.md.

Run from the project's folder: python -m scripts.screening_study FOLDER_OF_REAL_DATA
Only `labelled_rows` reads the vendor's labels.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fastrt
from fastrt import simulate
from scripts.pages import markdown_table, rewrite
from scripts.real_data import halves, timed_files

TESTS = ("any", "fast", "preknowledge", "time_fit", "change", "response_fit")
Rows = Iterator[tuple[str, np.ndarray]]


def flag_rates(found: Any, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    flags = (getattr(found, f"{test}_flag") for test in TESTS)
    return np.array([np.nan if flag is None else flag[rows].mean() for flag in flags])


def lifelike(
    bank: fastrt.ItemBank,
    persons: int,
    seed: int,
    quicker: Any = 0.0,
    known: Any = False,
) -> fastrt.Data:
    """Persons with skewed speeds, unequal steadiness and a pause on 2% of the items.

    Their log times are `quicker` by so much, and they get 92% of the `known` items right.
    """
    rng, shape = np.random.default_rng(seed), (persons, len(bank))
    tau = 0.3 * (rng.gamma(4, size=(persons, 1)) - 4) / 2
    noise = rng.normal(size=shape) + (rng.random(shape) < 0.02) * rng.exponential(3, shape)
    noise /= np.sqrt(rng.gamma(10, 1 / 10, (persons, 1)))
    answers = simulate.responses(rng.normal(size=persons), bank, rng)
    return fastrt.Data.from_arrays(
        np.exp(bank.beta - tau - quicker + noise / bank.alpha),
        np.where(known, rng.random(shape) < 0.92, answers),
    )


def simulated_rows() -> Rows:
    truth = simulate.item_bank(90, 3)
    listed, names = np.arange(90) % 3 == 0, truth.names[::3]
    for name, options in {"complete": {}, "30% missing": {"missing": 0.3}}.items():
        bank = fastrt.calibrate(simulate.exam(5000, truth, 4, **options).data)
        exam = simulate.exam(50000, truth, 5, **options)
        yield f"The model, {name}", flag_rates(fastrt.screen(exam.data, bank, compromised=names))
    bank = fastrt.calibrate(lifelike(truth, 5000, 6))
    kinds: dict[str, dict[str, Any]] = {
        "ordinary": {},
        "three times as fast": {"quicker": np.log(3)},
        "knows the listed items, twice as fast": {"quicker": np.log(2) * listed, "known": listed},
        "the same, 1.25 times as fast": {"quicker": np.log(1.25) * listed, "known": listed},
        "the same, no faster": {"known": listed},
        "rushes the last fifth": {"quicker": 1.5 * (np.arange(90) >= 72)},
    }
    for name, options in kinds.items():
        data = lifelike(truth, 5000 if options else 50000, 7, **options)
        yield f"Lifelike: {name}", flag_rates(fastrt.screen(data, bank, compromised=names))


def held_out(data: fastrt.Data, ordinary: np.ndarray, compromised: Any = None) -> np.ndarray:
    rates = []
    for sample, rest in halves(data):
        found = fastrt.screen(data, fastrt.calibrate(data.take(sample)), compromised=compromised)
        rates.append(flag_rates(found, rest[ordinary[rest]]))
    return np.mean(rates, axis=0)


def labelled_rows(data: fastrt.Data, folder: Path) -> Rows:
    suspected = pd.read_csv(folder / "credential.csv").Flagged.to_numpy() == 1
    names = list(pd.read_csv(folder / "credential_item_flags.csv").query("flagged == 1").item)
    yield "credential: held-out unsuspected persons", held_out(data, ~suspected, names)
    plain = fastrt.screen(data, fastrt.calibrate(data), compromised=names, model_nulls=True)
    yield "credential: unsuspected, by the model's null", flag_rates(plain, ~suspected)


def main(folder: Path) -> None:
    files = timed_files(folder)
    rows = [*simulated_rows(), *labelled_rows(files.pop("credential"), folder)]
    rows += [
        (f"{n}: held-out persons", held_out(d, np.ones(len(d), bool))) for n, d in files.items()
    ]
    cells = [[name, *("" if r != r else f"{r:.1%}" for r in rates)] for name, rates in rows]
    header = ["Persons", *(f"`{test}`" for test in TESTS)]
    rewrite("studies.md", "rates", markdown_table(header, cells))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
