"""Times of eight persons at once, one person in each lane, from dense or sparse cells.

A tile holds, for each person's k-th cell, the gap β − log t and the item's α (0 for a cell
that is missing or unused). Everything computed from tiles serves both layouts.
"""

from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import is_sparse, row_cells
from fastrt.data.statuses import CONSTANT_RUN, CONSTANT_TIMES, INVALID, NO_TIMES, OK, ONE_TIME
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import allocating, helper, inlined
from fastrt.runtime.numerics import log, scratch
from fastrt.runtime.simd import (
    LANES,
    Vec,
    count_lanes,
    lane,
    lane_numbers,
    lane_sum,
    load,
    load_strided,
    look_up,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
    where,
)


class Tile(NamedTuple):
    gaps: Floats
    alphas: Floats
    items: Ints  # filled only if the cells are sparse


@allocating
def new_tile(cells: Layout) -> Tile:
    longest = cells.longest
    gaps = scratch(longest + 1, LANES)  # The last row is for `longest_times`.
    return Tile(gaps, scratch(longest, LANES), np.zeros((longest, LANES), np.int32))


@inlined
def longest_times(cells: Layout, tile: Tile) -> Vec:
    """Each person's longest time, which `load_tile` leaves behind."""
    return load(tile.gaps, cells.longest)


@inlined
def item_values(cells: Layout, tile: Tile, k: int, per_item: Floats) -> Vec:
    """The entry of `per_item` for each person's k-th cell."""
    if is_sparse(cells):
        return look_up(per_item, tile.items, k)
    return splat(per_item[np.uint32(cells.items[np.uint64(k)])])


@inlined
def add_to_items(cells: Layout, tile: Tile, k: int, amounts: Vec, per_item: Floats) -> None:
    """Add each person's amount to the item of their k-th cell."""
    if is_sparse(cells):
        for person in range(LANES):
            per_item[np.uint32(tile.items[np.uint64(k), person])] += lane(amounts, person)
    else:
        per_item[np.uint32(cells.items[np.uint64(k)])] += lane_sum(amounts)


@helper
def _stage_sparse(cells: Layout, first: int, tile: Tile) -> tuple[int, Vec]:
    values, items, times, places = cells.values, cells.items, tile.gaps, tile.items
    persons = min(LANES, cells.rows - first)
    width = 0
    for person in range(persons):
        width = max(width, row_cells(cells, first + person)[1])
    for k in range(width):
        store(0.0, times, k)
    for person in range(persons):
        start, count = row_cells(cells, first + person)
        for k in range(count):
            times[k, person] = values[np.uint64(start + k)]
            places[k, person] = items[np.uint64(start + k)]
    highest = splat(0.0)
    for k in range(width):
        highest = maximum(load(times, k), highest)
    return width, highest


@inlined
def _stage_dense(cells: Layout, first: int, tile: Tile) -> tuple[int, Vec, Vec]:
    """The lowest time is 0 if any is missing or negative."""
    values, width = cells.values, cells.longest
    row_step, cell_step = cells.row_step, cells.cell_step
    start, last = first * row_step, cells.rows - 1 - first
    lowest, highest = splat(np.inf), splat(0.0)
    for k in range(width):
        if row_step == 1 and last >= LANES:
            time = load(values, start + k * cell_step)
        else:
            time = load_strided(values, start + k * cell_step, row_step, last)
        store(time, tile.gaps, k)
        lowest, highest = minimum(maximum(time, 0.0), lowest), maximum(time, highest)
    return width, lowest, highest


@inlined
def _fill_alphas(cells: Layout, tile: Tile, width: int, alpha: Floats) -> tuple[Vec, Vec]:
    """Returns each person's number of times, and the lowest that is not missing."""
    count, lowest = splat(0.0), splat(np.inf)
    for k in range(width):
        time = load(tile.gaps, k)
        lowest = minimum(time + where(time == 0.0, np.inf, 0.0), lowest)
        item_alpha = where(time > 0.0, item_values(cells, tile, k, alpha), 0.0)
        store(item_alpha, tile.alphas, k)
        count += where(item_alpha > 0.0, 1.0, 0.0)
    return count, lowest


@inlined
def _take_logs(cells: Layout, first: int, times: Floats, width: int) -> None:
    """The slowest loop, which therefore fetches a later tile's times meanwhile."""
    ahead = row_cells(cells, min(first + 2 * LANES, cells.rows - 1))[0]
    ahead_step = LANES if cells.cell_step == 1 else cells.cell_step
    for k in range(width):
        store(log(load(times, 0, k * LANES)), times, 0, k * LANES)
        prefetch(cells.values, ahead + k * ahead_step)


@inlined
def _fill_gaps(cells: Layout, tile: Tile, width: int, beta: Floats) -> tuple[Vec, Vec]:
    """From the log times. Returns Σα² and Σα²·gap."""
    information = weighted = splat(0.0)
    for k in range(width):
        item_alpha, logs = load(tile.alphas, k), load(tile.gaps, k)
        gap = where(item_alpha > 0.0, item_values(cells, tile, k, beta) - logs, 0.0)
        store(gap, tile.gaps, k)
        information += item_alpha * item_alpha
        weighted += item_alpha * item_alpha * gap
    return information, weighted


@inlined
def _fill_complete(cells: Layout, tile: Tile, alpha: Floats, beta: Floats) -> tuple[Vec, Vec, Vec]:
    """`_fill_alphas` and `_fill_gaps` in one short loop, where no time is missing."""
    count, information, weighted = 0, splat(0.0), splat(0.0)
    for k in range(cells.longest):
        item = np.uint32(cells.items[np.uint64(k)])
        item_alpha, gap = splat(alpha[item]), splat(0.0)
        if alpha[item] > 0.0:
            count, gap = count + 1, beta[item] - load(tile.gaps, 0, k * LANES)
        store(item_alpha, tile.alphas, 0, k * LANES)
        store(gap, tile.gaps, 0, k * LANES)
        information += item_alpha * item_alpha
        weighted += item_alpha * item_alpha * gap
    return splat(count), information, weighted


@inlined
def load_tile(
    cells: Layout, first: int, alpha: Floats, beta: Floats, tile: Tile
) -> tuple[int, Vec, Vec, Vec, Vec]:
    """Fill the tile from row `first` on. Items with α = 0 count as missing.

    Returns its width and each person's status, number of times, Σα² and ML speed (0 if none).
    """
    if is_sparse(cells):
        (width, highest), lowest = _stage_sparse(cells, first, tile), splat(0.0)
    else:
        width, lowest, highest = _stage_dense(cells, first, tile)
    store(highest, tile.gaps, cells.longest)
    complete, count = count_lanes(lowest > 0.0) == LANES, splat(0.0)
    if not complete:
        count, lowest = _fill_alphas(cells, tile, width, alpha)
    _take_logs(cells, first, tile.gaps, width)
    if complete:
        count, information, weighted = _fill_complete(cells, tile, alpha, beta)
    else:
        information, weighted = _fill_gaps(cells, tile, width, beta)
    status = where(count == 1.0, ONE_TIME, OK)
    status = where((lowest == highest) & (count >= CONSTANT_RUN), CONSTANT_TIMES, status)
    status = where((count == 0.0) | (lane_numbers() >= cells.rows - first), NO_TIMES, status)
    status = where((lowest < 0.0) | (highest == np.inf), INVALID, status)
    return width, status, count, information, where(count > 0.0, weighted / information, 0.0)


@helper
def write_cells(cells: Layout, first: int, amounts: Floats, out: Floats) -> None:
    """Copy a tile-shaped matrix to `out`, which is laid out like the values."""
    for person in range(min(LANES, cells.rows - first)):
        start, count = row_cells(cells, first + person)
        for k in range(count):
            out[start + k * cells.cell_step] = amounts[k, person]
