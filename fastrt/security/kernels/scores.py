"""Whether a person is abler on a set of items than on the rest."""

import math

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, row_cells
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, helper
from fastrt.runtime.numerics import add_to, scratch, span
from fastrt.runtime.simd import LANES, load, store

NODES = 4 * LANES
_REST, _SET, _BOTH = range(3)


@helper
def _peak(heights: Floats, row: int) -> tuple[float, float]:
    """Where a row is highest and how high, by a parabola through the three best nodes."""
    best = 0
    for node in range(NODES):
        best = node if heights[row, node] > heights[row, best] else best
    height = heights[row, best]
    if best == 0 or best == NODES - 1:
        return float(best), height
    before, after = heights[row, best - 1], heights[row, best + 1]
    offset = 0.5 * (after - before) / (2 * height - before - after)
    return best + offset, height + 0.25 * offset * (after - before)


@Kernel
def score_contrasts(
    part: int, parts: int, cells: Layout, log_chances: Floats, marked: Ints, out: Floats
) -> None:
    """`log_chances` is by item, score and node, and `marked` is 1 for the items of the set.

    `out` gets the signed root of the likelihood ratio, and the log-chance at one ability of the
    answers to the set or of those to the rest, whichever is larger.
    """
    heights = scratch(3, NODES)
    for row in span(part, parts, cells.rows):
        for node in range(0, NODES, LANES):
            store(0.0, heights, _REST, node)
            store(0.0, heights, _SET, node)
        start, count = row_cells(cells, row)
        answers = inside = 0
        for k in range(count):
            score = cells.values[np.uint64(start + k * cells.cell_step)]
            if score >= 0:
                item = cell_item(cells, start, k)
                answers, inside = answers + 1, inside + marked[item]
                for node in range(0, NODES, LANES):
                    add_to(load(log_chances, item, score, node), heights, marked[item], node)
        if inside == 0 or inside == answers:
            out[0, row] = out[1, row] = np.nan
            continue
        for node in range(0, NODES, LANES):
            store(load(heights, _REST, node) + load(heights, _SET, node), heights, _BOTH, node)
        on_rest, rest = _peak(heights, _REST)
        on_set, own = _peak(heights, _SET)
        ability, both = _peak(heights, _BOTH)
        out[0, row] = math.copysign(math.sqrt(2 * max(rest + own - both, 0.0)), on_set - on_rest)
        out[1, row] = max(heights[_REST, round(ability)], heights[_SET, round(ability)])
