"""Posterior expectations given a summed score, by Lord and Wingersky's recursion."""

from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, row_cells
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, helper
from fastrt.runtime.numerics import add_to, clear, scratch, span
from fastrt.runtime.simd import LANES, lane_sum, load, store

_FLOOR = 1e-270  # keeps products clear of subnormal numbers, which are slow


class Recursion(NamedTuple):
    chances: Floats  # by outcome and node
    prior: Floats  # by node, on any scale
    functions: Floats  # by node, whose expectations are wanted; the first is 1
    score_zero: Ints  # by item, the outcome of score 0; −1 if it does not count
    scores: Ints  # by item, how many it has
    points: Ints  # by outcome
    most: Ints  # by item, its highest points


class Wanted(NamedTuple):
    """Rows with the same items have the same key, and stand together."""

    rows: Ints
    keys: Floats
    sums: Ints


@helper
def _expect(
    test: Recursion, items: Ints, count: int, least: int, most: int, work: Floats, totals: Floats
) -> None:
    """Integrate the functions for each sum from `least` to `most`, lane by lane.

    Only those partial sums are followed that can still end there.
    """
    clear(totals, most - least + 1, totals.shape[1])
    whole = 0
    for k in range(count):
        whole += test.most[items[k]]
    for node in range(0, len(test.prior), LANES):
        low, high, left, old, new = 0, 0, whole, 0, LANES
        store(load(test.prior, node), work, 0, old)
        for k in range(count):
            item = items[k]
            left -= test.most[item]
            first, last = max(least - left, 0), min(high + test.most[item], most)
            for total in range(first, last + 1):
                store(_FLOOR, work, total, new)
            for outcome in range(test.score_zero[item], test.score_zero[item] + test.scores[item]):
                chance, gain = load(test.chances, outcome, node), test.points[outcome]
                for total in range(max(first, low + gain), min(last, high + gain) + 1):
                    add_to(chance * load(work, total - gain, old), work, total, new)
            low, high, old, new = first, last, new, old
        for total in range(low, high + 1):
            for function in range(len(test.functions)):
                term = load(work, total, old) * load(test.functions, function, node)
                add_to(term, totals, total - least, function * LANES)


@Kernel
def summed_expectations(
    part: int, parts: int, cells: Layout, test: Recursion, wanted: Wanted, out: Floats
) -> None:
    """`out` is by wanted row, and by function after the first."""
    highest, own = 0, span(part, parts, len(wanted.rows))
    for at in own:
        highest = max(highest, wanted.sums[at])
    work, totals = (
        scratch(highest + 1, 2 * LANES),
        scratch(highest + 1, len(test.functions) * LANES),
    )
    items, stamps = np.empty(cells.longest, np.int64), np.full(len(test.most), -1)
    stamp, held, least, most = -2, -1, 0, -1  # of the set of items whose totals are at hand
    for at in own:
        start, width = row_cells(cells, wanted.rows[at])
        count = known = 0
        for k in range(width):
            item = cell_item(cells, start, k)
            if cells.values[start + k] >= 0 and test.score_zero[item] >= 0:
                items[count], count, known = item, count + 1, known + (stamps[item] == stamp)
        if not (count == known == held and least <= wanted.sums[at] <= most):
            stamp, held, least, most = at, count, wanted.sums[at], wanted.sums[at]
            for k in range(count):
                stamps[items[k]] = stamp
            for later in range(at + 1, own.stop):
                if wanted.keys[later] != wanted.keys[at]:
                    break
                least, most = min(least, wanted.sums[later]), max(most, wanted.sums[later])
            _expect(test, items, count, least, most, work, totals)
        share = 1 / lane_sum(load(totals, wanted.sums[at] - least, 0))
        for function in range(1, len(test.functions)):
            total = lane_sum(load(totals, wanted.sums[at] - least, function * LANES))
            out[at, function - 1] = total * share
