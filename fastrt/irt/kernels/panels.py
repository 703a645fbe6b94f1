"""The terms of `equations`, tabled by item on short stretches of ability, the panels.

A vector holds a term at a panel's eight Chebyshev points. A person's sum is then a sum of vectors,
interpolated once, whatever the items' families.
"""

from typing import NamedTuple

import numpy as np

from fastrt.irt.kernels.equations import (
    ITEM,
    LEVEL,
    SCORE,
    SLOPE,
    Moments,
    Person,
    Sums,
    evaluate,
    mean_log,
    new_shapes,
    score_terms,
)
from fastrt.model.items import Formulas
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import helper, inlined, serial
from fastrt.runtime.numerics import add_to, robust_weight
from fastrt.runtime.simd import LANES, Vec, lane, lane_sum, load, splat, store

# An item's vectors. With r = l less its mean, `_CUBES + k` has E r^(3−k)·l′^k. From BY_SCORE on,
# each score has its l′ and its r.
_INFORMATION, _SKEW, _SQUARES, _PRODUCTS, _CUBES = range(5)
BY_SCORE = _CUBES + 4

_ANGLES = (np.arange(LANES) + 0.5) * np.pi / LANES
# The points within a panel from 0 to 1, and their barycentric weights.
POINTS = np.array([0.5 - 0.5 * np.cos(_ANGLES), (-1.0) ** np.arange(LANES) * np.sin(_ANGLES)])


class Panels(NamedTuple):
    table: Floats  # by panel, item, vector and point
    points: Floats
    lowest: float
    width: float


@serial
def fill_panels(
    formulas: Formulas, slopes: Floats, offsets: Floats, examples: Ints, kinds: Ints, panels: Panels
) -> None:
    """`kinds` has each item's shape."""
    shapes = new_shapes(formulas, examples, offsets)
    for panel in range(len(panels.table)):
        theta = panels.lowest + panels.width * (panel + load(panels.points, 0))
        for item in range(len(kinds)):
            own, slope = panels.table[panel, item], splat(slopes[item])
            scores = evaluate(shapes, kinds[item], splat(item), slope * theta)
            mean = mean_log(shapes, scores, LANES)
            for score in range(scores):
                chance, level, rise, bend = score_terms(shapes, score, slope, LANES)
                rest = level - mean
                store(rise, own, BY_SCORE + 2 * score)
                store(rest, own, BY_SCORE + 2 * score + 1)
                add_to(chance * rise * rise, own, _INFORMATION, 0)
                add_to(chance * rise * (bend + rise * rise), own, _SKEW, 0)
                add_to(chance * rest * rest, own, _SQUARES, 0)
                add_to(chance * rest * rise, own, _PRODUCTS, 0)
                add_to(chance * rest * rest * rest, own, _CUBES, 0)
                add_to(chance * rest * rest * rise, own, _CUBES + 1, 0)
                add_to(chance * rest * rise * rise, own, _CUBES + 2, 0)
                add_to(chance * rise * rise * rise, own, _CUBES + 3, 0)


@inlined
def covers(panels: Panels, theta: float) -> bool:
    return 0 <= (theta - panels.lowest) / panels.width < len(panels.table)


@inlined
def _locate(panels: Panels, theta: float) -> tuple[Floats, Vec]:
    """The panel's table, and the weights that interpolate it."""
    place = (theta - panels.lowest) / panels.width
    panel = int(place)
    # The addend keeps a θ that falls on a point from dividing by zero.
    weights = load(panels.points, 1) / (place - panel - load(panels.points, 0) + 1e-100)
    return panels.table[panel], weights * (1 / lane_sum(weights))


@helper
def panel_sums(person: Person, panels: Panels, theta: float) -> Sums:
    table, weights = _locate(panels, theta)
    pull = information = skew = splat(0.0)
    for shape in range(len(person.counts)):
        cells = person.cells[shape]
        for k in range(np.uint64(person.counts[shape])):
            item, own = np.int64(cells[ITEM, k]), BY_SCORE + 2 * np.int64(cells[SCORE, k])
            pull += load(table, item, own)
            information += load(table, item, _INFORMATION)
            skew += load(table, item, _SKEW)
    total = lane_sum(weights * information)
    return Sums(lane_sum(weights * pull), total, total, lane_sum(weights * skew))


@helper
def robust_sums(person: Person, panels: Panels, theta: float, rule: int, tuning: float) -> Sums:
    """Without the skew, which no robust equation has."""
    table, weights = _locate(panels, theta)
    pull = information = variance = splat(0.0)
    for shape in range(len(person.counts)):
        cells, count = person.cells[shape], person.counts[shape]
        for first in range(0, count, LANES):
            logit = load(cells, SLOPE, first) * theta + load(cells, LEVEL, first)
            shares = robust_weight(logit, rule, tuning)
            for k in range(first, min(first + LANES, count)):
                item, share = np.int64(cells[ITEM, k]), lane(shares, k - first)
                pull += share * load(table, item, BY_SCORE + 2 * np.int64(cells[SCORE, k]))
                information += share * load(table, item, _INFORMATION)
                variance += share * share * load(table, item, _INFORMATION)
    return Sums(
        lane_sum(weights * pull), lane_sum(weights * information), lane_sum(weights * variance), 0.0
    )


@helper
def panel_moments(person: Person, panels: Panels, theta: float, regression: float) -> Moments:
    table, weights = _locate(panels, theta)
    residual = pull = squares = products = information = cubes = splat(0.0)
    for shape in range(len(person.counts)):
        cells = person.cells[shape]
        for k in range(np.uint64(person.counts[shape])):
            item, own = np.int64(cells[ITEM, k]), BY_SCORE + 2 * np.int64(cells[SCORE, k])
            pull += load(table, item, own)
            residual += load(table, item, own + 1)
            squares += load(table, item, _SQUARES)
            products += load(table, item, _PRODUCTS)
            information += load(table, item, _INFORMATION)
            term = 3.0 * load(table, item, _CUBES + 2) - regression * load(table, item, _CUBES + 3)
            term = 3.0 * load(table, item, _CUBES + 1) - regression * term
            cubes += load(table, item, _CUBES) - regression * term
    return Moments(
        weights * residual,
        weights * pull,
        weights * squares,
        weights * products,
        weights * information,
        weights * cubes,
    )
