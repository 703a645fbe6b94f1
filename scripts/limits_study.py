"""What a time limit does to calibration and to speed, and what censoring restores.

Writes its table in docs/studies.md.
"""

from typing import Any

import numpy as np

import fastrt
from fastrt import Data, simulate
from scripts.pages import markdown_table, rewrite

PERSONS, ITEMS, SAMPLES = 5000, 20, 10
CASES = {"1%": 0.01, "15%": 0.15, "40%": 0.4, "70%": 0.7, "15% of one item": 0.15}
FITS = {"Limit ignored": ("ml", "none"), "`ml`": ("ml", "auto"), "`robust`": ("robust", "auto")}


def one_sample(case: str, seed: int) -> dict[str, list[float]]:
    """By fit: α and the speed SD against the truth, coverage, and the slowest tenth's bias."""
    exam, found = simulate.exam(PERSONS, ITEMS, seed), {}
    items: Any = slice(1) if "one" in case else slice(None)
    times, truth = exam.times.copy(), exam.bank
    times[:, items] = np.minimum(times[:, items], np.quantile(times[:, items], 1 - CASES[case]))
    slowest = exam.tau < np.quantile(exam.tau, 0.1)
    for name, (method, time_limit) in FITS.items():
        fit = fastrt.fit_lognormal(Data.from_arrays(times, time_limit=time_limit), method)
        bank = fit.bank
        z = [(bank.alpha - truth.alpha) / fit.alpha_se, (bank.beta - truth.beta) / fit.beta_se]
        errors = (fastrt.estimate_speed(times, bank).tau - exam.tau)[slowest]
        found[name] = [
            np.nanmean((bank.alpha / truth.alpha)[items]) - 1,
            fit.speed_sd / exam.tau.std() - 1,
            np.mean(np.abs(z)[:, items] < 1.96),
            np.nanmean(errors),
            np.isnan(errors).mean(),
        ]
    return found


def main() -> None:
    rows = []
    for case in CASES:
        samples = [one_sample(case, seed) for seed in range(SAMPLES)]
        for name in FITS:
            alpha, sd, covered, bias, lost = np.mean([own[name] for own in samples], axis=0)
            figures = f"{alpha:+z.1%}", f"{sd:+z.1%}", f"{covered:.0%}", f"{bias:+z.3f}"
            rows.append([case, name, *figures, f"{lost:.1%}"])
    header = ["At the limit", "Fit", "α", "Speed SD", "Coverage", "Bias, slowest tenth", "No speed"]
    rewrite("studies.md", "limits", markdown_table(header, rows))


if __name__ == "__main__":
    main()
