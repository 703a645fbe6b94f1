"""The time statistics of a block, before any comparison with a null distribution."""

import math

import numpy as np

from fastrt.data.core import Data
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats, frozen
from fastrt.runtime.compile import parts_for
from fastrt.runtime.simd import LANES
from fastrt.security.kernels.screen import ROWS, time_statistics


def log_mean_excess(alpha: Floats, speed_sd: float | None) -> Floats:
    """The log of an item's mean time under the model, less β."""
    with np.errstate(divide="ignore"):
        return 0.5 * (alpha**-2.0 + (speed_sd or 0.0) ** 2)


def block_statistics(data: Data, bank: ItemBank, marked: Bools) -> dict[str, Floats]:
    """`marked` picks, among the bank's items, the set to contrast with the rest."""
    cells = data.cells("times")
    alpha, beta = bank.parameters(cells, "times")
    # Rapid means under a tenth of the item's mean.
    rapid_gap = math.log(10) - log_mean_excess(alpha, bank.speed_sd)
    own = marked[bank.match(cells, "times")].astype(float)
    out = np.empty((len(ROWS), cells.rows + LANES))
    parts = parts_for(cells.values.size, 1 << 16)
    time_statistics(parts, cells.layout(), alpha, beta, frozen(own), frozen(rapid_gap), out)
    return dict(zip(ROWS, out[:, : cells.rows], strict=True))
