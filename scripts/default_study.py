"""The default estimator against iRBMp and ML on the same samples, and its check on anchors.

Run from the project's folder: python -m scripts.default_study
"""

from itertools import product

import numpy as np

from fastrt import InputError, ItemBank, fit_2pl, simulate
from fastrt.runtime.arrays import Floats
from scripts.pages import markdown_table, rewrite
from scripts.slides_study import true_bank

SAMPLES = 200


def slopes(responses: Floats, method: str) -> Floats:
    """NaN if the fit is refused or does not converge."""
    try:
        fit = fit_2pl(responses, method)
    except InputError:
        return np.full(responses.shape[1], np.nan)
    return fit.bank.slope if fit.converged else np.full(responses.shape[1], np.nan)


def accuracy(items: int, persons: int) -> list[object]:
    bank, rng = true_bank(items), np.random.default_rng([persons, items])
    samples = [simulate.responses(rng.normal(size=persons), bank, rng) for _ in range(SAMPLES)]
    default, reduced = (np.array([slopes(s, m) for s in samples]) for m in ("auto", "irbmp"))
    solved = ~np.isnan(reduced).any(axis=1)
    compared = (reduced[solved], default[solved], default)
    errors = [f"{np.sqrt(np.mean((found - bank.slope) ** 2)):.3f}" for found in compared]
    return [items, f"{persons:,}", f"{1 - solved.mean():.1%}", *errors, f"{default.max():.1f}"]


def anchoring(drifted: int, persons: int) -> list[object]:
    """Of 15 anchors the first are 1.5 logits easier. There are 10 new items."""
    rng, freed, errors = np.random.default_rng([persons, drifted]), [], []
    for _ in range(SAMPLES):
        bank = simulate.item_bank(25, rng)
        anchors = ItemBank(slope=bank.slope[:15], intercept=bank.intercept[:15])
        now = bank.replace(intercept=bank.intercept + 1.5 * (np.arange(25) < drifted))
        responses = simulate.responses(rng.normal(0.5, 1.2, persons), now, rng)
        try:
            fit = fit_2pl(responses, anchors=anchors)
        except InputError:
            continue
        freed.append(np.isin(anchors.names, fit.freed))
        errors.append(np.nanmean((fit.bank.difficulty - bank.difficulty)[15:]))
    shares = np.mean(freed, axis=0)
    found = f"{shares[:drifted].mean():.1%}" if drifted else ""
    stopped = 1 - len(errors) / SAMPLES
    outcome = [found, f"{shares[drifted:].mean():.2%}", f"{stopped:.1%}", f"{np.mean(errors):z.2f}"]
    return [drifted, f"{persons:,}", *outcome]


def main() -> None:
    rows = [accuracy(*cell) for cell in product((10, 40), (25, 50, 100, 250, 1000))]
    header = ["Items", "Persons", "iRBMp fails", "iRBMp", "Default", "Default, all", "Steepest"]
    rewrite("paper.md", "default", markdown_table(header, rows))
    rows = [anchoring(*cell) for cell in product((0, 5), (100, 250, 500, 2000))]
    header = ["Drifted", "Persons", "Drifted freed", "Sound freed", "Stopped", "Mean error"]
    rewrite("studies.md", "anchors", markdown_table(header, rows))


if __name__ == "__main__":
    main()
