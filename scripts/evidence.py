"""The figures on accuracy in docs/studies.md.

Run from the project's folder: python -m scripts.evidence FOLDER_OF_REAL_DATA
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

import fastrt
from fastrt import simulate
from scripts.pages import markdown_table, rewrite
from scripts.real_data import halves, timed_files

SHAPES = (
    "none",
    "start",
    "end",
    "both ends",
    "ramp at the end",
    "scattered",
    "steady drift",
    "drift around the truth",
)


def shifts(
    shape: str, items: int, length: int, size: float, rng: np.random.Generator
) -> np.ndarray:
    place, first = np.arange(items), length // 2
    if shape == "scattered":
        return rng.permuted(np.tile(size * (place < length), (1000, 1)), axis=1)
    return size * np.asarray(
        {
            "none": 0 * place,
            "start": place < length,
            "end": -1 * (place >= items - length),
            "both ends": 1 * (place < first) - (place >= items - length + first),
            "ramp at the end": -np.maximum(place - items + length + 1, 0) / length,
            "steady drift": np.linspace(0, -1, items),
            "drift around the truth": np.linspace(0.5, -0.5, items),
        }[shape]
    )


def compare_ordered(shape: str, items: int) -> tuple[float, float]:
    """Ordered's mean squared error over bisquare's, and its coverage, on the paper's grid."""
    rng, errors, covered = np.random.default_rng(9), np.zeros(2), []
    for size, share in product((0.5, 1, 1.5, 2), (0.2, 0.3, 0.4)):
        bank, tau = simulate.item_bank(items, rng), rng.normal(0, 0.5, 1000)
        times = simulate.times(
            tau, bank, rng, shifts(shape, items, round(share * items), size, rng)
        )
        ordered, plain = (fastrt.estimate_speed(times, bank, m) for m in ("ordered", "bisquare"))
        errors += [np.mean((found.tau - tau) ** 2) for found in (ordered, plain)]
        covered.append(np.abs(ordered.tau - tau) < 1.96 * ordered.se)
    return errors[0] / errors[1], float(np.mean(covered))


def robust_rows() -> Iterator[list[str]]:
    for case in ("clean", "a fifth rush 12 items", "5% of times wild"):
        exam = simulate.exam(20000, 40, 8, speeded=0.2 if "rush" in case else 0)
        rng, truth, times = np.random.default_rng(1), exam.bank, exam.times
        if "wild" in case:
            times = times * np.exp((rng.random(times.shape) < 0.05) * rng.normal(0, 2, times.shape))
        row = [case]
        for bank in (fastrt.fit_lognormal(times, method).bank for method in ("ml", "robust")):
            row += [
                f"{np.abs(bank.beta - truth.beta)[-12:].mean():.3f}",
                f"{np.abs(bank.alpha / truth.alpha - 1)[-12:].mean():.1%}",
            ]
        yield row


def rmml_rows() -> Iterator[list[object]]:
    for items, careless in product((10, 20, 40), (0, 0.1)):
        exam, row = simulate.exam(100000, items, 4, careless=careless), [items, f"{careless:.0%}"]
        for bank in (fastrt.fit_2pl(exam.responses, method).bank for method in ("ml", "rmml")):
            row += [
                f"{np.mean(bank.slope - exam.bank.slope):z.3f}",
                f"{np.abs(bank.intercept - exam.bank.intercept).mean():.3f}",
            ]
        yield row


def split_half_row(data: fastrt.Data) -> Iterator[str]:
    """Do two random halves of a held-out person's times agree within their standard errors?"""
    for method in ("ml", "robust"):
        found = []
        for sample, rest in halves(data):
            bank, times = (
                fastrt.fit_lognormal(data.take(sample), method).bank,
                np.asarray(data.take(rest).times),
            )
            first = np.random.default_rng(0).random(times.shape) < 0.5
            one, other = (
                fastrt.estimate_speed(np.where(own, times, np.nan), bank) for own in (first, ~first)
            )
            z = (one.tau - other.tau) / np.hypot(one.se, other.se)
            known = np.isfinite(z)
            found.append(
                [
                    np.mean(np.abs(z[known]) < 1.96),
                    np.corrcoef(one.tau[known], other.tau[known])[0, 1],
                ]
            )
        yield from "{:.1%} {:.2f}".format(*np.mean(found, axis=0)).split()


def main(folder: Path) -> None:
    files = timed_files(folder)
    rows = [
        [shape, *("{:.2f} ({:.0%})".format(*compare_ordered(shape, n)) for n in (30, 100))]
        for shape in SHAPES
    ]
    rewrite("studies.md", "ordered", markdown_table(["Shift", "30 items", "100 items"], rows))
    header = ["Data", "ML: β", "ML: α", "Robust: β", "Robust: α"]
    rewrite("studies.md", "robust", markdown_table(header, robust_rows()))
    header = ["File", "ML: agree", "ML: correlation", "Robust: agree", "Robust: correlation"]
    rewrite(
        "studies.md",
        "halves",
        markdown_table(header, ([n, *split_half_row(d)] for n, d in files.items())),
    )
    header = ["Items", "Careless", "ML: slope", "ML: intercept", "RMML: slope", "RMML: intercept"]
    rewrite("studies.md", "rmml", markdown_table(header, rmml_rows()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
