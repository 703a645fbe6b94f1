"""The slides' study with two correlated traits, and the coverage of their correlation.

Run from the project's folder: python -m scripts.dimensions_study [TIMES AS MANY REPLICATIONS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

from fastrt import InputError, fit_irt, simulate
from scripts.pages import markdown_table, rewrite
from scripts.slides_study import true_bank

CORRELATIONS, ITEMS = (0.5, 0.9), 10
# Persons, method and replications.
CELLS = ((100, "ml", 150), (100, "irbmp", 150), (1000, "ml", 600))
METHODS = {"ml": "ML", "irbmp": "iRBMp"}
DIMENSIONS = {"first": f"1-{ITEMS}", "second": f"{ITEMS + 1}-{2 * ITEMS}"}


def condition(design: tuple[int, float, str, int]) -> list[object]:
    """A fit fails if it is refused, does not converge, or sets an item aside."""
    persons, correlation, method, replications = design
    bank, rng = true_bank(ITEMS), np.random.default_rng([persons, round(100 * correlation)])
    slopes, misses, errors = [], [], []
    for _ in range(replications):
        theta = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], persons)
        responses = np.hstack([simulate.responses(own, bank, rng) for own in theta.T])
        try:
            fit = fit_irt(responses, "2pl", method, dimensions=DIMENSIONS)
        except InputError:
            continue
        if fit.converged and not fit.set_aside:
            slopes.append(fit.bank.slope - np.tile(bank.slope, 2))
            misses.append(fit.bank.population.correlation[0, 1] - correlation)
            errors.append(fit.bank.population.correlation_se[0, 1])
    inside = np.isfinite(errors)
    covered = np.abs(misses)[inside] < 1.96 * np.array(errors)[inside]
    return [
        persons,
        correlation,
        METHODS[method],
        replications,
        f"{np.mean(slopes):z.3f}",
        f"{np.sqrt(np.mean(np.square(slopes))):.2f}",
        f"{np.mean(misses):z.3f}",
        f"{covered.mean():.1%}",
        f"{1 - inside.mean():.1%}",
        f"{1 - len(slopes) / replications:.1%}",
    ]


def main(times: int = 1) -> None:
    designs = [
        (persons, correlation, method, times * replications)
        for correlation, (persons, method, replications) in product(CORRELATIONS, CELLS)
    ]
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(condition, designs))
    header = ["Persons", "r", "Method", "Replications", "Slope bias", "RMSE", "Bias of r"]
    header += ["Coverage of r", "At the limit", "Failed"]
    rewrite("paper.md", "dimensions", markdown_table(header, rows))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
