"""Ability θ under the 2PL.

EAP and MAP use a standard normal prior. ML solves Σ a(y − P) = 0, and WLE adds Warm's I′/2I.
Huber and bisquare weight each term by its logit, so that items far from the person count less
(Schuster and Yuan, 2011).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrt.choices import ABILITY_METHODS
from fastrt.data.core import Data
from fastrt.data.results import Result, describe_statuses, id_column, status_column, status_words
from fastrt.errors import check_choice
from fastrt.estimation.weights import check_tuning
from fastrt.io.inputs import as_data, check_bank
from fastrt.irt.old.ability import MAP, ML, WLE, posterior_means, roots
from fastrt.irt.old.quadrature import grid_table
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Floats, Ints, frozen
from fastrt.runtime.compile import parts_for
from fastrt.runtime.numerics import BISQUARE, HUBER, UNWEIGHTED

_EQUATIONS = {
    "map": (MAP, UNWEIGHTED),
    "ml": (ML, UNWEIGHTED),
    "wle": (WLE, UNWEIGHTED),
    "huber": (ML, HUBER),
    "bisquare": (ML, BISQUARE),
}
# Scores then agree to 1e-10, whichever other rows shaped the grid.
_EAP_FINENESS = 1.4


@dataclass(eq=False, repr=False, slots=True)
class Ability(Result):
    """Each person's ability, on the bank's scale."""

    theta: Floats
    se: Floats
    n_items: Ints
    codes: Ints
    method: str
    data: Data

    @property
    def status(self) -> Array:
        return status_words(self.codes)

    def columns(self) -> dict[str, Any]:
        numbers = {"theta": self.theta, "se": self.se, "n_items": self.n_items}
        return {**id_column(self.data), **numbers, "status": status_column(self.codes)}

    def summary(self) -> list[str]:
        return [describe_statuses(f"Ability ({self.method})", self.codes, self.data)]


def run_kernel(
    data: Data, bank: ItemBank, method: str, tuning: float | None = None, fit: bool = False
) -> tuple[Floats, Ints]:
    """Rows of (θ, error, and with `fit` lz* and its skewness), and of (answers, status)."""
    cells = data.cells("responses")
    layout = cells.layout()
    slope, intercept = bank.parameters(cells, "responses")
    used = ~np.isnan(bank.slope[bank.match(cells, "responses")])
    items = slope, intercept, frozen(used.astype(float))
    out, tally = np.empty((4 if fit else 2, layout.rows)), np.empty((2, layout.rows), np.int32)
    parts = parts_for(cells.values.size, 1 << 16)
    if method == "eap":
        table = grid_table(intercept, slope, layout.longest, _EAP_FINENESS)
        posterior_means(parts, layout, items, table, out, tally)
    else:
        equation, rule = _EQUATIONS[method]
        roots(parts, layout, items, (equation, rule, check_tuning(tuning, rule)), out, tally)
    return out, tally


def estimate_ability(
    data: Any, bank: ItemBank, method: str = "eap", *, tuning: float | None = None
) -> Ability:
    """Estimate each person's ability from responses coded 0 and 1.

    `method` is "eap", "map", "ml", "wle", "huber" (`tuning` 1) or "bisquare" (4). Under "ml",
    "huber" and "bisquare", all-right and all-wrong rows get a status instead of an estimate.
    """
    check_choice("method", method, ABILITY_METHODS)
    check_bank(bank)
    data = as_data(data, "responses")
    out, tally = run_kernel(data, bank, method, tuning)
    return Ability(out[0], out[1], tally[0], tally[1], method, data)
