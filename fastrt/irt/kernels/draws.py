"""Posteriors under each person's own prior: their moments, and continuous draws from them.

Between two nodes a draw follows the straight line that joins the log posterior. The line falls
short by a factor that repeats from cell to cell, which leaves the moments as they are; where the
curvature varies, a cell's mass makes up for it. Random numbers are hashes of a person's key.
"""

from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, row_cells
from fastrt.io.kernels.keys import scrambled
from fastrt.irt.kernels.means import write_moments
from fastrt.irt.kernels.patterns import list_outcomes
from fastrt.irt.kernels.posterior import BASE, HEIGHTS, WEIGHTS, Window, exponentiate, find_heights
from fastrt.runtime.arrays import Array, Floats, Ints
from fastrt.runtime.compile import Kernel, inlined
from fastrt.runtime.numerics import exp, log, scratch, span
from fastrt.runtime.simd import (
    LANES,
    absolute,
    count_lanes,
    gather,
    lane_sum,
    load,
    maximum,
    splat,
    store,
    where,
)

_DEPTH = 22.0  # in log posterior
_RISE, _BELOW = WEIGHTS + 1, WEIGHTS + 2  # by cell: of the log posterior; the mass below it
_CELL, _MASS = range(2)  # by draw
_LEAST_RISE = 1e-5  # keeps a level cell from dividing 0 by 0
_GOLDEN = 0x1E3779B97F4A7C15


class Lattice(NamedTuple):
    nodes: Floats
    spacing: float
    log_chances: Floats  # by outcome and node
    score_zero: Ints  # by item, the outcome of score 0; −1 if it does not count
    concave: bool


class Priors(NamedTuple):
    """A mixture of normals with mean 0 and SD 1, moved and stretched for each person."""

    means: Floats
    sds: Floats
    groups: Ints
    components: Floats  # by group, a row each: the log of its share over its SD, its mean, its SD


class Findings(NamedTuple):
    """Those that are not wanted have no columns."""

    moments: Floats  # the mean and the SD, by person
    tally: Ints  # the answers and the status, likewise
    above: Floats  # by person and cut
    draws: Floats  # by person and draw


@Kernel
def add_rows_to_keys(
    part: int,
    parts: int,
    cells: Layout,
    item_keys: Array,
    facts: Array,
    keys: Array,
) -> None:
    """Hash each row's answers, in any order, and its column of `facts` into its key.

    All three are unsigned. `item_keys` is by item and score, after a column for no answer.
    """
    rows = span(part, parts, cells.rows)
    for row in rows:
        (start, count), total = row_cells(cells, row), keys[row]
        for k in range(count):
            score = np.int64(cells.values[np.uint64(start + k)])
            total += item_keys[np.uint64(cell_item(cells, start, k)), np.uint64(score + 1)]
        keys[row] = scrambled(total)
    for fact in range(len(facts)):
        for row in rows:
            keys[row] = scrambled(keys[row] + facts[fact, row] + np.uint64(_GOLDEN))


@inlined
def _fill_prior(priors: Priors, row: int, nodes: Floats, work: Floats) -> None:
    components = priors.components[priors.groups[row]]
    mean, scale = priors.means[row], 1 / priors.sds[row]
    for part in range(len(components)):
        level, centre, sharpness = components[part, 0], components[part, 1], 1 / components[part, 2]
        for node in range(0, len(nodes), LANES):
            z = ((load(nodes, node) - mean) * scale - centre) * sharpness
            height = level - 0.5 * z * z
            if part:
                other = load(work, BASE, node)
                height = maximum(height, other) + log(1.0 + exp(-absolute(height - other)))
            store(height, work, BASE, node)


@inlined
def _summarise(
    nodes: Floats, cuts: Floats, window: Window, work: Floats, count: int, row: int, out: Findings
) -> None:
    total = first = second = splat(0.0)
    for node in range(window.low, window.high, LANES):
        theta, weight = load(nodes, node), load(work, WEIGHTS, node)
        total, first = total + weight, first + weight * theta
        second += weight * theta * theta
    write_moments(total, first, second, count, row, out.moments, out.tally)
    for cut in range(len(cuts)):
        above = splat(0.0)
        for node in range(window.low, window.high, LANES):
            above += load(work, WEIGHTS, node) * load(cuts, cut, node)
        out.above[row, cut] = min(max(lane_sum(above) / lane_sum(total), 0.0), 1.0)


@inlined
def _accumulate(first: int, stop: int, top: float, work: Floats) -> float:
    """Fill the cells from `first` to `stop`, each named by its lower node. Returns their mass."""
    for cell in range(first, stop, LANES):
        lower, upper = load(work, HEIGHTS, cell), load(work, HEIGHTS, cell + 1)
        bend = lower + upper - load(work, HEIGHTS, cell - 1) - load(work, HEIGHTS, cell + 2)
        rise = where(absolute(upper - lower) > _LEAST_RISE, upper - lower, _LEAST_RISE)
        store(rise, work, _RISE, cell)
        store(exp(lower - top + bend * (1 / 24)) * (exp(rise) - 1.0) / rise, work, WEIGHTS, cell)
    total = 0.0
    for cell in range(np.uint64(first), np.uint64(stop)):
        work[_BELOW, cell] = total
        total += work[WEIGHTS, cell]
    store(np.inf, work, _BELOW, stop)
    return total


@inlined
def _draw(
    lattice: Lattice, key: np.uint64, window: Window, top: float, work: Floats, picks: Floats
) -> None:
    """Fill all of the row `_MASS` of `picks` with draws, by inverting the distribution."""
    first, stop = window.low + 1, window.high - 2
    total = _accumulate(first, stop, top, work)
    for draw in range(picks.shape[1]):
        bits = np.int64(scrambled(key + np.uint64(draw + 1) * np.uint64(_GOLDEN)) >> np.uint64(12))
        mass, cell = (bits + 0.5) * 2.0**-52 * total, first - 1
        for at in range(first, stop, LANES):
            cell += count_lanes(load(work, _BELOW, at) <= mass)
        picks[_CELL, draw] = cell
        picks[_MASS, draw] = (mass - work[_BELOW, cell]) / work[WEIGHTS, cell]
    for draw in range(0, picks.shape[1], LANES):
        cells = load(picks, _CELL, draw)
        rise = gather(work[_RISE], cells)
        within = log(1.0 + load(picks, _MASS, draw) * (exp(rise) - 1.0)) / rise
        store(gather(lattice.nodes, cells) + lattice.spacing * within, picks, _MASS, draw)


@Kernel
def personal_posteriors(
    part: int,
    parts: int,
    cells: Layout,
    rows: Ints,
    lattice: Lattice,
    priors: Priors,
    cuts: Floats,
    keys: Array,
    out: Findings,
) -> None:
    """For these `rows`. `cuts` has the weights that integrate upwards, by cut and node."""
    nodes, table, draws = lattice.nodes, lattice.log_chances, out.draws.shape[1]
    work, picks = scratch(_BELOW + 1, len(nodes) + 2 * LANES), scratch(2, draws)
    found, window = np.empty(cells.longest + 1, np.int32), Window(0, LANES)
    for at in span(part, parts, len(rows)):
        row = rows[at]
        _fill_prior(priors, row, nodes, work)
        count = list_outcomes(cells, row, lattice.score_zero, found, 0)
        window, top = find_heights(table, found, 0, count, window, lattice.concave, _DEPTH, work)
        if out.moments.size:
            exponentiate(window, top, work)
            _summarise(nodes, cuts, window, work, count, row, out)
        if draws:
            _draw(lattice, keys[row], window, top, work, picks)
            for draw in range(draws):
                out.draws[row, draw] = picks[_MASS, draw]
