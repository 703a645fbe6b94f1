"""A block as the kernels of sums take it."""

from dataclasses import replace

import numpy as np

from fastrt.data.cells import Cells, Layout
from fastrt.data.core import Data
from fastrt.item_checks.kernels.sums import add_scores
from fastrt.runtime.arrays import Floats, frozen


def by_rows(cells: Cells) -> Layout:
    return replace(cells, values=np.ascontiguousarray(cells.values)).layout()


def masses(block: Data) -> Floats:
    return frozen(np.column_stack([block.mass(power) for power in range(3)]).astype(float))


def score_sums(block: Data) -> tuple[Floats, float]:
    """`classical.Scores` by the block's items, and the weight of those who answered anything."""
    cells = block.cells("responses")
    sums = np.zeros((len(cells.names), 5))
    return sums.T, add_scores(by_rows(cells), masses(block), sums)
