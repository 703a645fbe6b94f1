"""Responses as their codes are typed, and as the scores 0, 1, 2, … that they stand for."""

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, row_cells
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, serial
from fastrt.runtime.numerics import span

UNKNOWN = -2


@serial
def count_codes(cells: Layout, masses: Floats, counts: Floats) -> None:
    """Add to `counts`, by item and code. Column 0 is for no answer."""
    for row in range(cells.rows):
        start, count = row_cells(cells, row)
        for k in range(count):
            code = np.uint64(cells.values[np.uint64(start + k)] + 1)
            counts[np.uint64(cell_item(cells, start, k)), code] += masses[row]


@Kernel
def look_up_scores(part: int, parts: int, cells: Layout, scores: Ints, out: Ints) -> None:
    """`scores` is by item and code, like the counts."""
    for row in span(part, parts, cells.rows):
        start, count = row_cells(cells, row)
        for k in range(count):
            code = np.uint64(cells.values[np.uint64(start + k)] + 1)
            out[np.uint64(start + k)] = scores[np.uint64(cell_item(cells, start, k)), code]
