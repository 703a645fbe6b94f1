"""The screening statistics of each person's times."""

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.tiles import Tile, item_values, load_tile, new_tile
from fastrt.data.statuses import OK, ONE_TIME
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import Kernel, helper
from fastrt.runtime.numerics import scratch, share
from fastrt.runtime.simd import (
    LANES,
    Vec,
    count_lanes,
    load,
    maximum,
    minimum,
    nearest_integer,
    splat,
    sqrt,
    store,
    where,
)
from fastrt.timing.kernels.contrasts import largest_change, split_precision, trend

ROWS = (
    "time_fit",
    "change",
    "change_point",
    "change_size",
    "plain_contrast",
    "overlap",  # the correlation of the contrast with the trend
    "trend",
    "contrast",  # This and the next two are with pauses cut short.
    "cut_fit",
    "cut_change",
    "opening",
    "closing",
    "rapid_share",
    "count",
)
# The paper's rule looks at this many times at each end.
END_ITEMS = 7
# A time this many SDs slower than the robust speed predicts is a pause.
PAUSE = 2.0


@helper
def _end_median(tile: Tile, first: int, stop: int, step: int, wanted: Vec, ranked: Floats) -> Vec:
    """The median of log t − β over the first `wanted` times in a direction."""
    gaps, alphas, _ = tile
    for rank in range(END_ITEMS):
        store(np.inf, ranked, rank)
    taken = splat(0.0)
    for k in range(first, stop, step):
        if not count_lanes(taken < wanted):
            break
        take = (load(alphas, k) > 0.0) & (taken < wanted)
        value, taken = where(take, -load(gaps, k), np.inf), where(take, taken + 1.0, taken)
        for rank in range(END_ITEMS):
            held = load(ranked, rank)
            store(minimum(value, held), ranked, rank)
            value = maximum(value, held)
    median = splat(0.0)
    for rank in range(END_ITEMS):
        offset = 2 * rank + 1 - wanted
        median += where(
            offset * offset <= 1.0, (1.0 - 0.5 * offset * offset) * load(ranked, rank), 0.0
        )
    return median


@helper
def _marked_pull(cells: Layout, tile: Tile, marked: Floats, width: int, mean: Vec) -> Vec:
    """Σα²(gap − mean) over the marked items."""
    gaps, alphas, _ = tile
    pull = splat(0.0)
    for k in range(width):
        own = load(alphas, k) * load(alphas, k) * item_values(cells, tile, k, marked)
        pull += own * (load(gaps, k) - mean)
    return pull


@helper
def _marked_set(
    cells: Layout, tile: Tile, marked: Floats, width: int, count: Vec, information: Vec, tau: Vec
) -> tuple[Vec, Vec, Vec]:
    """The SD of the marked items' pull, its correlation with the trend, and the trend."""
    gaps, alphas, _ = tile
    slope, spread, middle = trend(gaps, alphas, width, information, tau)
    seen = inside = members = lean = splat(0.0)
    for k in range(width):
        seen = where(load(alphas, k) > 0.0, seen + 1.0, seen)
        own = load(alphas, k) * load(alphas, k) * item_values(cells, tile, k, marked)
        members += where(own > 0.0, 1.0, 0.0)
        inside += own
        lean += own * (seen - middle)
    split = (members > 0.0) & (members < count)
    root = where(split, sqrt(split_precision(inside, information)), np.nan)
    return root, lean / (root * sqrt(spread)), slope / sqrt(spread)


@helper
def _without_pauses(tile: Tile, width: int, information: Vec, robust: Vec) -> tuple[Vec, Vec]:
    """Cut the tile's pauses short. Gives the mean gap and the sum of squares around it."""
    gaps, alphas, _ = tile
    total = squares = splat(0.0)
    for k in range(width):
        alpha = load(alphas, k)
        gap = where(alpha > 0.0, maximum(load(gaps, k), robust - PAUSE / alpha), 0.0)
        store(gap, gaps, k)
        total += alpha * alpha * gap
        squares += alpha * alpha * gap * gap
    return total / information, squares - total * total / information


@Kernel
def time_statistics(
    part: int,
    parts: int,
    cells: Layout,
    alpha: Floats,
    beta: Floats,
    marked: Floats,
    robust: Floats,
    rapid_gap: Floats,
    out: Floats,
) -> None:
    """`out` gets `ROWS`. The contrast is of the items where `marked` is 1 with the rest.

    If `marked` is empty, the rows of the contrast and the trend mean nothing. Pauses are measured
    from the `robust` speeds, which are padded to whole vectors.
    """
    tile, ranked = new_tile(cells), scratch(END_ITEMS, LANES)
    gaps, alphas, _ = tile
    start, stop = share(part, parts, cells.rows)
    for first in range(start, stop, LANES):
        width, status, count, information, tau = load_tile(cells, first, alpha, beta, tile)
        squares = rapid = splat(0.0)
        for k in range(width):
            residual = load(alphas, k) * (load(gaps, k) - tau)
            squares += residual * residual
            short = load(gaps, k) > item_values(cells, tile, k, rapid_gap)
            rapid += where((load(alphas, k) > 0.0) & short, 1.0, 0.0)
        change, point, rise = largest_change(gaps, alphas, width, count, information, tau)
        wanted = nearest_integer(minimum(0.5 * count - 0.25, END_ITEMS))  # at most half
        opening = _end_median(tile, 0, width, 1, wanted, ranked)
        closing = _end_median(tile, width - 1, -1, -1, wanted, ranked)
        root = plain = contrast = overlap = linear = splat(np.nan)
        if len(marked):
            root, overlap, linear = _marked_set(cells, tile, marked, width, count, information, tau)
            plain = _marked_pull(cells, tile, marked, width, tau) / root
        mean, cut_fit = _without_pauses(tile, width, information, load(robust, first))
        cut_change = largest_change(gaps, alphas, width, count, information, mean)[0]
        if len(marked):
            contrast = _marked_pull(cells, tile, marked, width, mean) / root
        uncut = squares, change, point, rise, plain, overlap, linear
        for row, value in enumerate((*uncut, contrast, cut_fit, cut_change, opening, closing)):
            store(where(status == OK, value, np.nan), out, row, first)
        store(where(status <= ONE_TIME, rapid / count, np.nan), out, len(ROWS) - 2, first)
        store(count, out, len(ROWS) - 1, first)
