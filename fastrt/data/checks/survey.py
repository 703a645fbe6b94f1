"""The first pass over a block's times, which serves the examination and the time model alike."""

from typing import NamedTuple

import numpy as np

from fastrt.data import values
from fastrt.data.core import Data
from fastrt.data.kernels.survey import survey_rows
from fastrt.data.statuses import INVALID
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.compile import parts_for
from fastrt.runtime.simd import LANES

_WIDEST_PRODUCTS = 512


class Survey(NamedTuple):
    """By row, but for `products`. Speeds are NaN where the status allows none."""

    status: Ints
    lengths: Ints
    speeds: Floats
    longest: Floats
    products: Floats | None = None  # see `survey_rows`


def survey(block: Data, with_products: bool = True) -> Survey:
    if block.survey is not None:
        return block.survey  # type: ignore[no-any-return]
    cells = block.cells("times")
    layout = cells.layout()
    rows, width = layout.rows, layout.longest
    compress = with_products and not cells.sparse and width <= _WIDEST_PRODUCTS and rows > 8 * width
    parts, size = parts_for(cells.values.size, 1 << 16, 16), width + 1 if compress else 0
    tally, paces = np.empty((2, rows + LANES), np.int32), np.empty((2, rows + LANES))
    ones, products = frozen(np.ones(len(cells.names))), np.empty((parts, size, size))
    survey_rows(parts, layout, frozen(block.mass()), ones, (tally, paces), products)
    status, lengths = tally[:, :rows]
    if status.max(initial=0) == INVALID:
        values.refuse_times(cells, block.places(cells))
    speeds, longest = paces[:, :rows]
    return Survey(status, lengths, speeds, longest, products.sum(axis=0) if compress else None)
