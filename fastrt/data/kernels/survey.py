"""The first pass over times."""

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.tiles import load_tile, longest_times, new_tile
from fastrt.data.statuses import ONE_TIME
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, helper
from fastrt.runtime.numerics import scratch, share
from fastrt.runtime.simd import (
    LANES,
    count_lanes,
    lane_sum,
    load,
    load_strided,
    splat,
    sqrt,
    store,
    where,
)

_BATCH = 128


@helper
def _add_products(columns: Floats, size: int, persons: int, sums: Floats) -> None:
    """Add at least the upper triangle of the cross-products. Six sums fit AVX2's registers."""
    for row in range(0, size, 2):
        for column in range(row, size, 3):
            upper0 = upper1 = upper2 = lower0 = lower1 = lower2 = splat(0.0)
            for at in range(0, persons, LANES):
                upper, lower = load(columns, row, at), load(columns, row + 1, at)
                other = load(columns, column, at)
                upper0, lower0 = upper0 + upper * other, lower0 + lower * other
                other = load(columns, column + 1, at)
                upper1, lower1 = upper1 + upper * other, lower1 + lower * other
                other = load(columns, column + 2, at)
                upper2, lower2 = upper2 + upper * other, lower2 + lower * other
            sums[row, column] += lane_sum(upper0)
            sums[row, column + 1] += lane_sum(upper1)
            sums[row, column + 2] += lane_sum(upper2)
            sums[row + 1, column] += lane_sum(lower0)
            sums[row + 1, column + 1] += lane_sum(lower1)
            sums[row + 1, column + 2] += lane_sum(lower2)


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
    columns, sums = scratch(size + 2, _BATCH + LANES), scratch(size + 1, size + 2)
    start, stop = share(part, parts, cells.rows)
    filled = 0
    for first in range(start, stop, LANES):
        width, status, count, _, speed = load_tile(cells, first, ones, ones, tile)
        store(status, tally, 0, first)
        store(count, tally, 1, first)
        store(where(status <= ONE_TIME, speed, np.nan), paces, 0, first)
        store(longest_times(cells, tile), paces, 1, first)
        complete = (status <= ONE_TIME) & (count == width)
        if size and count_lanes(complete):
            root = sqrt(load_strided(mass, first, 1, cells.rows - 1 - first))
            root = where(complete, root, 0.0)
            for k in range(width):
                store(root * load(tile.gaps, k), columns, k, filled)
            store(root, columns, width, filled)
            filled += LANES
        if filled == _BATCH or first + LANES >= stop:
            _add_products(columns, size, filled, sums)
            filled = 0
    for row in range(size):
        for column in range(row, size):
            products[part, row, column] = products[part, column, row] = sums[row, column]
