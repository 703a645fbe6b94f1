"""An even grid for the latent trait, and posteriors on it.

Given the answered items, the log posterior is z·s − K(z) plus the log prior, where s = Σ slope·y
and K = Σ softplus(intercept + slope·z). A table holds, by node, z, the log prior, each item's
softplus and each item's probability.
"""

import math

import numpy as np

from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import helper, inlined, serial
from fastrt.runtime.numerics import exp, logistic, scratch, softplus
from fastrt.runtime.simd import (
    LANES,
    count_lanes,
    lane_max,
    lane_numbers,
    lane_sum,
    load,
    maximum,
    splat,
    store,
    where,
)

NODES, LOG_PRIOR, SOFTPLUS = range(3)
_NEGLIGIBLE = 27.0  # in log posterior


@helper
def _reach(intercept: Floats, slope: Floats, side: float, drop: float) -> float:
    """How far out on one side even the most extreme answers leave a negligible posterior."""
    top = -np.inf
    for start in range(0, 64, LANES):
        z = start + lane_numbers()
        height = -0.5 * z * z
        for item in range(len(slope)):
            offset = intercept[item] if side * slope[item] > 0 else -intercept[item]
            height -= softplus(-offset - abs(slope[item]) * z)
        top = max(top, lane_max(height))
        reach = lane_max(where(height > top - drop, z, start - 1.0))
        if reach < start + LANES - 1:
            break
    return float(reach + 1)


@serial
def grid_table(intercept: Floats, slope: Floats, longest: int, fineness: float) -> Floats:
    """The table for persons with up to `longest` answers. `fineness` multiplies the nodes.

    The rule's error is about exp(−2π²σ²/h²) for a posterior of width σ, and exp(−2π²/(slope·h))
    from the poles of the logistic function.
    """
    items, steepest, squares = len(slope), 0.0, 0.0
    for item in range(items):
        steepest, squares = max(steepest, abs(slope[item])), squares + slope[item] ** 2
    # Bound the sum of the `longest` largest squares without sorting them.
    level = 2 * squares / items
    bound = longest * level
    for item in range(items):
        bound += max(slope[item] ** 2 - level, 0.0)
    narrowest = 1 / math.sqrt(1 + 0.25 * min(squares, bound, longest * steepest**2))
    spacing = min(1.15 * narrowest, 1.1 / (steepest + 0.5)) / fineness
    # Round down, so that the grid stays put while the estimates settle.
    spacing = math.exp(math.floor(8 * math.log(spacing)) / 8)
    drop = 16 * math.sqrt(fineness)
    below, above = _reach(intercept, slope, -1.0, drop), _reach(intercept, slope, 1.0, drop)
    table = scratch(SOFTPLUS + 2 * items, int((below + above) / spacing) + 1)
    for node in range(0, table.shape[1], LANES):
        z = (node + lane_numbers() - 0.5 * (table.shape[1] - 1)) * spacing + 0.5 * (above - below)
        store(z, table, NODES, node)
        store(math.log(spacing / math.sqrt(2 * math.pi)) - 0.5 * z * z, table, LOG_PRIOR, node)
        for item in range(items):
            logit = intercept[item] + slope[item] * z
            store(softplus(logit), table, SOFTPLUS + 2 * item, node)
            store(logistic(logit), table, SOFTPLUS + 2 * item + 1, node)
    return table


@inlined
def chance_row(item: int) -> int:
    """The table's row of an item's probabilities."""
    return SOFTPLUS + 2 * item + 1


@helper
def log_base(table: Floats, items: Ints, first: int, count: int, out: Floats, row: int) -> None:
    """Store the log prior less K, for `count` items from `first` on."""
    for node in range(0, table.shape[1], 4 * LANES):
        # Four sums at once hide the adder's latency. Past the last node they repeat it.
        last = table.shape[1] - LANES
        at = node, min(node + LANES, last), min(node + 2 * LANES, last), min(node + 3 * LANES, last)
        sum0 = sum1 = sum2 = sum3 = splat(0.0)
        for k in range(first, first + count):
            line = SOFTPLUS + 2 * items[np.uint64(k)]
            sum0, sum1 = sum0 + load(table, line, at[0]), sum1 + load(table, line, at[1])
            sum2, sum3 = sum2 + load(table, line, at[2]), sum3 + load(table, line, at[3])
        for place, total in zip(at, (sum0, sum1, sum2, sum3)):  # noqa: B905
            store(load(table, LOG_PRIOR, place) - total, out, row, place)


@inlined
def posterior(
    table: Floats, bases: Floats, base: int, score: float, out: Floats, row: int
) -> tuple[float, float, float, float]:
    """Store the posterior, scaled to a peak of 1.

    Returns its mean and variance, its sum, and the log of the factor taken out.
    """
    peak = splat(-np.inf)
    for node in range(0, table.shape[1], LANES):
        peak = maximum(load(bases, base, node) + score * load(table, NODES, node), peak)
    top = lane_max(peak)
    total = first = second = splat(0.0)
    for node in range(0, table.shape[1], LANES):
        z = load(table, NODES, node)
        height = load(bases, base, node) + score * z - top
        mass = splat(0.0)
        if count_lanes(height > -_NEGLIGIBLE):
            mass = exp(maximum(height, -100.0))
            total, first, second = total + mass, first + mass * z, second + mass * z * z
        store(mass, out, row, node)
    whole = lane_sum(total)
    mean = lane_sum(first) / whole
    return mean, lane_sum(second) / whole - mean * mean, whole, top
