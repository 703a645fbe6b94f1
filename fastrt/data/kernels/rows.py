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
    if is_sparse(cells):
        return cells.starts[row], cells.starts[row + 1] - cells.starts[row]
    return row * cells.row_step, cells.longest


@inlined
def cell_item(cells: Layout, start: int, k: int) -> int:
    """The item number of the k-th cell of the row that begins at `start`."""
    return int(np.int64(cells.items[np.uint64(start + k if is_sparse(cells) else k)]))
