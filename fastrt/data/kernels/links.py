"""Which items are linked through persons, by union and find."""

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, row_cells
from fastrt.runtime.arrays import Ints
from fastrt.runtime.compile import serial


@serial
def linked_items(cells: Layout, blank: float, items: int) -> Ints:
    """Each item's lowest-numbered linked item. Cells above `blank` are observed."""
    parents = np.empty(items, np.int64)
    for item in range(items):
        parents[item] = item
    groups, row = items, 0
    while groups > 1 and row < cells.rows:
        start, count = row_cells(cells, row)
        joined = -1
        for k in range(count):
            if cells.values[start + k * cells.cell_step] > blank:
                root = cell_item(cells, start, k)
                while parents[root] != root:
                    parents[root] = parents[parents[root]]
                    root = parents[root]
                if joined >= 0 and root != joined:
                    parents[max(root, joined)] = min(root, joined)
                    root = min(root, joined)
                    groups -= 1
                joined = root
        row += 1
    for item in range(items):
        parents[item] = parents[parents[item]]
    return parents
