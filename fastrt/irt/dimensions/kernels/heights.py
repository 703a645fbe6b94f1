"""From packed rows to each trait's likelihood by node, and from posteriors back to counts.

Arrays by person and node hold the first trait's rows, then the second's, and so on.
"""

from typing import NamedTuple

import numpy as np

from fastrt.irt.kernels.patterns import Outcomes, Packed
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import helper, serial
from fastrt.runtime.numerics import add_to, clear, exp, scratch
from fastrt.runtime.simd import LANES, lane_max, load, splat, store, where


class Chunk(NamedTuple):
    """Some rows, and the runs that hold them. The ends are exclusive."""

    first: int
    last: int
    first_run: int
    last_run: int


@helper
def _fill_usual(packed: Packed, outcomes: Outcomes, run: int, usual: Ints) -> None:
    for item in range(len(usual)):
        usual[item] = outcomes.first[item]
    for at in range(packed.first_typical[run], packed.first_typical[run + 1]):
        usual[outcomes.items[packed.typical[at]]] = packed.typical[at]


@helper
def _rows_of(packed: Packed, chunk: Chunk, run: int) -> range:
    first, last = packed.first_row[run], packed.first_row[run + 1]
    return range(max(first, chunk.first), min(last, chunk.last))


@helper
def _exponentiate(heights: Floats, line: int, headroom: float) -> float:
    peak = load(heights, line, 0)
    for node in range(LANES, heights.shape[1], LANES):
        own = load(heights, line, node)
        peak = where(own > peak, own, peak)
    shift, floor = lane_max(peak) - headroom, splat(-headroom)
    for node in range(0, heights.shape[1], LANES):
        own = load(heights, line, node) - shift
        store(exp(where(own > floor, own, floor)), heights, line, node)
    return float(shift)


@serial
def fill_heights(
    packed: Packed,
    outcomes: Outcomes,
    traits: Ints,
    chunk: Chunk,
    table: Floats,
    headroom: float,
    heights: Floats,
    shifts: Floats,
) -> None:
    """Likelihoods within e^±headroom. The logs of the factors taken out add to `shifts`."""
    size, nodes = chunk.last - chunk.first, table.shape[1]
    count = len(heights) // size
    usual, base = np.empty(len(traits), np.int64), scratch(count, nodes)
    for run in range(chunk.first_run, chunk.last_run):
        _fill_usual(packed, outcomes, run, usual)
        clear(base, count, nodes)
        for at in range(packed.first_typical[run], packed.first_typical[run + 1]):
            outcome = packed.typical[at]
            for node in range(0, nodes, LANES):
                add_to(load(table, outcome, node), base, traits[outcomes.items[outcome]], node)
        for row in _rows_of(packed, chunk, run):
            person = row - chunk.first
            for trait in range(count):
                for node in range(0, nodes, LANES):
                    store(load(base, trait, node), heights, trait * size + person, node)
            for at in range(packed.first_departure[row], packed.first_departure[row + 1]):
                outcome = packed.departures[at]
                item = outcomes.items[outcome]
                line, other = traits[item] * size + person, usual[item]
                for node in range(0, nodes, LANES):
                    change = load(table, outcome, node) - load(table, other, node)
                    add_to(change, heights, line, node)
            for trait in range(count):
                shifts[person] += _exponentiate(heights, trait * size + person, headroom)


@serial
def add_counts(
    packed: Packed,
    outcomes: Outcomes,
    traits: Ints,
    chunk: Chunk,
    masses: Floats,
    marginals: Floats,
    counts: Floats,
) -> None:
    """Add each person's posterior, times their mass, to their outcomes on that trait."""
    size, nodes = chunk.last - chunk.first, counts.shape[1]
    count = len(marginals) // size
    usual, total = np.empty(len(traits), np.int64), scratch(count, nodes)
    for run in range(chunk.first_run, chunk.last_run):
        _fill_usual(packed, outcomes, run, usual)
        clear(total, count, nodes)
        for row in _rows_of(packed, chunk, run):
            person, mass = row - chunk.first, masses[row - chunk.first]
            for trait in range(count):
                for node in range(0, nodes, LANES):
                    add_to(mass * load(marginals, trait * size + person, node), total, trait, node)
            for at in range(packed.first_departure[row], packed.first_departure[row + 1]):
                outcome = packed.departures[at]
                item = outcomes.items[outcome]
                line, other = traits[item] * size + person, usual[item]
                for node in range(0, nodes, LANES):
                    share = mass * load(marginals, line, node)
                    add_to(share, counts, outcome, node)
                    add_to(-1.0 * share, counts, other, node)
        for at in range(packed.first_typical[run], packed.first_typical[run + 1]):
            outcome = packed.typical[at]
            for node in range(0, nodes, LANES):
                add_to(load(total, traits[outcomes.items[outcome]], node), counts, outcome, node)
