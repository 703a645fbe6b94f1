"""Times at their limit, which say only that the residual r passed c = α(log limit − β + τ).

They leave the tile for their person's list. Each then stands for expectations given r > c, which a
table holds as straight lines in c.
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
_SPEED, _WANTED, _FIRST, _SECOND, COUNT, MARGIN = range(6)


class Beyond(NamedTuple):
    """A tile's censored cells."""

    limits: Floats  # β − log limit, by item
    plain: Floats  # ML's table
    table: Floats  # the method's
    sizes: Ints  # by person. The next four are by person and censored cell.
    places: Ints  # the tile's rows
    gaps: Floats  # of the limits
    alphas: Floats
    trust: Floats
    lanes: Floats  # by person, their `COUNT`, and by what `MARGIN` of Σα² the others outweigh them


@allocating
def _allocate(cells: Layout, censoring: tuple[Floats, Floats, Floats]) -> Beyond:
    limits, plain, table = censoring
    room, lanes = cells.longest, scratch(LANES, LANES)
    sizes, places = np.zeros((1, LANES), np.int32)[0], np.zeros((LANES, room), np.int32)
    gaps, alphas, trust = scratch(LANES, room), scratch(LANES, room), scratch(LANES, room)
    return Beyond(limits, plain, table, sizes, places, gaps, alphas, trust, lanes)


def new_beyond(cells: Layout, censoring: tuple[Floats, Floats, Floats] | None) -> Any:
    """None without `censoring`. Numba then drops all that stands under `is not None`."""


@overload(new_beyond, inline="always", strict=False)  # Lambdas have no annotations.
def _new_beyond(cells: Any, censoring: Any) -> Any:
    if censoring == types.none:
        return lambda cells, censoring: None
    return lambda cells, censoring: _allocate(cells, censoring)


@inlined
def _expected(table: Floats, column: int, bound: float) -> float:
    place = (bound - LOWEST) * STEPS
    place = place if place < _LAST_ROW else _LAST_ROW
    row = np.uint64(np.int64(place if place > 0.0 else 0.0))
    return table[row, np.uint64(column)] + table[row, np.uint64(column + 1)] * bound


@inlined
def _bound(beyond: Beyond, person: int, cell: int) -> float:
    """c, at the speeds in `beyond.lanes`."""
    return beyond.alphas[person, cell] * (beyond.lanes[_SPEED, person] - beyond.gaps[person, cell])


@helper
def expected_pull(beyond: Beyond, table: Floats, tau: Vec, wanted: Vec) -> tuple[Vec, Vec]:
    """What the cells add to Σwα²(gap − τ) and to the information Σwα², where `wanted` is 1."""
    lanes = beyond.lanes
    store(tau, lanes, _SPEED)
    store(wanted * load(lanes, COUNT), lanes, _WANTED)
    for person in range(LANES):
        pull = mass = 0.0
        for cell in range(int(lanes[_WANTED, person])):
            alpha, bound = beyond.alphas[person, cell], _bound(beyond, person, cell)
            trusted = alpha * beyond.trust[person, cell]
            pull -= trusted * _expected(table, PULL, bound)
            mass += trusted * alpha * _expected(table, MASS, bound)
        lanes[_FIRST, person], lanes[_SECOND, person] = pull, mass
    return load(lanes, _FIRST), load(lanes, _SECOND)


@helper
def expected_scatter(beyond: Beyond, tau: Vec) -> Vec:
    """What the cells add to Σr². They add no degrees of freedom."""
    store(tau, beyond.lanes, _SPEED)
    for person in range(LANES):
        squares = 0.0
        for cell in range(beyond.sizes[person]):
            excess = _expected(beyond.table, SCATTER, _bound(beyond, person, cell))
            squares += beyond.trust[person, cell] * excess
        beyond.lanes[_FIRST, person] = squares
    return load(beyond.lanes, _FIRST)


@helper
def withdraw(beyond: Beyond, tile: Tile, trust: Floats) -> None:
    """Move the cells from the tile to the lists: with no `trust` at first, and with it after
    `impute`."""
    for person in range(LANES):
        for cell in range(beyond.sizes[person]):
            k = np.uint32(beyond.places[person, cell])
            if trust.size:
                beyond.trust[person, cell] = trust[k, person]
            else:
                beyond.gaps[person, cell], beyond.trust[person, cell] = tile.gaps[k, person], 1.0
            beyond.alphas[person, cell], tile.alphas[k, person] = tile.alphas[k, person], 0.0


@helper
def impute(beyond: Beyond, tile: Tile, tau: Vec) -> None:
    """Put the cells back, with their expected log times."""
    store(tau, beyond.lanes, _SPEED)
    for person in range(LANES):
        for cell in range(beyond.sizes[person]):
            k, alpha = beyond.places[person, cell], beyond.alphas[person, cell]
            residual = _expected(beyond.plain, PULL, _bound(beyond, person, cell))
            tile.gaps[k, person] = beyond.lanes[_SPEED, person] - residual / alpha
            tile.alphas[k, person] = alpha


@helper
def expected_details(beyond: Beyond, tau: Vec, residuals: Floats, weights: Floats) -> None:
    store(tau, beyond.lanes, _SPEED)
    for person in range(LANES):
        for cell in range(beyond.sizes[person]):
            k, bound = beyond.places[person, cell], _bound(beyond, person, cell)
            residuals[k, person] = _expected(beyond.plain, PULL, bound)
            weights[k, person] = _expected(beyond.table, WEIGHT, bound) * beyond.trust[person, cell]


@helper
def _list_cells(cells: Layout, tile: Tile, width: int, beyond: Beyond) -> tuple[Vec, Vec]:
    """Returns how many each person has, and how near to its limit their nearest time is."""
    gaps, alphas, sizes = tile.gaps, tile.alphas, beyond.sizes
    count, nearest = splat(0.0), splat(np.inf)
    for k in range(width):
        store(count, sizes, 0)
        for person in range(LANES):  # Only a censored cell keeps its place, which needs no branch.
            beyond.places[person, np.uint32(sizes[person])] = k
        limit, gap = item_values(cells, tile, k, beyond.limits), load(gaps, k)
        excess = where(load(alphas, k) > 0.0, limit - gap, -np.inf)
        store(where(excess > -_ROUNDING, limit, gap), gaps, k)
        count += where(excess > -_ROUNDING, 1.0, 0.0)
        nearest = minimum(absolute(excess), nearest)
    store(count, sizes, 0)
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
        pull, mass = expected_pull(beyond, beyond.plain, tau, where(moving, 1.0, 0.0))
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
