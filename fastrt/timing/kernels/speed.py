"""Working speed by iteratively reweighted means (Hong, Rebouças and Cheng's Algorithm 1)."""

from typing import Any, NamedTuple

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.tiles import Tile, load_tile, longest_times, new_tile, write_cells
from fastrt.data.statuses import NO_SOLUTION, NOT_CONVERGED, OK, RESTARTED
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, helper, inlined
from fastrt.runtime.numerics import (
    BISQUARE,
    HUBER,
    UNWEIGHTED,
    robust_weight,
    scratch,
    share,
    weighted_precision,
)
from fastrt.runtime.simd import (
    LANES,
    Vec,
    absolute,
    count_lanes,
    lane,
    lane_max,
    lane_numbers,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where,
)
from fastrt.timing.kernels.censored import (
    COUNT,
    MARGIN,
    Beyond,
    censor,
    expected_details,
    expected_pull,
    new_beyond,
)
from fastrt.timing.kernels.scatter import CUT, Scaling, capped_squares, scatter, widening


class Settings(NamedTuple):
    rule: int  # the weight function
    tuning: float
    tolerance: float
    most_updates: int
    variance_factor: float  # the variance times Σwα²


class Outputs(NamedTuple):
    numbers: Floats  # rows of speed, error, ML speed and longest time; `scatter`'s two may follow
    tally: Ints  # rows of times, updates and status
    details: Floats  # rows of residual and weight, or empty


# The rows of a state matrix, whose columns are the lanes of a tile.
TAU, MASS, UPDATES, MOVING, INFORMATION, STATUS, SQUARES, ROW, WIDTH, TIMES = range(10)
# A sum that starts here rounds every term alike, so missing cells cannot change its last bits.
_GRID = 2.0**30
USUAL_ROWS = 4  # of `Outputs.numbers`
_STRAGGLERS, _LEFT_WAITING = 3, 4  # the lanes that may still move when a tile or the queue is left


@inlined
def _pull(
    tile: Tile, trust: Floats, width: int, tau: Vec, rule: int, tuning: float, trusted: bool
) -> tuple[Vec, Vec, Vec]:
    """Also Σ min(r², tuning²), for which plain bisquare needs only one more addition."""
    gaps, alphas = tile.gaps, tile.alphas
    pull, mass, slack = splat(0.0), splat(0.0), splat(_GRID)
    for k in range(width):
        # Flat subscripts and this sign each spare AVX2 two instructions.
        alpha, distance = load(alphas, 0, k * LANES), tau - load(gaps, 0, k * LANES)
        weight = weighted_precision(alpha, distance, rule, tuning)
        if trusted:
            weight *= load(trust, k)
        elif rule == BISQUARE:
            residual = alpha * distance
            slack += maximum(tuning * tuning - residual * residual, 0.0 * tuning)
        pull -= weight * distance
        mass += weight
    return pull, mass, _GRID + width * tuning * tuning - slack


@helper
def _weighted_median(tile: Tile, width: int, information: Vec) -> Vec:
    """The smallest gap with half of Σα² at or below it, by bisection."""
    gaps, alphas = tile.gaps, tile.alphas
    low, high = splat(-2048.0), splat(2048.0)
    for _ in range(64):
        middle = 0.5 * (low + high)
        below = splat(0.0)
        for k in range(width):
            below += where(load(gaps, k) <= middle, load(alphas, k) * load(alphas, k), 0.0)
        enough = below >= (0.5 - 1e-12) * information
        low, high = where(enough, low, middle), where(enough, middle, high)
    median = splat(-np.inf)
    for k in range(width):
        candidate = (load(alphas, k) > 0.0) & (load(gaps, k) <= high)
        median = where(candidate, maximum(load(gaps, k), median), median)
    return median


@helper
def reweight(
    tile: Tile,
    trust: Floats,
    beyond: Beyond | None,
    width: int,
    state: Floats,
    settings: Settings,
    leave: int,
) -> None:
    """Update the moving lanes until at most `leave` of them still move.

    `trust` is empty, or holds a factor for each cell's bisquare weight.
    """
    rule, tuning, most = settings.rule, settings.tuning, settings.most_updates
    unit = 1.0 / lane(weighted_precision(splat(1.0), splat(0.0), rule, tuning), 0)
    # 0 or 1. Each update waits for the last, and AVX2 is slow to keep and combine masks.
    tau, moving = load(state, TAU), load(state, MOVING)
    while count_lanes(moving > 0.0) > leave:
        if rule == HUBER:  # Copies of the loop, so that none tests the rule for each cell.
            pull, mass, squares = _pull(tile, trust, width, tau, HUBER, tuning, False)
        elif trust.size:
            pull, mass, squares = _pull(tile, trust, width, tau, BISQUARE, tuning, True)
        else:
            pull, mass, squares = _pull(tile, trust, width, tau, BISQUARE, tuning, False)
        status, margin = load(state, STATUS), load(state, INFORMATION)
        if beyond is not None:  # Censored times alone would pull the speed down for ever.
            margin = load(beyond.lanes, MARGIN)
            lost = (moving * load(beyond.lanes, COUNT) > 0.0) & (mass == 0.0)
            lost = lost & ((status != OK) | (margin <= 0.0))
            status, moving = where(lost, NO_SOLUTION, status), where(lost, 0.0, moving)
        stranded = (moving > 0.0) & (mass == 0.0)
        if count_lanes(mass == 0.0) and count_lanes(stranded & (status == OK)):
            tau = where(stranded, _weighted_median(tile, width, margin), tau)
            store(where(stranded, RESTARTED, status), state, STATUS)
            continue
        if beyond is not None:
            more_pull, more_mass = expected_pull(beyond, beyond.table, tau, moving)
            pull, mass = pull + more_pull * (1.0 / unit), mass + more_mass * (1.0 / unit)
        step = where(moving * mass > 0.0, pull / mass, 0.0)
        tau += step
        updates = load(state, UPDATES) + moving
        store(updates, state, UPDATES)
        store(where(moving > 0.0, mass * unit, load(state, MASS)), state, MASS)
        store(where(moving > 0.0, squares, load(state, SQUARES)), state, SQUARES)
        unsettled = where(absolute(step) >= settings.tolerance, moving, 0.0)
        moving = unsettled * minimum(most - updates, 1.0)
        store(where(unsettled > moving, NOT_CONVERGED, status), state, STATUS)
    store(tau, state, TAU)
    store(moving, state, MOVING)


@inlined
def iterate(
    tile: Tile, trust: Floats, width: int, state: Floats, settings: Settings, leave: int
) -> None:
    """`reweight` without censored times."""
    reweight(tile, trust, None, width, state, settings, leave)


@inlined
def begin(state: Floats, tau: Vec, information: Vec, status: Vec, rule: int) -> None:
    store(0.0, state, MASS)
    store(0.0, state, UPDATES)
    store(0.0, state, SQUARES)
    store(tau, state, TAU)
    store(where(status == OK, rule != UNWEIGHTED, 0.0), state, MOVING)
    store(information, state, INFORMATION)
    store(status, state, STATUS)


@inlined
def variance(state: Floats, settings: Settings) -> Vec:
    robust = where(load(state, UPDATES) > 0.0, settings.variance_factor / load(state, MASS), 0.0)
    return maximum(robust, 1.0 / load(state, INFORMATION))


@inlined
def own_factor(
    tile: Tile,
    trust: Floats,
    beyond: Beyond | None,
    width: int,
    state: Floats,
    count: Vec,
    settings: Settings,
    scaling: Scaling,
) -> Vec:
    """On the variance, for each person's steadiness."""
    if scaling.prior == np.inf:
        return splat(scaling.level)
    tau, squares = load(state, TAU), load(state, SQUARES)
    if trust.size or settings.rule != BISQUARE or settings.tuning != CUT:
        squares, discounted = capped_squares(tile, trust, width, tau, scaling.cap)
        count -= discounted
    squares, freedom = scatter(squares, count, beyond, tau, scaling)
    return widening(squares, freedom, scaling)


@inlined
def write_persons(
    first: int, state: Floats, variances: Vec, tau_ml: Vec, count: Vec, out: Outputs
) -> None:
    numbers, tally = out.numbers, out.tally
    estimated = load(state, STATUS) <= NOT_CONVERGED
    store(where(estimated, load(state, TAU), np.nan), numbers, 0, first)
    store(where(estimated, sqrt(variances), np.nan), numbers, 1, first)
    store(
        where(estimated | (load(state, STATUS) == NO_SOLUTION), tau_ml, np.nan), numbers, 2, first
    )
    store(count, tally, 0, first)
    store(load(state, UPDATES), tally, 1, first)
    store(load(state, STATUS), tally, 2, first)


@helper
def write_details(
    cells: Layout,
    first: int,
    tile: Tile,
    trust: Floats,
    beyond: Beyond | None,
    width: int,
    settings: Settings,
    out: Outputs,
) -> None:
    """Store each cell's residual and weight. Overwrites the tile."""
    gaps, alphas = tile.gaps, tile.alphas
    tau = load(out.numbers, 0, first)
    for k in range(width):
        residual = where(load(alphas, k) > 0.0, load(alphas, k) * (tau - load(gaps, k)), np.nan)
        weight = robust_weight(residual, settings.rule, settings.tuning)
        if trust.size:
            weight *= load(trust, k)
        store(residual, gaps, k)
        store(where(residual == residual, weight, np.nan), alphas, k)
    if beyond is not None:
        expected_details(beyond, tau, gaps, alphas)
    write_cells(cells, first, gaps, out.details[0])
    write_cells(cells, first, alphas, out.details[1])


@inlined
def _finish(
    queue: Tile, waiting: Floats, leave: int, settings: Settings, scaling: Scaling, out: Outputs
) -> None:
    """Update the queue until at most `leave` still move, and write all its results so far."""
    numbers, tally = out.numbers, out.tally
    width = int(lane_max(load(waiting, WIDTH)))
    iterate(queue, waiting[:0], width, waiting, settings, leave)
    count = load(waiting, TIMES)
    factor = own_factor(queue, waiting[:0], None, width, waiting, count, settings, scaling)
    error = sqrt(variance(waiting, settings) * factor)
    for slot in range(LANES):
        row = np.uint64(np.int64(waiting[ROW, slot]))
        numbers[0, row], numbers[1, row] = waiting[TAU, slot], lane(error, slot)
        tally[1, row], tally[2, row] = waiting[UPDATES, slot], waiting[STATUS, slot]


@inlined
def _first_lane(state: Floats, moving: float) -> int:
    """That moves, or that does not. `LANES` if there is none."""
    first = LANES
    for person in range(LANES - 1, -1, -1):
        first = person if state[MOVING, person] == moving else first
    return first


@inlined
def _move(tile: Tile, state: Floats, person: int, queue: Tile, waiting: Floats, slot: int) -> None:
    width = int(state[WIDTH, person])
    for at in range(0, width * LANES, LANES):  # Flat subscripts need no multiplication.
        queue.gaps.flat[at + slot] = tile.gaps.flat[at + person]
        queue.alphas.flat[at + slot] = tile.alphas.flat[at + person]
    for k in range(width, int(waiting[WIDTH, slot])):
        queue.alphas[k, slot] = 0.0
    for row in range(TIMES + 1):
        waiting[row, slot] = state[row, person]


@inlined
def _enqueue(
    tile: Tile,
    state: Floats,
    queue: Tile,
    waiting: Floats,
    last: bool,
    settings: Settings,
    scaling: Scaling,
    out: Outputs,
) -> None:
    """Move the lanes that still move to the queue. After the `last` tile, empty that."""
    while True:
        person, slot = _first_lane(state, 1.0), _first_lane(waiting, 0.0)
        if person < LANES and slot < LANES:
            _move(tile, state, person, queue, waiting, slot)
            state[MOVING, person] = 0.0
        elif person < LANES or (last and _first_lane(waiting, 1.0) < LANES):
            _finish(queue, waiting, _LEFT_WAITING if person < LANES else 0, settings, scaling, out)
        else:
            break


@Kernel
def speeds(
    part: int,
    parts: int,
    layout: tuple[Any, ...],
    alpha: Floats,
    beta: Floats,
    chosen: tuple[tuple[Any, ...], tuple[float, ...]],
    censoring: tuple[Floats, Floats, Floats] | None,
    arrays: tuple[Floats, Ints, Floats],
) -> None:
    """Aberrant persons take several times as many updates as the rest. So that they do not
    hold up a whole tile, they wait in a second one until that is full."""
    # Numba takes far longer to recognise named tuples than plain ones.
    cells, out = Layout(*layout), Outputs(*arrays)
    settings, scaling = Settings(*chosen[0]), Scaling(*chosen[1])
    tile, state, beyond = new_tile(cells), scratch(TIMES + 1, LANES), new_beyond(cells, censoring)
    detailed, no_trust = out.details.size > 0, state[:0]
    start, stop = share(part, parts, cells.rows)
    leave = 0 if detailed or stop - start <= LANES or censoring is not None else _STRAGGLERS
    queue, waiting = (new_tile(cells), scratch(TIMES + 1, LANES)) if leave else (tile, state)
    store(cells.rows, waiting, ROW)  # Empty slots write to the outputs' padding.
    for first in range(start, stop, LANES):
        width, status, count, information, tau_ml = load_tile(cells, first, alpha, beta, tile)
        store(longest_times(cells, tile), out.numbers, 3, first)
        if censoring is not None:
            loaded = status, count, information, tau_ml
            status, information, tau_ml = censor(cells, tile, width, beyond, loaded)
        begin(state, tau_ml, information, status, settings.rule)
        reweight(tile, no_trust, beyond, width, state, settings, leave)
        factor = own_factor(tile, no_trust, beyond, width, state, count, settings, scaling)
        write_persons(first, state, variance(state, settings) * factor, tau_ml, count, out)
        if len(out.numbers) > USUAL_ROWS:
            squares, _ = capped_squares(tile, no_trust, width, tau_ml, scaling.cap)
            squares, freedom = scatter(squares, count, beyond, tau_ml, scaling)
            store(squares, out.numbers, USUAL_ROWS, first)
            store(freedom, out.numbers, USUAL_ROWS + 1, first)
        if detailed:
            write_details(cells, first, tile, no_trust, beyond, width, settings, out)
        if leave:
            store(first + lane_numbers(), state, ROW)
            store(width, state, WIDTH)
            store(count, state, TIMES)
            _enqueue(tile, state, queue, waiting, first + LANES >= stop, settings, scaling, out)
