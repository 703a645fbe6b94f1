"""An even grid for the trait, as fine and as wide as the items and the population require.

The rule's error is about exp(−2π²σ²/h²) for a posterior of width σ, and exp(−2π²/(slope·h)) from
the poles of the logistic function.
"""

import math
from typing import NamedTuple

import numpy as np

from fastrt.irt.kernels.sums import (
    Space,
    log_sum,
    new_space,
    open_item,
    scores_of,
    sums_of,
    terms_of,
    weigh_terms,
)
from fastrt.model.items import Formulas
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import helper, serial
from fastrt.runtime.simd import LANES, lane_max, lane_numbers, load, splat, where


class Extent(NamedTuple):
    """The extremes among a population's normal components."""

    lowest_mean: float
    highest_mean: float
    least_sd: float
    largest_sd: float


@helper
def _bend(formulas: Formulas, factor: int, space: Space) -> float:
    """The largest second derivative of a log sum by slope·θ. It lies where terms are equal."""
    low, high, first = np.inf, -np.inf, formulas.first_term[factor]
    for term in range(first + 1, formulas.first_term[factor + 1]):
        rise = formulas.forms[term, 0] - formulas.forms[term - 1, 0]
        if rise:
            crossing = (space.offsets[term - 1, 0] - space.offsets[term, 0]) / rise
            low, high = min(low, crossing), max(high, crossing)
    if low > high:
        return 0.0
    weigh_terms(formulas, factor, low + lane_numbers() * ((high - low) / (LANES - 2)), space)
    mean = square = splat(0.0)
    for term in terms_of(formulas, factor):
        mean += formulas.forms[term, 0] * load(space.shares, term)
        square += formulas.forms[term, 0] ** 2 * load(space.shares, term)
    return float(lane_max(square - mean * mean))


@helper
def _reach(
    formulas: Formulas, values: Floats, mean: float, unit: float, drop: float, space: Space
) -> float:
    """How far out, in steps of `unit`, even the most extreme answers leave no posterior."""
    top = -np.inf
    for start in range(0, 64, LANES):
        steps = start + lane_numbers()
        height = -0.5 * steps * steps
        for item in range(len(formulas.sizes)):
            open_item(formulas, values, item, space)
            score = scores_of(formulas, item)[1] - 1 if unit * values[item, 0] > 0 else 0
            trait = values[item, 0] * (mean + unit * steps)
            for factor in sums_of(formulas, item):
                if formulas.powers[factor, score]:
                    height += formulas.powers[factor, score] * log_sum(
                        formulas, factor, trait, space
                    )
        top = max(top, lane_max(height))
        reach = lane_max(where(height > top - drop, steps, start - 1.0))
        if reach < start + LANES - 1:
            break
    return float(mean + unit * (reach + 1))


@serial
def grid_bounds(
    formulas: Formulas, values: Floats, extent: Extent, longest: int, fineness: float
) -> tuple[float, float, float]:
    """The lowest and highest node and their spacing, for persons with up to `longest` answers."""
    space, items = new_space(formulas), len(formulas.sizes)
    bends, sharpest, total = np.zeros(items), 0.0, 0.0
    for item in range(items):
        open_item(formulas, values, item, space)
        by_score = space.centred
        by_score[:, 0] = 0.0
        for factor in sums_of(formulas, item):
            bend = _bend(formulas, factor, space) * values[item, 0] ** 2
            sharpest = max(sharpest, bend)
            for score in range(scores_of(formulas, item)[1]):
                by_score[score, 0] -= min(formulas.powers[factor, score], 0.0) * bend
                bends[item] = max(bends[item], by_score[score, 0])
        total += bends[item]
    # Bound the sum of the `longest` largest without sorting them.
    level, largest = 2 * total / items, 0.0
    bound = longest * level
    for bend in bends:
        bound, largest = bound + max(bend - level, 0.0), max(largest, bend)
    narrowest = 1 / math.sqrt(extent.least_sd**-2 + min(total, bound, longest * largest))
    spacing = min(1.15 * narrowest, 1.1 / (2 * math.sqrt(sharpest) + 0.5 / extent.least_sd))
    # Round down, so that the grid stays put while the estimates settle.
    spacing = math.exp(math.floor(8 * math.log(spacing / fineness)) / 8)
    drop = 16 * math.sqrt(fineness)
    low = _reach(formulas, values, extent.lowest_mean, -extent.largest_sd, drop, space)
    high = _reach(formulas, values, extent.highest_mean, extent.largest_sd, drop, space)
    return low, high, spacing
