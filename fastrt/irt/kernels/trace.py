"""The persons' part in the gradient of tr(j⁻¹e), the penalty of empirical bias reduction.

With M = j⁻¹ej⁻¹, the derivatives g, H, T of a person's log-likelihood at a node, their sampling
weight ρ and r = (ρj⁻¹ − M)ψ, each person adds

    E tr(M T) + E[(f − E f)·g] + 2 E[H(Mg + r)],    f = tr(M H) + gᵀMg + 2gᵀr.

This kernel sums f − E f into `pushes`, by outcome, and Mg + r into `pulls`, by line. The items and
the population then bring their own g, H and T.
"""

from typing import NamedTuple

import numpy as np

from fastrt.irt.kernels.items import Slots
from fastrt.irt.kernels.patterns import Outcomes, Packed
from fastrt.irt.kernels.posterior import BASE, WEIGHTS, Window
from fastrt.irt.kernels.runs import (
    count_row,
    departures_of,
    posterior,
    rebase,
    restore,
    rows_in,
    settle,
    typical_of,
)
from fastrt.irt.kernels.scores import (
    PRESENT,
    Lines,
    RunSums,
    Tables,
    add_to_run,
    clear_sums,
    finish_sums,
    list_lines,
    new_lines,
    new_run_sums,
    rebase_lines,
    widened,
)
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import Kernel, helper, inlined
from fastrt.runtime.numerics import add_to, aligned_copy, scratch
from fastrt.runtime.simd import LANES, Vec, lane_sum, load, splat, store

_SHARED, _FORCE, _PUSHED = range(PRESENT + 1, PRESENT + 4)


class Turned(NamedTuple):
    """A matrix, its product with g₀ by parameter and node, and g₀ᵀ times that."""

    matrix: Floats
    base: Floats
    nodes: Floats


@inlined
def _multiply(
    matrix: Floats,
    rows: Ints,
    columns: Ints,
    right: Floats,
    sources: Ints,
    window: Window,
    out: Floats,
) -> None:
    """out = matrix[rows, columns]·right[sources]. It spills over to whole fours of rows."""
    last = len(rows) - 1
    for first in range(0, len(rows), 4):
        one, two = (
            np.uint64(rows[np.uint64(first)]),
            np.uint64(rows[np.uint64(min(first + 1, last))]),
        )
        three = np.uint64(rows[np.uint64(min(first + 2, last))])
        four = np.uint64(rows[np.uint64(min(first + 3, last))])
        for node in range(window.low, window.high, LANES):
            sum1 = sum2 = sum3 = sum4 = splat(0.0)
            for line in range(np.uint64(len(columns))):
                factor, column = load(right, sources[line], node), np.uint64(columns[line])
                sum1, sum2 = (
                    sum1 + matrix[one, column] * factor,
                    sum2 + matrix[two, column] * factor,
                )
                sum3 += matrix[three, column] * factor
                sum4 += matrix[four, column] * factor
            store(sum1, out, first, node)
            store(sum2, out, first + 1, node)
            store(sum3, out, first + 2, node)
            store(sum4, out, first + 3, node)


@helper
def _turn(turned: Turned, everyone: Ints, lines: Floats, base: Lines, shared: int) -> None:
    nodes = len(turned.nodes)
    _multiply(
        turned.matrix,
        everyone,
        base.places[:shared],
        lines,
        base.sources,
        Window(0, nodes),
        turned.base,
    )
    for one in range(0, nodes, 2):
        for node in range(0, nodes, LANES):
            even = odd = splat(0.0)
            for line in range(np.uint64(shared)):
                factor, source = (
                    load(turned.base, base.places[line], node),
                    np.uint64(base.sources[line]),
                )
                even += lines[source, np.uint64(one)] * factor
                odd += lines[source, np.uint64(one + 1)] * factor
            store(even, turned.nodes, one, node)
            store(odd, turned.nodes, one + 1, node)


@inlined
def _through_nodes(matrix: Floats, window: Window, node: int, work: Floats) -> Vec:
    """The weights times a matrix by two nodes."""
    one = two = three = four = splat(0.0)
    for other in range(np.uint64(window.low), np.uint64(window.high), np.uint64(4)):
        second, third, fourth = other + np.uint64(1), other + np.uint64(2), other + np.uint64(3)
        one += work[WEIGHTS, other] * load(matrix, other, node)
        two += work[WEIGHTS, second] * load(matrix, second, node)
        three += work[WEIGHTS, third] * load(matrix, third, node)
        four += work[WEIGHTS, fourth] * load(matrix, fourth, node)
    return (one + two) + (three + four)


@inlined
def _pull_lines(
    own: Lines,
    count: int,
    window: Window,
    mass: float,
    weight: float,
    changes: Floats,
    sandwich: Turned,
    across: Turned,
    work: Floats,
    pulled: Floats,
    sums: RunSums,
    pulls: Floats,
) -> None:
    """Add Mg + r on the lines of Δ to `pulls`, and their terms to f."""
    places = own.places[:count]
    _multiply(sandwich.matrix, places, places, changes, own.sources, window, pulled)
    for line in range(np.uint64(count)):
        place, source, mean = np.uint64(places[line]), own.sources[line], own.means[line]
        rest, from_base = 0.0, splat(0.0)
        for other in range(np.uint64(count)):
            at = np.uint64(places[other])
            entry = weight * across.matrix[place, at] + (weight - 1) * sandwich.matrix[place, at]
            rest += entry * own.means[other]
        for node in range(window.low, window.high, LANES):
            mixed = weight * load(across.base, place, node) + (weight - 1) * load(
                sandwich.base, place, node
            )
            from_base += mixed * load(work, WEIGHTS, node)
            add_to(mixed * (2.0 * mean), work, _FORCE, node)
        rest += lane_sum(from_base)
        for node in range(window.low, window.high, LANES):
            outer, change = load(sandwich.base, place, node) + rest, load(changes, source, node)
            whole, share = outer + load(pulled, line, node), mass * load(work, WEIGHTS, node)
            add_to((outer + whole) * change, work, _FORCE, node)
            add_to(share * whole, pulls, source, node)
            add_to(share * change, sums.scores, place, node)  # type: ignore[arg-type]


@helper
def _settle_pulls(
    packed: Packed, outcomes: Outcomes, slots: Slots, run: int, sign: float, pulls: Floats
) -> None:
    """What pulls a departure's Δ pulls the typical outcome the other way. See `settle`."""
    for at in typical_of(packed, run):
        usual = packed.typical[at]
        item = outcomes.items[usual]
        for outcome in range(outcomes.first[item], outcomes.first[item + 1]):
            for slot in range(slots.first[item + 1] - slots.first[item] if outcome != usual else 0):
                for node in range(0, pulls.shape[1], LANES):
                    pull = load(pulls, slots.first_line[outcome] + slot, node)
                    add_to(sign * pull, pulls, slots.first_line[usual] + slot, node)


@helper
def _pull_base(
    matrix: Floats,
    everyone: Ints,
    base: Lines,
    shared: int,
    summed: Floats,
    window: Window,
    pulled: Floats,
    pulls: Floats,
) -> None:
    _multiply(matrix, base.places[:shared], everyone, summed, everyone, window, pulled)
    for line in range(shared):
        for node in range(window.low, window.high, LANES):
            add_to(load(pulled, line, node), pulls, base.sources[line], node)


@Kernel
def trace_sums(
    part: int,
    parts: int,
    packed: Packed,
    outcomes: Outcomes,
    slots: Slots,
    masses: Floats,
    weights: Floats,
    tables: Tables,
    matrices: Floats,
    traces: Floats,
    pushes: Floats,
    pulls: Floats,
) -> None:
    """`matrices` are M and j⁻¹ − M, and `traces` is tr(M H) by outcome and node."""
    table, lines, nodes, parameters = (
        tables.log_chances,
        tables.lines,
        traces.shape[1],
        matrices.shape[1],
    )
    changes, trace_changes, line_changes = (
        aligned_copy(table),
        aligned_copy(traces),
        aligned_copy(lines),
    )
    work, pulled = scratch(_PUSHED + 1, nodes), scratch(len(slots.places) + LANES, nodes)
    base, own = new_lines(len(slots.places)), new_lines(len(slots.places))
    sums = new_run_sums(parameters, nodes, 2 if len(weights) else 1)
    sandwich = Turned(matrices[0], scratch(parameters, nodes), scratch(nodes, nodes))
    across = Turned(matrices[1], scratch(parameters, nodes), scratch(nodes, nodes))
    everyone, window = np.zeros(parameters, np.int64), Window(0, LANES)
    own_pushes, own_pulls = pushes[part], pulls[part]
    for place in range(parameters):
        everyone[place] = place
    for run in range(len(packed.first_row) - 1):
        rows, covered = rows_in(packed, run, part, parts), Window(nodes, 0)
        if not len(rows):
            continue
        rebase(packed, outcomes, run, table, changes, work, BASE)
        rebase(packed, outcomes, run, traces, trace_changes, work, _SHARED)
        settle(packed, outcomes, run, 1.0, work, _PUSHED, own_pushes)
        _settle_pulls(packed, outcomes, slots, run, 1.0, own_pulls)
        shared = rebase_lines(packed, outcomes, slots, run, 1.0, lines, line_changes, base)
        _turn(sandwich, everyone, lines, base, shared)
        _turn(across, everyone, lines, base, shared)
        for node in range(nodes):
            work[_SHARED, node] += sandwich.nodes[node, node]
        for row in rows:
            window, total, _ = posterior(packed, row, changes, window, tables.concave, work)
            count = list_lines(packed, outcomes, slots, row, window, total, line_changes, work, own)
            mass, weight = masses[row], weights[row] if len(weights) else 1.0
            if shared:
                add_to_run(own, count, window, mass, weight, work, sums)
            covered, mean = widened(covered, window), splat(0.0)
            for node in range(window.low, window.high, LANES):
                force = load(work, _SHARED, node)
                for at in departures_of(packed, row):
                    force += load(trace_changes, packed.departures[at], node)
                if shared:
                    force += 2.0 * weight * _through_nodes(across.nodes, window, node, work)
                if shared and weight != 1:
                    force += 2.0 * (weight - 1) * _through_nodes(sandwich.nodes, window, node, work)
                store(force, work, _FORCE, node)
            _pull_lines(
                own,
                count,
                window,
                mass,
                weight,
                line_changes,
                sandwich,
                across,
                work,
                pulled,
                sums,
                own_pulls,
            )
            for node in range(window.low, window.high, LANES):
                mean += load(work, WEIGHTS, node) * load(work, _FORCE, node)
            for node in range(window.low, window.high, LANES):
                push = load(work, WEIGHTS, node) * (load(work, _FORCE, node) - lane_sum(mean))
                store(push, work, WEIGHTS, node)
            count_row(packed, row, window, mass, work, _PUSHED, own_pushes)
        finish_sums(lines, base, shared, covered, 1.0, work, sums)
        weighted = sums.averaged[-1]
        for place in range(parameters):
            for node in range(covered.low, covered.high, LANES):
                change = load(weighted, place, node) - load(sums.averaged, 0, place, node)
                add_to(change, sums.scores, place, node)
        _pull_base(sandwich.matrix, everyone, base, shared, sums.scores, covered, pulled, own_pulls)
        _pull_base(across.matrix, everyone, base, shared, weighted, covered, pulled, own_pulls)
        clear_sums(covered, work, sums)
        rebase_lines(packed, outcomes, slots, run, 0.0, lines, line_changes, base)
        _settle_pulls(packed, outcomes, slots, run, -1.0, own_pulls)
        settle(packed, outcomes, run, -1.0, work, _PUSHED, own_pushes)
        restore(packed, outcomes, run, table, changes)
        restore(packed, outcomes, run, traces, trace_changes)
