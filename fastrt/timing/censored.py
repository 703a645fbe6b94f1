"""What a time at its limit stands for: expectations over the residuals r beyond the limit's, c."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.data.seconds import NONE
from fastrt.estimation.weights import weight
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats, frozen
from fastrt.runtime.compile import parts_for
from fastrt.runtime.numerics import UNWEIGHTED
from fastrt.timing.kernels import censored as kernels
from fastrt.timing.kernels.censored import HIGHEST, LOWEST, STEPS
from fastrt.timing.limits import censored_cells, limits_for

if TYPE_CHECKING:
    from fastrt.timing.speed import Speed

_FINER = 16  # than a table's steps, for the integrals
_LEAST_SHARE = 1e-12  # of the information; less is lost in rounding


def mean_capped_square(cap: float) -> float:
    """E min(r², cap) for a standard normal r."""
    if cap == math.inf:
        return 1.0
    tails = math.erfc(math.sqrt(cap / 2))
    return 1 + (cap - 1) * tails - math.sqrt(2 * cap / math.pi) * math.exp(-cap / 2)


@lru_cache(maxsize=16)
def _table(rule: int, tuning: float, cap: float) -> Floats:
    """See `kernels.censored`. The first and last lines also serve beyond the table."""
    bounds = np.arange(LOWEST * STEPS, HIGHEST * STEPS + 1) / STEPS
    fine = STEPS * _FINER
    residuals = (np.arange(LOWEST * fine, (HIGHEST + 2) * fine) + 0.5) / fine
    density = np.exp(-0.5 * residuals**2)

    def tail(heights: Floats) -> Floats:
        return heights[::-1].cumsum()[::-1][::_FINER][: len(bounds)]

    def expected(amounts: Floats) -> Floats:
        return tail(amounts * density) / tail(density)

    weights, mean = weight(residuals, rule, tuning), expected(residuals)
    share = np.maximum(mean * (mean - bounds), _LEAST_SHARE)  # 1 − Var(r | r > c)
    columns = {
        kernels.PULL: expected(weights * residuals),
        kernels.MASS: expected(weights) * share,
        kernels.SCATTER: expected(np.minimum(residuals**2, cap)) / mean_capped_square(cap) - 1,
        kernels.WEIGHT: expected(weights),
    }
    table = np.empty((len(bounds) - 1, 2 * len(columns)))
    for column, heights in columns.items():
        slopes = np.diff(heights) * STEPS
        slopes[0] = 0.0
        if column in (kernels.MASS, kernels.WEIGHT):
            slopes[-1] = 0.0
        table[:, column], table[:, column + 1] = heights[:-1] - slopes * bounds[:-1], slopes
    return frozen(table)


def _plain_table() -> Floats:
    return _table(UNWEIGHTED, 1.0, math.inf)


def _as_stored(cells: Cells, limits: Floats) -> Floats:
    """Rounded as the times are."""
    return limits.astype(cells.values.dtype, copy=False).astype(float, copy=False)


def censoring(
    cells: Cells, limits: Floats, beta: Floats, rule: int, tuning: float, cap: float
) -> tuple[Floats, Floats, Floats]:
    """What the kernels of speed need to know of limits."""
    gaps = beta - np.log(_as_stored(cells, limits))
    return frozen(gaps), _plain_table(), _table(rule, tuning, cap)


def expected_times(data: Data, bank: ItemBank, speed: "Speed") -> Data:
    """These data with exp E[log t | t ≥ limit, τ] for each censored time, and so with no limits.

    Where the method gave no speed, ML's serves. A person without either keeps their times.
    """
    cells, limits = data.cells("times"), limits_for(data, bank)
    if limits is None or not censored_cells(cells, limits).any():
        return data
    (alpha, beta), limits = bank.parameters(cells, "times"), frozen(_as_stored(cells, limits))
    tau = frozen(np.where(np.isnan(speed.tau), speed.tau_ml, speed.tau))
    items, times = (limits, frozen(beta - np.log(limits)), alpha, beta), np.empty(cells.values.size)
    parts = parts_for(times.size, 1 << 16)
    kernels.fill_expected(parts, cells.layout(), items, _plain_table(), tau, times)
    return replace(data, times=cells.holding(times), time_limit=NONE)
