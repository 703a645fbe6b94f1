"""A table of response patterns whose frequencies were passed as sampling weights."""

from dataclasses import replace

import numpy as np

from fastrt.data.core import Data

_FEWEST_ROWS, _MOST_ITEMS = 16, 16


def as_frequencies(block: Data) -> Data | None:
    """The block with its weights as counts, if no sample of persons could look like it.

    It has whole weights, and half or more of all possible patterns, none of them twice.
    """
    cells, weights = block.cells("responses"), block.weights
    if weights is None or block.counts is not None or len(cells.names) > _MOST_ITEMS:
        return None
    if cells.sparse or len(block) < _FEWEST_ROWS or (weights % 1).any():
        return None
    possible = np.prod(np.maximum(cells.values.max(axis=0), 1) + 1.0)
    if not possible / 2 <= len(block) <= possible:
        return None
    distinct = len(np.unique(cells.values, axis=0)) == len(block)
    return replace(block, weights=None, counts=weights) if distinct else None
