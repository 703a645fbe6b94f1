"""The first pass over times."""

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.tiles import load_tile, longest_times, new_tile
from fastrt.data.statuses import ONE_TIME
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel
from fastrt.runtime.numerics import CROSS_UPPER, multiply, scratch, share
from fastrt.runtime.simd import LANES, load, load_strided, sqrt, store, where

_BATCH = 64


@Kernel
def survey_rows(
    part: int,
    parts: int,
    cells: Layout,
    mass: Floats,
    ones: Floats,
    out: tuple[Ints, Floats],
    products: Floats,
) -> None:
    """Each row's status and number of times, and its mean of 1 − log t and longest time. Unless
    `products` is empty, also the weighted cross-products of (1 − log t, 1) over complete rows."""
    tally, paces = out
    tile, size = new_tile(cells), products.shape[1]
    rows, sums = scratch(_BATCH, size), scratch(size, size)
    start, stop = share(part, parts, cells.rows)
    for first in range(start, stop, LANES):
        width, status, count, _, speed = load_tile(cells, first, ones, ones, tile)
        store(status, tally, 0, first)
        store(count, tally, 1, first)
        store(where(status <= ONE_TIME, speed, np.nan), paces, 0, first)
        store(longest_times(cells, tile), paces, 1, first)
        if size:
            root = sqrt(load_strided(mass, first, 1, cells.rows - 1 - first))
            root = where((status <= ONE_TIME) & (count == width), root, 0.0)
            filled = (first - start) % _BATCH
            for k in range(width + 1):
                store(root * load(tile[0], k) if k < width else root, tile[0], 0)
                for person in range(LANES):
                    rows[np.uint64(filled + person), np.uint64(k)] = tile[0][0, person]
            if filled + LANES == _BATCH or first + LANES >= stop:
                multiply(sums, rows, rows, (size, size), (0, filled + LANES), CROSS_UPPER, True)
    for row in range(size):
        for column in range(row, size):
            products[part, row, column] = products[part, column, row] = sums[row, column]
