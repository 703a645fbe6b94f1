"""The slides' study for Rasch, 3PL, graded and partial-credit items.

Run from the project's folder: python -m scripts.families_study
"""

from typing import NamedTuple

import numpy as np

from fastrt import InputError, fit_irt, simulate
from fastrt.runtime.arrays import Floats
from scripts.pages import markdown_table, rewrite

METHODS = {"ml": "ML", "erbm": "eRBM", "irbm": "iRBM", "irbmp": "iRBMp", "auto": "Default"}


class Design(NamedTuple):
    model: str
    items: int
    persons: int
    samples: int
    guessing: float | None = None  # of every item; otherwise from 0.1 to 0.3


DESIGNS = [
    Design("graded", 6, 30, 200),
    Design("graded", 6, 60, 1000),
    Design("graded", 6, 250, 200),
    Design("partial", 6, 30, 200),
    Design("partial", 6, 60, 1000),
    Design("partial", 6, 250, 200),
    Design("3pl", 12, 150, 100),
    Design("3pl", 12, 500, 300),
    Design("3pl", 12, 2000, 50),
    Design("3pl", 12, 500, 100, guessing=0.05),
    Design("3pl", 12, 500, 100, guessing=0.35),
    Design("rasch", 10, 30, 250),
    Design("rasch", 10, 100, 250),
]


def fitted_slopes(responses: Floats, model: str, method: str) -> Floats:
    """Per SD of ability. NaN if the fit is refused, does not converge, or sets an item aside."""
    failed = np.full(responses.shape[1], np.nan)
    try:
        fit = fit_irt(responses, model, method)
    except InputError:
        return failed
    return fit.bank.slope * fit.ability_sd if fit.converged and not fit.set_aside else failed


def slope_errors(design: Design, methods: list[str]) -> dict[str, Floats]:
    """By method, samples by items. Each sample has items of its own."""
    rng = np.random.default_rng([design.items, design.persons])
    errors: dict[str, list[Floats]] = {method: [] for method in methods}
    for _ in range(design.samples):
        bank = simulate.item_bank(design.items, rng, model=design.model)
        if design.guessing is not None:
            bank = bank.replace(guessing=np.full(design.items, design.guessing))
        responses = simulate.responses(rng.normal(size=design.persons), bank, rng)
        for method in methods:
            errors[method].append(fitted_slopes(responses, design.model, method) - bank.slope)
    return {method: np.array(own) for method, own in errors.items()}


def outcome(errors: Floats) -> str:
    failed = np.isnan(errors).any(axis=1)
    if failed.all():
        return "all fail"
    text = f"{errors[~failed].mean():z.3f} ({np.sqrt(np.mean(errors[~failed] ** 2)):.2f})"
    return f"{text}, {failed.mean():.1%} fail" if failed.any() else text


def compared(errors: dict[str, Floats], method: str = "irbm") -> tuple[float, float]:
    """The share of ML's bias that is removed, and the RMSE over ML's, where neither fit fails."""
    both = ~np.isnan(errors["ml"] + errors[method]).any(axis=1)
    plain, reduced = errors["ml"][both], errors[method][both]
    return 1 - abs(reduced.mean() / plain.mean()), np.linalg.norm(reduced) / np.linalg.norm(plain)


def row(design: Design) -> list[object]:
    name = design.model + ("" if design.guessing is None else f", guessing {design.guessing}")
    errors = slope_errors(design, list(METHODS))
    sizes = [f"{design.persons:,}", f"{design.samples:,}"]
    # Elsewhere ML's bias is too uncertain for a share of it to mean much.
    removed = f"{compared(errors)[0]:.0%}" if design.samples >= 300 else ""
    return [name, *sizes, *map(outcome, errors.values()), removed]


def main() -> None:
    header = ["Model", "Persons", "Samples", *METHODS.values(), "iRBM removes"]
    rewrite("paper.md", "families", markdown_table(header, map(row, DESIGNS)))


if __name__ == "__main__":
    main()
