"""Rerun the simulation of Hong, Rebouças and Cheng, and write it beside their Tables 1 to 6.

Run from the project's folder: python -m scripts.paper_study
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from fastrt import estimate_speed, simulate
from scripts.pages import DOCS, markdown_table, rewrite

SPEEDS = np.arange(-4, 5) / 2
LENGTHS = (30, 50, 100)
ESTIMATORS = [
    ("ml", 1),
    *(("huber", h) for h in (0.5, 1, 1.5)),
    *(("bisquare", b) for b in (2, 4, 6)),
]
REPORTED = {"ml": 1, "huber": 1, "bisquare": 4}
# The tables of bias and of MSE, and the direction of the shift.
BEHAVIOURS = {"clean": (1, 2, 0), "warm-up": (3, 4, 1), "speeded": (5, 6, -1)}
SHIFTS, SHARES = (0.5, 1, 1.5, 2), (0.2, 0.3, 0.4)


def simulate_cells(replications: int = 1000) -> pd.DataFrame:
    """Bias and MSE for each cell of the tables. Each 100 replications get new items."""
    rng, rows = np.random.default_rng(2021), []
    tau = np.repeat(SPEEDS, 100)
    for (behaviour, (*_, sign)), items in product(BEHAVIOURS.items(), LENGTHS):
        designs = list(product(SHIFTS, SHARES)) if sign else [(0, 0)]
        for (size, share), _ in product(designs, range(replications // 100)):
            bank, shift = simulate.item_bank(items, rng), np.zeros(items)
            shift[: round(share * items)] = sign * size
            times = simulate.times(tau, bank, rng, shift[:: sign or 1])
            for method, tuning in ESTIMATORS:
                errors = (estimate_speed(times, bank, method, tuning=tuning).tau - tau).reshape(
                    9, -1
                )
                found = zip(SPEEDS, errors.mean(1), (errors**2).mean(1), strict=True)
                rows += [(behaviour, method, tuning, items, *cell) for cell in found]
    keys = ["behaviour", "method", "tuning", "items", "tau"]
    return pd.DataFrame(rows, columns=[*keys, "bias", "mse"]).groupby(keys, as_index=False).mean()


def beside_published(cells: pd.DataFrame) -> pd.DataFrame:
    keys = ["table", "method", "items"]
    published = pd.read_csv(Path(__file__).with_name("published_tables.csv"), comment="#")
    published = published.melt(keys, var_name="tau", value_name="published").astype({"tau": float})
    own = cells[cells.tuning == cells.method.map(REPORTED)]
    tables = [
        own[own.behaviour == behaviour].assign(table=number, fastrt=own[measure])
        for behaviour, (bias, mse, _) in BEHAVIOURS.items()
        for number, measure in ((bias, "bias"), (mse, "mse"))
    ]
    joined = published.merge(pd.concat(tables)[[*keys, "tau", "fastrt"]])
    return joined.sort_values([*keys, "tau"])


def main() -> None:
    cells = simulate_cells()
    tables = beside_published(cells)
    tables.round(4).to_csv(DOCS / "paper-tables.csv", index=False)
    means = tables.groupby(["table", "items", "method"])[["fastrt", "published"]].mean()
    titles = {
        n: f"{n}: {what}, {name}"
        for name, own in BEHAVIOURS.items()
        for n, what in zip(own, ("bias", "MSE"), strict=False)
    }
    rows = [
        [
            titles[table],
            items,
            *("{:z.3f} ({:z.3f})".format(*means.loc[table, items, m]) for m in REPORTED),
        ]
        for table, items in product(range(1, 7), LENGTHS)
    ]
    gap = (means.fastrt - means.published).abs().max()
    text = markdown_table(["Table", "Items", "ML", "Huber", "Bisquare"], rows)
    rewrite("paper.md", "tables", f"{text}\n\nThe largest difference is {gap:.4f}.")
    grid = cells[cells["items"] == 30].groupby(["method", "tuning", "behaviour"]).mse.mean()
    rows = [
        [m, "" if m == "ml" else t, *(f"{grid[m, t, b]:.4f}" for b in BEHAVIOURS)]
        for m, t in ESTIMATORS
    ]
    rewrite("paper.md", "tuning", markdown_table(["Method", "Constant", *BEHAVIOURS], rows))


if __name__ == "__main__":
    main()
