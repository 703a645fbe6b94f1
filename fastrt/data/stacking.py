"""Blocks of cells, one below the other. A missing cell keeps its place in its person's sequence."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from fastrt.data.cells import Cells


def _flat(cells: Cells) -> Cells:
    if cells.sparse:
        return cells
    starts = np.arange(cells.rows + 1) * cells.longest
    return Cells(cells.values.ravel(), cells.names, np.tile(cells.items, cells.rows), starts)


def end_to_end(sparse: Sequence[Cells]) -> Cells:
    """Sparse blocks that have the same names. This does no work for each name."""
    lengths = np.concatenate([[0], *(np.diff(cells.starts) for cells in sparse)])
    values = np.concatenate([cells.values for cells in sparse])
    items = np.concatenate([cells.items for cells in sparse])
    return Cells(values, sparse[0].names, items, np.cumsum(lengths))


def stacked(blocks: Sequence[Cells]) -> Cells:
    """Unlike `Cells.stack`, this keeps the missing cells of blocks whose items differ."""
    first = blocks[0]
    if len(blocks) == 1 or all(
        not own.sparse and own.names == first.names and np.array_equal(own.items, first.items)
        for own in blocks
    ):
        return Cells.stack(blocks)
    names = list(dict.fromkeys(chain(*(own.names for own in blocks))))
    return end_to_end([_flat(own.renumbered(names)) for own in blocks])
