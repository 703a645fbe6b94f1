"""Each person's highest posterior mode, under a prior that may give several."""

import math

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.statuses import NO_RESPONSES, OK
from fastrt.irt.kernels.means import Grid
from fastrt.irt.kernels.patterns import list_outcomes
from fastrt.irt.kernels.posterior import BASE, HEIGHTS, Window, find_heights
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, helper
from fastrt.runtime.numerics import scratch, span
from fastrt.runtime.simd import LANES, load, store


@helper
def _summit(heights: Floats, at: int) -> tuple[float, float]:
    """Of the quartic through five heights: its peak's offset from `at`, and its curvature there."""
    near_odd, far_odd = heights[at + 1] - heights[at - 1], heights[at + 2] - heights[at - 2]
    near_even = heights[at + 1] + heights[at - 1] - 2 * heights[at]
    far_even = heights[at + 2] + heights[at - 2] - 2 * heights[at]
    first, second = (8 * near_odd - far_odd) / 12, (16 * near_even - far_even) / 12
    third, fourth = far_odd / 2 - near_odd, far_even - 4 * near_even
    offset = curvature = 0.0
    for _ in range(4):
        curvature = max(-(second + offset * (third + offset * fourth / 2)), 1e-12)
        rise = first + offset * (second + offset * (third / 2 + offset * fourth / 6))
        offset = max(min(offset + rise / curvature, 1.0), -1.0)
    return offset, curvature


@Kernel
def posterior_modes(
    part: int, parts: int, cells: Layout, grid: Grid, out: Floats, tally: Ints
) -> None:
    """As `posterior_means`. The error comes from the curvature at the mode."""
    nodes, spacing = grid.nodes, grid.nodes[1] - grid.nodes[0]
    work, found = scratch(HEIGHTS + 1, len(nodes)), np.empty(cells.longest + 1, np.int32)
    for node in range(0, len(nodes), LANES):
        store(load(grid.log_prior, node), work, BASE, node)
    for row in span(part, parts, cells.rows):
        count = list_outcomes(cells, row, grid.score_zero, found, 0)
        window, top = find_heights(
            grid.log_chances, found, 0, count, Window(0, LANES), grid.concave, 1.0, work
        )
        at = window.low
        while at < window.high - 1 and work[HEIGHTS, at] < top:
            at += 1
        at = max(min(at, len(nodes) - 3), 2)
        offset, curvature = _summit(work[HEIGHTS], at)
        out[0, row] = nodes[at] + offset * spacing if count else np.nan
        out[1, row] = spacing / math.sqrt(curvature) if count else np.nan
        tally[0, row], tally[1, row] = count, OK if count else NO_RESPONSES
