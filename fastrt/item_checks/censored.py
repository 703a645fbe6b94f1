"""Residuals of times where some are censored.

Each such time stands at its expected value, and what it leaves unknown adds to the residuals'
variance. Their moments then have the means that they would have had without a limit.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fastrt.data.core import Data
from fastrt.data.seconds import NONE
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.timing.limits import limits_for

# A sitting may be faster or slower than the bank's persons, so their prior is widened.
_WIDENING, _USUAL_SD = 1.5, 0.35


def completed(chunk: Data, bank: ItemBank, offsets: Floats | None = None) -> tuple[Data, Any]:
    """The chunk without limits; and by cell the variance that is hidden in its residual at the
    person's ML speed, in log seconds. `offsets` add to β, by cell."""
    if (limits := limits_for(chunk, bank)) is None:
        return chunk, 0.0
    from fastrt.timing.tobit import complete

    alpha, beta = bank.parameters(chunk.cells("times"), "times")
    prior = bank.speed_mean, (_WIDENING * (bank.speed_sd or _USUAL_SD)) ** 2
    cells, slopes, variances = complete(chunk, limits, (alpha, beta), prior, offsets)

    def row_sums(values: Floats) -> Floats:
        return cells.by_row(cells.matrix(values).sum(axis=1))

    precision = cells.observed() * alpha[cells.items] ** 2
    leverage = precision / np.maximum(row_sums(precision), 1e-300)
    hidden = (slopes - row_sums(leverage * slopes)) ** 2 + variances * (1 - 2 * leverage)
    hidden += row_sums(leverage**2 * variances)
    return replace(chunk, times=cells, time_limit=NONE), hidden


def expected_powers(mean: Floats, hidden: Any) -> tuple[Floats, Floats]:
    """The second and fourth moments of a residual with this mean and variance."""
    square = mean * mean
    if not np.ndim(hidden):
        return square, square * square
    return square + hidden, square**2 + hidden * (6 * square + 3 * hidden)
