"""Times at their limit, which say only that the residual r passed c = α(log limit − β + τ).

They leave the tile for a list. Each then stands for expectations given r > c, which a table holds
as straight lines in c.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, row_cells
from fastrt.data.kernels.tiles import Tile, item_values
from fastrt.data.statuses import ALL_AT_LIMIT, CONSTANT_TIMES, OK, ONE_TIME
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, allocating, helper, inlined
from fastrt.runtime.numerics import scratch, share
from fastrt.runtime.simd import (
    LANES,
    Vec,
    absolute,
    count_lanes,
    lane,
    load,
    minimum,
    splat,
    store,
    where,
)

# A table's rows are steps of c, and each of these columns is an intercept followed by a slope:
# E ψ, E w times the share of information that is left, the scatter beyond 1, and E w.
PULL, MASS, SCATTER, WEIGHT = range(0, 8, 2)
LOWEST, HIGHEST, STEPS = -8, 30, 64  # of c, and for each unit of it
_LAST_ROW = float((HIGHEST - LOWEST) * STEPS - 1)

_ROUNDING = 1e-12  # of a logarithm
_NEAR = 0.05  # A constant row further than this from every limit, in log time, holds a code.
_TOLERANCE, _MOST_STEPS = 1e-4, 100  # Newton's last step leaves an error of about its square.
# The rows of `Beyond.lanes`.
_SPEED, _FIRST, _SECOND, COUNT, MARGIN = range(5)


class Beyond(NamedTuple):
    """A tile's censored cells."""

    limits: Floats  # β − log limit, by item
    plain: Floats  # ML's table
    table: Floats  # the method's
    size: Ints  # one number
    places: Ints  # in the tile, flat
    gaps: Floats  # of the limits
    alphas: Floats
    trust: Floats
    lanes: Floats  # by person, their `COUNT`, and by what `MARGIN` of Σα² the others outweigh them


@allocating
def _allocate(cells: Layout, censoring: tuple[Floats, Floats, Floats]) -> Beyond:
    limits, plain, table = censoring
    room = cells.longest * LANES + 1
    size, places = np.zeros(1, np.int32), np.zeros(room, np.int32)
    space, lanes = scratch(3, room), scratch(LANES, LANES)
    return Beyond(limits, plain, table, size, places, space[0], space[1], space[2], lanes)


def new_beyond(cells: Layout, censoring: tuple[Floats, Floats, Floats] | None) -> Any:
    """None without `censoring`. Numba then drops all that stands under `is not None`."""


@overload(new_beyond, inline="always", strict=False)  # Lambdas have no annotations.
def _new_beyond(cells: Any, censoring: Any) -> Any:
    if censoring == types.none:
        return lambda cells, censoring: None
    return lambda cells, censoring: _allocate(cells, censoring)


@inlined
def _row(bound: float) -> Any:
    place = (bound - LOWEST) * STEPS
    place = place if place > 0.0 else 0.0
    return np.uint64(np.int64(place if place < _LAST_ROW else _LAST_ROW))


@inlined
def _expected(table: Floats, column: int, bound: float) -> float:
    row = _row(bound)
    return table[row, np.uint64(column)] + table[row, np.uint64(column + 1)] * bound


@inlined
def _listed(beyond: Beyond, cell: int) -> tuple[Any, float, float]:
    """A cell's lane, α and c, at the speeds in `beyond.lanes`."""
    at = np.uint64(cell)
    person, alpha = np.uint64(beyond.places[at] & (LANES - 1)), beyond.alphas[at]
    return person, alpha, alpha * (beyond.lanes[_SPEED, person] - beyond.gaps[at])


@inlined
def _set_speeds(beyond: Beyond, tau: Vec) -> None:
    store(tau, beyond.lanes, _SPEED)
    store(0.0, beyond.lanes, _FIRST)
    store(0.0, beyond.lanes, _SECOND)


@helper
def expected_pull(beyond: Beyond, table: Floats, tau: Vec) -> tuple[Vec, Vec]:
    """What the cells add to Σwα²(gap − τ), and to the information Σwα²."""
    lanes = beyond.lanes
    _set_speeds(beyond, tau)
    for cell in range(beyond.size[0]):
        person, alpha, bound = _listed(beyond, cell)
        trusted = alpha * beyond.trust[np.uint64(cell)]
        pull, mass = _expected(table, PULL, bound), _expected(table, MASS, bound)
        lanes[_FIRST, person] -= trusted * pull
        lanes[_SECOND, person] += trusted * alpha * mass
    return load(lanes, _FIRST), load(lanes, _SECOND)


@helper
def expected_scatter(beyond: Beyond, tau: Vec) -> Vec:
    """What the cells add to Σr². They add no degrees of freedom."""
    _set_speeds(beyond, tau)
    for cell in range(beyond.size[0]):
        person, _, bound = _listed(beyond, cell)
        excess = _expected(beyond.table, SCATTER, bound)
        beyond.lanes[_FIRST, person] += beyond.trust[np.uint64(cell)] * excess
    return load(beyond.lanes, _FIRST)


@helper
def withdraw(beyond: Beyond, tile: Tile, trust: Floats) -> None:
    """Make the cells missing in the tile. `trust` is empty, or shaped like the tile."""
    for cell in range(beyond.size[0]):
        at = np.uint64(cell)
        place = np.uint64(beyond.places[at])
        beyond.trust[at] = trust.flat[place] if trust.size else 1.0
        tile.alphas.flat[place] = 0.0


@helper
def impute(beyond: Beyond, tile: Tile, tau: Vec) -> None:
    """Put the cells back, with their expected log times."""
    _set_speeds(beyond, tau)
    for cell in range(beyond.size[0]):
        person, alpha, bound = _listed(beyond, cell)
        place, residual = beyond.places[cell], _expected(beyond.plain, PULL, bound)
        tile.gaps.flat[place] = beyond.lanes[_SPEED, person] - residual / alpha
        tile.alphas.flat[place] = alpha


@helper
def expected_details(beyond: Beyond, tau: Vec, residuals: Floats, weights: Floats) -> None:
    _set_speeds(beyond, tau)
    for cell in range(beyond.size[0]):
        place, bound = beyond.places[cell], _listed(beyond, cell)[2]
        residuals.flat[place] = _expected(beyond.plain, PULL, bound)
        weights.flat[place] = _expected(beyond.table, WEIGHT, bound) * beyond.trust[cell]


@helper
def _list_cells(cells: Layout, tile: Tile, width: int, beyond: Beyond) -> tuple[Vec, Vec]:
    """Returns how many each person has, and how near to its limit the nearest is."""
    gaps, alphas, places = tile.gaps, tile.alphas, beyond.places
    size, count, nearest = 0, splat(0.0), splat(np.inf)
    for k in range(width):
        limit, gap = item_values(cells, tile, k, beyond.limits), load(gaps, k)
        excess = where(load(alphas, k) > 0.0, limit - gap, -np.inf)
        censored = excess > -_ROUNDING
        store(where(censored, limit, gap), gaps, k)
        count += where(censored, 1.0, 0.0)
        nearest = minimum(absolute(excess), nearest)
        for person in range(LANES):  # A branch would be mispredicted all the time.
            places[np.uint64(size)] = k * LANES + person
            size += lane(excess, person) > -_ROUNDING
    for cell in range(size):
        at = np.uint64(cell)
        place = np.uint64(places[at])
        beyond.gaps[at], beyond.alphas[at] = gaps.flat[place], alphas.flat[place]
    beyond.size[0] = size
    return count, nearest


@helper
def censor(
    cells: Layout, tile: Tile, width: int, beyond: Beyond, loaded: tuple[Vec, Vec, Vec, Vec]
) -> tuple[Vec, Vec, Vec]:
    """Take the censored cells out of a tile, given the rest of what `load_tile` returned.

    Returns each person's status, information and ML speed under the censored likelihood.
    """
    status, count, information, tau = loaded
    censored, nearest = _list_cells(cells, tile, width, beyond)
    withdraw(beyond, tile, tile.gaps[:0])
    exact = weighted = splat(0.0)
    for k in range(width):
        precision = load(tile.alphas, k) * load(tile.alphas, k)
        exact += precision
        weighted += precision * load(tile.gaps, k)
    store(censored, beyond.lanes, COUNT)
    store(where(censored > 0.0, 2.0 * exact - information, information), beyond.lanes, MARGIN)
    status = where((status == CONSTANT_TIMES) & (censored > 0.0) & (nearest < _NEAR), OK, status)
    status = where((status <= ONE_TIME) & (censored == count), ALL_AT_LIMIT, status)
    moving = (status == OK) & (censored > 0.0)
    for _ in range(_MOST_STEPS):  # The score is convex, so Newton's steps cannot cycle.
        if not count_lanes(moving):
            break
        pull, mass = expected_pull(beyond, beyond.plain, tau)
        step = (weighted - exact * tau + pull) / (exact + mass)
        tau, information = where(moving, tau + step, tau), where(moving, exact + mass, information)
        moving = moving & (absolute(step) >= _TOLERANCE)
    return status, information, tau


@Kernel
def fill_expected(
    part: int,
    parts: int,
    cells: Layout,
    items: tuple[Floats, Floats, Floats, Floats],
    plain: Floats,
    tau: Floats,
    out: Floats,
) -> None:
    """Copy the times, with exp E log t for the censored ones. `items` has each one's limit,
    β − log limit, α and β. A person without a speed keeps their times."""
    limits, gaps, alpha, beta = items
    start, stop = share(part, parts, cells.rows)
    for row in range(start, stop):
        first, count = row_cells(cells, row)
        for k in range(count):
            at, item = np.uint64(first + k * cells.cell_step), np.uint64(cell_item(cells, first, k))
            out[at] = cells.values[at]
            if out[at] >= limits[item] and alpha[item] > 0.0 and tau[row] == tau[row]:
                residual = _expected(plain, PULL, alpha[item] * (tau[row] - gaps[item]))
                out[at] = math.exp(beta[item] - tau[row] + residual / alpha[item])
