"""A table of response patterns whose frequencies were passed as sampling weights."""

from dataclasses import replace

import numpy as np

from fastrt.data.checks.stops import wanted
from fastrt.data.core import Data

_FEWEST_ROWS, _MOST_ITEMS = 16, 16


def as_frequencies(block: Data) -> Data:
    """The block with its weights as counts, if no sample of persons could look like it.

    It has whole weights, and half or more of all possible patterns, none of them twice.
    """
    cells, weights = block.responses, block.weights
    if cells is None or weights is None or block.counts is not None:
        return block
    if not wanted("weights", block.as_is) or len(cells.names) > _MOST_ITEMS:
        return block
    if cells.sparse or len(block) < _FEWEST_ROWS or (weights % 1).any():
        return block
    codes = [len(np.unique(column[column >= 0])) for column in cells.values.T]
    possible = np.prod(np.maximum(codes, 2.0))
    if not possible / 2 <= len(block) <= possible:
        return block
    if len(np.unique(cells.values, axis=0)) < len(block):
        return block
    return replace(block, weights=None, counts=weights, counts_were_weights=True)
