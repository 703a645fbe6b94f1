"""A person's posterior on the grid: a base, plus a row of a table for each of their outcomes."""

from typing import NamedTuple

import numpy as np

from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import inlined
from fastrt.runtime.numerics import exp
from fastrt.runtime.simd import (
    LANES,
    Vec,
    count_lanes,
    lane_max,
    lane_sum,
    load,
    maximum,
    splat,
    store,
)

# Nodes are summed this many at a time, which hides the adder's latency. No grid has fewer.
STRETCH = 4 * LANES
BASE, HEIGHTS, WEIGHTS = range(3)  # the rows of a scratch matrix by node


class Window(NamedTuple):
    """The whole vectors of nodes at which a posterior is not negligible."""

    low: int
    high: int


@inlined
def _add_up(table: Floats, outcomes: Ints, first: int, stop: int, node: int, work: Floats) -> Vec:
    """Fill a stretch of heights. Returns the highest in each lane."""
    one, two = load(work, BASE, node), load(work, BASE, node + LANES)
    three, four = load(work, BASE, node + 2 * LANES), load(work, BASE, node + 3 * LANES)
    for at in range(np.uint64(first), np.uint64(stop)):
        outcome = outcomes[at]
        one += load(table, outcome, node)
        two += load(table, outcome, node + LANES)
        three += load(table, outcome, node + 2 * LANES)
        four += load(table, outcome, node + 3 * LANES)
    store(one, work, HEIGHTS, node)
    store(two, work, HEIGHTS, node + LANES)
    store(three, work, HEIGHTS, node + 2 * LANES)
    store(four, work, HEIGHTS, node + 3 * LANES)
    return maximum(maximum(one, two), maximum(three, four))


@inlined
def find_heights(
    table: Floats,
    outcomes: Ints,
    first: int,
    stop: int,
    guess: Window,
    concave: bool,
    depth: float,
    work: Floats,
) -> tuple[Window, float]:
    """Fill the log posterior wherever it is within `depth` of its top. Returns both.

    A `concave` one is followed outwards from the last person's window, which is in `guess`.
    """
    nodes = table.shape[1]
    last = nodes - STRETCH
    lean = work[HEIGHTS, guess.low] > work[HEIGHTS, guess.high - 1]
    middle = (guess.low + guess.high - STRETCH + (0 if lean else LANES)) // (2 * LANES) * LANES
    low = node = max(min(middle, last), 0) if concave else 0
    high, top = low + STRETCH, -np.inf
    while True:
        top = max(top, lane_max(_add_up(table, outcomes, first, stop, node, work)))
        if high < nodes and (not concave or work[HEIGHTS, high - 1] > top - depth):
            node = min(high, last)
            high = node + STRETCH
        elif low > 0 and work[HEIGHTS, low] > top - depth:
            low = node = max(low - STRETCH, 0)
        else:
            break
    return trimmed(Window(low, high), top - depth, work), top


@inlined
def trimmed(window: Window, floor: float, work: Floats) -> Window:
    low, high = window
    while high - low > LANES and not count_lanes(load(work, HEIGHTS, low) > floor):
        low += LANES
    while high - low > LANES and not count_lanes(load(work, HEIGHTS, high - LANES) > floor):
        high -= LANES
    return Window(low, high)


@inlined
def exponentiate(window: Window, top: float, work: Floats) -> float:
    """Fill the weights, which peak at 1. Returns their sum."""
    total = splat(0.0)
    for node in range(window.low, window.high, LANES):
        weight = exp(load(work, HEIGHTS, node) - top)
        store(weight, work, WEIGHTS, node)
        total += weight
    return float(lane_sum(total))
