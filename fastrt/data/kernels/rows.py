"""Finding one person's cells, in either layout."""

import numpy as np

from fastrt.data.cells import Layout
from fastrt.runtime.compile import inlined


@inlined
def is_sparse(cells: Layout) -> bool:
    return len(cells.starts) > 0


@inlined
def row_cells(cells: Layout, row: int) -> tuple[int, int]:
    """Where a row's values start, and how many it has."""
    _, _, starts, _, longest, row_step, _ = cells
    if is_sparse(cells):
        return starts[row], starts[row + 1] - starts[row]
    return row * row_step, longest


@inlined
def cell_item(cells: Layout, start: int, k: int) -> int:
    """The item number of the k-th cell of the row that begins at `start`."""
    return int(np.int64(cells.items[np.uint64(start + k if is_sparse(cells) else k)]))
