"""Each person's posterior mean and standard deviation."""

import math
from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import is_sparse, row_cells
from fastrt.data.statuses import NO_RESPONSES, OK
from fastrt.irt.kernels.patterns import list_outcomes
from fastrt.irt.kernels.posterior import BASE, HEIGHTS, WEIGHTS, Window, find_heights, trimmed
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, inlined
from fastrt.runtime.numerics import add_to, exp, scratch, span
from fastrt.runtime.simd import LANES, Vec, lane_max, lane_sum, load, maximum, splat, store, where

_DEPTH = 27.0  # in log posterior
_COMPLETE = WEIGHTS + 1
_SLOPE, _USED = range(2)


class Grid(NamedTuple):
    nodes: Floats
    log_prior: Floats
    log_chances: Floats  # by outcome and node
    score_zero: Ints  # by item, the outcome of score 0; −1 if it is set aside
    slopes: Floats  # by item; empty unless Σ slope·score is sufficient
    concave: bool


@inlined
def _complete_score(cells: Layout, row: int, columns: Floats) -> float:
    """Σ slope·score for a dense row that answers every item in use; otherwise NaN."""
    start, width = row_cells(cells, row)
    if start + width + LANES > len(cells.values):
        return np.nan
    total = splat(0.0)
    for k in range(0, width, LANES):
        score = load(cells.values, start + k)
        term = where(score < 0.0, np.nan, score * load(columns, _SLOPE, k))
        total += where(load(columns, _USED, k) > 0.0, term, 0.0)
    return float(lane_sum(total))


@inlined
def _tilted(score: float, nodes: Floats, work: Floats) -> tuple[Window, float]:
    """The heights of a complete row, which its weighted score alone sets."""
    peak = splat(-np.inf)
    for node in range(0, len(nodes), LANES):
        height = load(work, _COMPLETE, node) + score * load(nodes, node)
        store(height, work, HEIGHTS, node)
        peak = maximum(height, peak)
    top = lane_max(peak)
    return trimmed(Window(0, len(nodes)), top - _DEPTH, work), top


@inlined
def write_moments(
    total: Vec, first: Vec, second: Vec, count: int, row: int, out: Floats, tally: Ints
) -> None:
    """From the sums of the weights, times 1, θ and θ², for a row with `count` answers."""
    share = 1 / lane_sum(total) if count else np.nan
    out[0, row] = mean = lane_sum(first) * share
    out[1, row] = math.sqrt(lane_sum(second) * share - mean * mean)
    tally[0, row], tally[1, row] = count, OK if count else NO_RESPONSES


@Kernel
def posterior_means(
    part: int, parts: int, cells: Layout, grid: Grid, out: Floats, tally: Ints
) -> None:
    """`out` gets the mean and standard deviation, and `tally` the answers and the status."""
    nodes, table = grid.nodes, grid.log_chances
    work, columns = scratch(_COMPLETE + 1, len(nodes)), scratch(2, cells.longest)
    found, window, complete = np.empty(cells.longest + 1, np.int32), Window(0, LANES), 0
    for node in range(0, len(nodes), LANES):
        store(load(grid.log_prior, node), work, BASE, node)
        store(load(grid.log_prior, node), work, _COMPLETE, node)
    for k in range(cells.longest if len(grid.slopes) and not is_sparse(cells) else 0):
        zero = grid.score_zero[cells.items[k]]
        if zero >= 0:
            columns[_SLOPE, k], columns[_USED, k] = grid.slopes[cells.items[k]], 1.0
            complete += 1
            for node in range(0, len(nodes), LANES):
                add_to(load(table, zero, node), work, _COMPLETE, node)
    for row in span(part, parts, cells.rows):
        score, count = _complete_score(cells, row, columns) if complete else np.nan, complete
        if math.isnan(score):
            count = list_outcomes(cells, row, grid.score_zero, found, 0)
            window, top = find_heights(table, found, 0, count, window, grid.concave, _DEPTH, work)
        else:
            window, top = _tilted(score, nodes, work)
        total = first = second = splat(0.0)
        for node in range(window.low, window.high, LANES):
            theta, weight = load(nodes, node), exp(load(work, HEIGHTS, node) - top)
            total, first, second = (
                total + weight,
                first + weight * theta,
                second + weight * theta * theta,
            )
        write_moments(total, first, second, count, row, out, tally)
