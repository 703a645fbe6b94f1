"""The simulation of Jamil and Kosmidis's slides, with the jackknife and bootstrap on a subset.

flexible_study.py and families_study.py extend it.

Run from the project's folder: python -m scripts.slides_study
"""

import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fastrt import InputError, ItemBank, fit_2pl, plot, simulate
from fastrt.choices import TRAITS
from scripts.pages import DOCS, markdown_table, rewrite

SIZES, LENGTHS = (10, 25, 50, 100, 250, 500, 1000), (5, 10, 15)
METHODS = {"ml": "ML", "erbm": "eRBM", "irbm": "iRBM", "irbmp": "iRBMp"}
RESAMPLED = {**METHODS, "jackknife": "Jackknife", "bootstrap": "Bootstrap"}
MEASURES = {
    "bias": "Bias of slopes",
    "rmse": "RMSE of slopes",
    "coverage": "Coverage of 95% intervals",
    "failed": "Share of fits failed",
}
# Summaries of fewer valid fits than this are not drawn.
FEWEST = 50


def true_bank(items: int) -> ItemBank:
    """Slopes evenly from 1 to 2; intercepts evenly from −1 to 1, in an order unrelated to them."""
    order = np.argsort(np.arange(items) * 0.618 % 1)
    return ItemBank(slope=np.linspace(1, 2, items), intercept=np.linspace(-1, 1, items)[order])


def condition(design: tuple[int, int, str, list[str], int]) -> list[dict[str, Any]]:
    """A fit fails if it is refused, does not converge, or sets an item aside."""
    persons, items, trait, methods, replications = design
    bank, rng = true_bank(items), np.random.default_rng([persons, items, TRAITS.index(trait)])
    found = np.full((len(methods), replications, 3, items), np.nan)
    for replication in range(replications):
        responses = simulate.responses(simulate.abilities(persons, trait, rng), bank, rng)
        for own, method in zip(found, methods, strict=True):
            try:
                fit = fit_2pl(responses, method, seed=replication)
            except InputError:
                continue
            if fit.converged and not fit.set_aside:
                own[replication] = (
                    fit.bank.slope - bank.slope,
                    fit.slope_se,
                    fit.bank.intercept - bank.intercept,
                )
    rows = []
    for own, method in zip(found, methods, strict=True):
        errors, se, intercepts = own[~np.isnan(own[:, 0, 0])].transpose(1, 0, 2)
        row = {
            "trait": trait,
            "items": items,
            "persons": persons,
            "method": method,
            "valid": len(errors),
        }
        rows.append(row | {"failed": 1 - len(errors) / replications})
        if len(errors):
            rows[-1] |= {
                "bias": errors.mean(),
                "rmse": np.sqrt(np.mean(errors**2)),
                "coverage": np.mean(np.abs(errors) < 1.96 * se),
                "intercept_abs_bias": np.abs(intercepts.mean(axis=0)).mean(),
            }
    return rows


def run(designs: list[tuple[int, int, str, list[str], int]]) -> pd.DataFrame:
    with ProcessPoolExecutor() as pool:
        return pd.DataFrame([row for rows in pool.map(condition, designs) for row in rows])


def draw(results: pd.DataFrame, by: str, titles: dict[Any, str], name: str) -> None:
    figure = Figure((10, 9), layout="constrained")
    axes = figure.subplots(len(MEASURES), len(titles), sharex=True, sharey="row")
    for (row, measure), (column, value) in product(enumerate(MEASURES), enumerate(titles)):
        ax = axes[row, column]
        for series, (method, label) in enumerate(METHODS.items()):
            own = results[(results[by] == value) & (results.method == method)]
            own = own if measure == "failed" else own[own.valid >= FEWEST]
            ax.plot(
                own.persons,
                own[measure],
                label=label,
                marker="os^D"[series],
                markersize=4,
                **plot.style(series),
            )
        ax.axhline(0.95 if measure == "coverage" else 0, color="grey", linewidth=0.6)
        ax.set(
            xscale="log",
            xlabel="Persons",
            ylabel=MEASURES[measure],
            title="" if row else titles[value],
        )
        ax.set_xticks(SIZES, map(str, SIZES))
        ax.minorticks_off()
        ax.label_outer()
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    figure.savefig(DOCS / "img" / name, dpi=80)


def main() -> None:
    fit_2pl(simulate.exam(100, 5).responses, "irbm")  # Compile before the clock starts.
    started = time.perf_counter()
    results = run([(*cell, list(METHODS), 1000) for cell in product(SIZES, LENGTHS, TRAITS)])
    print(f"Four estimators, 63 conditions: {time.perf_counter() - started:.0f} s")
    results.round(4).to_csv(DOCS / "slides-study.csv", index=False)
    draw(
        results[results.trait == "normal"],
        "items",
        {n: f"{n} items" for n in LENGTHS},
        "study-lengths.png",
    )
    traits = dict(zip(TRAITS, ("Normal", "t with 5 degrees of freedom", "Beta(2, 5)"), strict=True))
    draw(results[results["items"] == 10], "trait", traits, "study-traits.png")
    subset = run([(persons, 10, "normal", list(RESAMPLED), 400) for persons in (50, 100, 250, 500)])
    rows = [
        [
            r.persons,
            RESAMPLED[r.method],
            f"{r.bias:z.3f}",
            f"{r.rmse:.2f}",
            f"{r.coverage:.1%}",
            f"{r.failed:.1%}",
        ]
        for r in subset.itertuples()
    ]
    header = ["Persons", "Method", "Slope bias", "RMSE", "Coverage", "Failed"]
    rewrite("paper.md", "resampling", markdown_table(header, rows))


if __name__ == "__main__":
    main()
