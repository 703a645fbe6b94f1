"""A row's score g by node, for second and third derivatives.

g is the typical row's g₀ plus the few lines Δ that the row's departures change. Whatever involves
g₀ is summed by node over a run, and multiplied out once at its end.
"""

from typing import NamedTuple

import numpy as np

from fastrt.irt.kernels.items import Slots
from fastrt.irt.kernels.patterns import Outcomes, Packed
from fastrt.irt.kernels.posterior import WEIGHTS, Window
from fastrt.irt.kernels.runs import departures_of, typical_of
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import allocating, helper, inlined
from fastrt.runtime.numerics import add_to, padded, scratch
from fastrt.runtime.simd import LANES, lane_sum, load, splat, store

PRESENT = WEIGHTS + 1  # the row of a scratch matrix with the run's mass by node


class Tables(NamedTuple):
    log_chances: Floats  # by outcome and node
    lines: Floats  # first derivatives; see `Slots`
    concave: bool


class Lines(NamedTuple):
    """Some entries of a score."""

    sources: Ints  # in a table of lines
    places: Ints  # among the parameters
    means: Floats  # under the posterior


class RunSums(NamedTuple):
    """By parameter and node, with posterior weights w, ψ = E g and a row's mass m. With sampling
    weights ρ, the last two have a second layer for m·ρ."""

    scores: Floats  # Σ m·w·g
    averaged: Floats  # Σ m·w·ψ
    pairs: Floats  # Σ m·w·wᵀ, by two nodes


@allocating
def new_lines(most: int) -> Lines:
    return Lines(np.zeros(most, np.int64), np.zeros(most, np.int64), np.zeros(most))


@allocating
def new_run_sums(parameters: int, nodes: int, layers: int) -> RunSums:
    rows = padded(parameters)
    averaged = scratch(layers * rows, nodes).reshape(layers, rows, nodes)
    pairs = scratch(layers * nodes, nodes).reshape(layers, nodes, nodes)
    return RunSums(scratch(rows, nodes), averaged, pairs)


@helper
def rebase_lines(
    packed: Packed,
    outcomes: Outcomes,
    slots: Slots,
    run: int,
    share: float,
    lines: Floats,
    changes: Floats,
    base: Lines,
) -> int:
    """List g₀ in `base`, and return its number of lines. With a `share` of 1, `changes` gets what
    each departure adds to it; a share of 0 undoes that."""
    count = 0
    for at in typical_of(packed, run):
        item = outcomes.items[packed.typical[at]]
        for slot in range(slots.first[item + 1] - slots.first[item]):
            usual = base.sources[count] = slots.first_line[packed.typical[at]] + slot
            base.places[count], count = slots.places[slots.first[item] + slot], count + 1
            for outcome in range(outcomes.first[item], outcomes.first[item + 1]):
                line = slots.first_line[outcome] + slot
                for node in range(0, lines.shape[1], LANES):
                    change = load(lines, line, node) - share * load(lines, usual, node)
                    store(change, changes, line, node)
    return count


@helper
def clear_sums(window: Window, work: Floats, sums: RunSums) -> None:
    for node in range(window.low, window.high, LANES):
        store(0.0, work, PRESENT, node)
        for place in range(len(sums.scores)):
            store(0.0, sums.scores, place, node)
        for layer in range(len(sums.pairs)):
            for place in range(len(sums.scores)):
                store(0.0, sums.averaged, layer, place, node)
            for other in range(window.low, window.high):
                store(0.0, sums.pairs, layer, other, node)


@inlined
def list_lines(
    packed: Packed,
    outcomes: Outcomes,
    slots: Slots,
    row: int,
    window: Window,
    total: float,
    changes: Floats,
    work: Floats,
    own: Lines,
) -> int:
    """Scale the weights to a sum of 1, list Δ in `own`, and return its number of lines."""
    for node in range(window.low, window.high, LANES):
        store(load(work, WEIGHTS, node) * (1.0 / total), work, WEIGHTS, node)
    count = np.uint64(0)
    for at in departures_of(packed, row):
        outcome = np.uint32(packed.departures[at])
        item, line = np.uint32(outcomes.items[outcome]), slots.first_line[outcome]
        for slot in range(np.uint64(slots.first[item]), np.uint64(slots.first[item + 1])):
            own.sources[count], own.places[count] = line, slots.places[slot]
            count, line = count + np.uint64(1), line + 1
    for entry in range(count):
        mean = splat(0.0)
        for node in range(window.low, window.high, LANES):
            mean += load(changes, own.sources[entry], node) * load(work, WEIGHTS, node)
        own.means[entry] = lane_sum(mean)
    return int(np.int64(count))


@inlined
def add_to_run(
    own: Lines, count: int, window: Window, mass: float, weight: float, work: Floats, sums: RunSums
) -> None:
    """Add a row's share of the sums, but for `scores` and for g₀."""
    for node in range(window.low, window.high, LANES):
        share = mass * load(work, WEIGHTS, node)
        add_to(share, work, PRESENT, node)
        for layer in range(len(sums.pairs)):
            for line in range(np.uint64(count)):
                at = layer, own.places[line], node
                store(load(sums.averaged, *at) + share * own.means[line], sums.averaged, *at)
            # The upper blocks alone; `finish_sums` mirrors them.
            for first in range(np.uint64(window.low), np.uint64(node + LANES), np.uint64(LANES)):
                for offset in range(np.uint64(LANES)):
                    other = first + offset
                    amount = load(sums.pairs, layer, other, node) + share * work[WEIGHTS, other]
                    store(amount, sums.pairs, layer, other, node)
            share *= weight


@helper
def finish_sums(
    lines: Floats,
    base: Lines,
    count: int,
    window: Window,
    share: float,
    work: Floats,
    sums: RunSums,
) -> None:
    """Add this share of g₀'s part."""
    for layer in range(len(sums.pairs) if count else 0):
        for one in range(window.low, window.high):
            for other in range(window.low, one // LANES * LANES):
                sums.pairs[layer, one, other] = sums.pairs[layer, other, one]
        for line in range(count):
            place, source = base.places[line], np.uint64(base.sources[line])
            for node in range(window.low, window.high, LANES):
                even = odd = splat(0.0)
                for other in range(np.uint64(window.low), np.uint64(window.high), np.uint64(2)):
                    second = other + np.uint64(1)
                    even += lines[source, other] * load(sums.pairs, layer, other, node)
                    odd += lines[source, second] * load(sums.pairs, layer, second, node)
                amount = load(sums.averaged, layer, place, node) + share * (even + odd)
                store(amount, sums.averaged, layer, place, node)
                if layer == 0:
                    here = load(work, PRESENT, node) * load(lines, source, node)
                    add_to(share * here, sums.scores, place, node)


@inlined
def widened(window: Window, other: Window) -> Window:
    return Window(min(window.low, other.low), max(window.high, other.high))
