"""The figures on steadiness and censored speed in docs/studies.md.

Run from the project's folder: python -m scripts.speed_study FOLDER_OF_REAL_DATA
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import fastrt
from fastrt import simulate
from scripts.pages import markdown_table, rewrite

METHODS = ("ml", "huber", "bisquare", "ordered")
_SPLITS = 50


def erratic_tenth(data: fastrt.Data, bank: fastrt.ItemBank) -> np.ndarray:
    """By `time_fit` for each degree of freedom."""
    speed = fastrt.estimate_speed(data, bank, "ml", details=True)
    freedom = np.where(np.isfinite(speed.tau) & (speed.n_items > 1), speed.n_items - 1, np.nan)
    scatter = np.nansum(speed.residuals**2, axis=1) / freedom
    return scatter >= np.nanquantile(scatter, 0.9)


def agreement(
    data: fastrt.Data, bank: fastrt.ItemBank, method: str, halves: list[np.ndarray]
) -> tuple[float, float]:
    """How often speeds from two halves of the items agree: for all, and for the erratic tenth."""
    cells, erratic, scores = data.cells("times"), erratic_tenth(data, bank), []
    for half in halves:
        parts = (np.where(own[cells.items], cells.values, np.nan) for own in (half, ~half))
        one, other = (
            fastrt.estimate_speed(replace(data, times=cells.holding(part)), bank, method)
            for part in parts
        )
        scores.append(np.abs(one.tau - other.tau) / np.hypot(one.se, other.se))
    z = np.array(scores)
    return tuple(np.mean(own[np.isfinite(own)] < 1.96) for own in (z, z[:, erratic]))


def split_half_rows(name: str, data: fastrt.Data) -> Iterator[list[str]]:
    bank, rng = fastrt.fit_lognormal(data).bank, np.random.default_rng(0)
    odd = np.arange(len(bank)) % 2 == 0
    splits = {"odd, even": [odd], "random": [rng.permutation(odd) for _ in range(_SPLITS)]}
    runs = [(bank.replace(steadiness=None), "bisquare"), *((bank, method) for method in METHODS)]
    for split, halves in splits.items():
        found = (agreement(data, own, method, halves) for own, method in runs)
        shares = (f"{100 * whole:.1f} ({100 * erratic:.0f})" for whole, erratic in found)
        yield [name, f"{bank.steadiness:.3g}", split, *shares]


def censored_errors(items: int, method: str, persons: int = 100_000) -> list[float]:
    """The slowest tenth's mean error with the limit ignored and censored, and everyone's coverage.

    One limit on all items stops 15% of the times. The item parameters are the true ones.
    """
    made = simulate.exam(persons, items, items)
    limit, slow = np.quantile(made.times, 0.85), made.tau < np.quantile(made.tau, 0.1)
    times = np.minimum(made.times, limit)
    ignored, censored = (
        fastrt.estimate_speed(fastrt.Data.from_arrays(times, time_limit=own), made.bank, method)
        for own in ("none", limit)
    )
    z = (censored.tau - made.tau) / censored.se
    errors = [np.nanmean((speed.tau - made.tau)[slow]) for speed in (ignored, censored)]
    return [*errors, np.mean(np.abs(z[np.isfinite(z)]) < 1.96), np.mean(np.isnan(z))]


def real_files(folder: Path) -> dict[str, fastrt.Data]:
    scored = [f"idur.{item}" for item in range(1, 171)]
    return {
        "credential": fastrt.read(folder / "credential.csv", times=scored),
        "chess": fastrt.read(folder / "chess.csv", times="RT*"),
        "pisa": fastrt.read(folder / "pisa_wide.csv", times="RT_*"),
        "mars": fastrt.read(folder / "mars.csv", item="item", times="rt", position="trial"),
    }


def main(folder: Path) -> None:
    files = real_files(folder) | {
        "simulated": fastrt.Data.from_arrays(simulate.exam(5000, 30, 1, steadiness=8).times),
        "plain model": fastrt.Data.from_arrays(simulate.exam(5000, 30, 1).times),
    }
    header = ["Times", "ν", "Halves", "`bisquare` without ν", *(f"`{name}`" for name in METHODS)]
    rows = [row for name, data in files.items() for row in split_half_rows(name, data)]
    rewrite("studies.md", "steadiness", markdown_table(header, rows))
    header = ["Items", "Method", "Limit ignored", "Censored", "Coverage", "No speed"]
    shown = "{:z.3f} {:z.3f} {:.1%} {:.2%}"
    rows = [
        [str(items), f"`{method}`", *shown.format(*censored_errors(items, method)).split()]
        for items in (10, 40)
        for method in METHODS
    ]
    rewrite("studies.md", "censored", markdown_table(header, rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
