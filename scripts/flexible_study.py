"""The slides' study with a flexible trait, and the level and power of the test of normality.

Run from the project's folder: python -m scripts.flexible_study
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from fastrt import fit_irt, simulate
from fastrt.choices import FITTED_TRAITS, TRAITS
from scripts.pages import markdown_table, rewrite
from scripts.slides_study import true_bank

ITEMS, SIZES, REPLICATIONS = 15, (250, 5000), 100
TESTED_SIZES, TESTED_REPLICATIONS = (500, 5000), {"normal": 1000, "t5": 200, "beta": 200}
BANK = true_bank(ITEMS)


def samples(persons: int, trait: str, replications: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng([persons, ITEMS, TRAITS.index(trait)])
    for _ in range(replications):
        yield simulate.responses(simulate.abilities(persons, trait, rng), BANK, rng)


def recovery(trait: str, persons: int) -> list[str]:
    """Each measure for the normal fit, and then for the flexible one."""
    found = []
    for responses in samples(persons, trait, REPLICATIONS):
        fits = [fit_irt(responses, trait=own) for own in FITTED_TRAITS]
        if all(fit.converged for fit in fits):
            found.append([[fit.bank.slope - BANK.slope, fit.slope_se] for fit in fits])
    errors, se = np.transpose(found, (2, 1, 0, 3))
    measures = (
        (np.abs(errors.mean(axis=1)).mean(axis=1), ".3f"),
        (np.sqrt(np.mean(errors**2, axis=(1, 2))), ".3f"),
        (np.mean(np.abs(errors) < 1.96 * se, axis=(1, 2)), ".0%"),
    )
    pairs = [" → ".join(format(value, style) for value in own) for own, style in measures]
    return [trait, f"{persons:,}", *pairs, str(REPLICATIONS - len(found))]


def rejections(trait: str, persons: int) -> list[str]:
    fits = list(map(fit_irt, samples(persons, trait, TESTED_REPLICATIONS[trait])))
    p = np.array([fit.normality_p for fit in fits])
    shares = p < 0.05, p < 0.01, ["--trait flexible" in fit.message for fit in fits]
    return [trait, f"{persons:,}", *(f"{np.mean(own):.1%}" for own in shares)]


def main() -> None:
    header = ["Trait", "Persons", "Absolute bias", "RMSE", "Coverage", "Failed"]
    rows = [recovery(*cell) for cell in product(TRAITS, SIZES)]
    rewrite("studies.md", "recovery", markdown_table(header, rows))
    header = ["Trait", "Persons", "p < 0.05", "p < 0.01", "The summary speaks"]
    rows = [rejections(*cell) for cell in product(TRAITS, TESTED_SIZES)]
    rewrite("studies.md", "normality", markdown_table(header, rows))


if __name__ == "__main__":
    main()
