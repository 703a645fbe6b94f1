"""Sums over a person's answers, and their posterior chances of lying above each cut."""

from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, is_sparse, row_cells
from fastrt.irt.kernels.bundles import STRIDE, Bundles
from fastrt.irt.kernels.patterns import list_outcomes
from fastrt.irt.kernels.posterior import BASE, WEIGHTS, Window, exponentiate, find_heights
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel
from fastrt.runtime.numerics import scratch, span
from fastrt.runtime.simd import LANES, lane_sum, load, splat, store, where

_DEPTH = 14.0  # in log posterior
_FACTOR, _OFFSET = range(2)


class Posteriors(NamedTuple):
    log_chances: Floats  # by outcome and node; the last row is the prior's
    score_zero: Ints  # by item, the outcome of score 0; −1 if it does not count
    above: Floats  # by cut and node: the weights that integrate from the cut upwards
    concave: bool


class Tilts(NamedTuple):
    """The chances of those who answer every item, where Σ slope·score sets the posterior."""

    answers: int  # −1 where it does not
    lowest: float
    step: float
    chances: Floats  # by evenly spaced sum, and by cut


@Kernel
def answer_sums(
    part: int, parts: int, cells: Layout, factors: Floats, offsets: Floats, out: Floats
) -> None:
    """Σ factor·value + offset over each row's answers. Both are by item."""
    columns = scratch(2, cells.longest)
    for k in range(0 if is_sparse(cells) else cells.longest):
        columns[_FACTOR, k], columns[_OFFSET, k] = factors[cells.items[k]], offsets[cells.items[k]]
    for row in span(part, parts, cells.rows):
        start, count = row_cells(cells, row)
        if is_sparse(cells) or start + count + LANES > len(cells.values):
            out[row] = 0.0
            for k in range(count):
                value, item = cells.values[start + k], cell_item(cells, start, k)
                out[row] += factors[item] * value + offsets[item] if value >= 0 else 0.0
        else:
            total = splat(0.0)
            for k in range(0, count, LANES):
                values = load(cells.values, start + k)
                terms = values * load(columns, _FACTOR, k) + load(columns, _OFFSET, k)
                total += where(values < 0.0, 0.0, terms)
            out[row] = lane_sum(total)


@Kernel
def chances_above(
    part: int,
    parts: int,
    cells: Layout,
    grid: Posteriors,
    tilts: Tilts,
    answers: Ints,
    sums: Floats,
    out: Floats,
) -> None:
    """`out` is by row and cut. `sums` has each row's Σ slope·score, if there are `tilts`."""
    table, cuts = grid.log_chances, len(grid.above)
    work, window = scratch(WEIGHTS + 1, table.shape[1]), Window(0, LANES)
    found = np.empty(cells.longest + 1, np.int32)
    for node in range(0, table.shape[1], LANES):
        store(load(table, len(table) - 1, node), work, BASE, node)
    for row in span(part, parts, cells.rows):
        if answers[row] == tilts.answers:
            place = (sums[row] - tilts.lowest) / tilts.step
            at = int(place)
            for cut in range(cuts):
                low, high = tilts.chances[at, cut], tilts.chances[at + 1, cut]
                out[row, cut] = low + (place - at) * (high - low)
            continue
        count = list_outcomes(cells, row, grid.score_zero, found, 0)
        window, top = find_heights(table, found, 0, count, window, grid.concave, _DEPTH, work)
        share = 1 / exponentiate(window, top, work)
        for cut in range(cuts):
            total = splat(0.0)
            for node in range(window.low, window.high, LANES):
                total += load(work, WEIGHTS, node) * load(grid.above, cut, node)
            out[row, cut] = lane_sum(total) * share


@Kernel
def bundled_chances_above(
    part: int, parts: int, cells: Layout, bundles: Bundles, above: Floats, out: Floats
) -> None:
    """As `chances_above`, for dense rows."""
    patterns, weights = np.empty(len(bundles.all_zero), np.int64), scratch(1, len(bundles.nodes))
    columns = bundles.first_column
    for row in span(part, parts, cells.rows):
        start, whole = np.uint64(row_cells(cells, row)[0]), splat(0.0)
        for bundle in range(len(patterns)):
            pattern = bundles.all_zero[bundle]
            for k in range(np.uint64(columns[bundle]), np.uint64(columns[bundle + 1])):
                pattern += bundles.steps[k] * cells.values[start + k]
            patterns[bundle] = pattern
        for node in range(0, len(bundles.nodes), STRIDE):
            one, two = load(bundles.prior, node), load(bundles.prior, node + LANES)
            for bundle in range(len(patterns)):
                one *= load(bundles.chances, patterns[bundle], node)
                two *= load(bundles.chances, patterns[bundle], node + LANES)
            store(one, weights, 0, node)
            store(two, weights, 0, node + LANES)
            whole += one + two
        share = 1 / lane_sum(whole)
        for cut in range(len(above)):
            total = splat(0.0)
            for node in range(0, above.shape[1], LANES):
                total += load(weights, 0, node) * load(above, cut, node)
            out[row, cut] = lane_sum(total) * share


@Kernel
def place_in_levels(
    part: int,
    parts: int,
    scores: Floats,
    cuts: Floats,
    above: Floats,
    masses: Floats,
    levels: Ints,
    chances: Floats,
    totals: Floats,
) -> None:
    """Each row's level, or −1, and its chance. `totals` is by part: the weighted chances of being
    on the right side of each cut, then of being in the right level, and then the weight."""
    sums = np.zeros(len(cuts) + 2)
    for row in span(part, parts, len(scores)):
        if np.isnan(scores[row]):
            levels[row], chances[row] = -1, np.nan
            continue
        level, upper, lower = 0, 0.0, 1.0
        for cut in range(len(cuts)):
            chance, passed = min(max(above[row, cut], 0.0), 1.0), scores[row] >= cuts[cut]
            level += passed
            lower, upper = min(lower, chance if passed else 1.0), max(upper, chance * (not passed))
            sums[cut] += masses[row] * abs(chance - (not passed))
        levels[row], chances[row] = level, max(lower - upper, 0.0)
        sums[len(cuts)] += masses[row] * chances[row]
        sums[len(cuts) + 1] += masses[row]
    for at in range(len(sums)):
        totals[part, at] = sums[at]
