"""The sums from which the observed information j and the products of scores e follow:

j = −Σ (E H + E ggᵀ − ψψᵀ),    e = Σ ψψᵀ,    where ψ = E g.
"""

from typing import NamedTuple

import numpy as np

from fastrt.irt.kernels.items import Slots
from fastrt.irt.kernels.patterns import Outcomes, Packed
from fastrt.irt.kernels.posterior import BASE, WEIGHTS, Window
from fastrt.irt.kernels.runs import departures_of, deposit, posterior, rebase, restore, rows_in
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
from fastrt.runtime.simd import LANES, absolute, lane_sum, load, splat, store

_PRODUCT = PRESENT + 1
_BATCH = 1024  # rows whose pairs of departures are counted together


class Batch(NamedTuple):
    """Posteriors of neighbouring rows, and for each outcome a chain of the rows that have it."""

    weights: Floats  # times the row's mass
    windows: Ints
    last_link: Ints  # by outcome; −1 for none
    earlier_link: Ints  # by departure of the batch
    members: Ints  # likewise, the row within the batch
    present: Ints  # the outcomes that have a chain


@inlined
def _add_means(own: Lines, count: int, mass: float, out: Floats) -> None:
    """Add the products of E Δ, each pair on one side."""
    for line in range(np.uint64(count)):
        target, scaled = out[np.uint64(own.places[line])], mass * own.means[line]
        for other in range(line):
            target[np.uint64(own.places[other])] += scaled * own.means[other]
        target[np.uint64(own.places[line])] += 0.5 * scaled * own.means[line]


@inlined
def _add_dots(
    left: Floats,
    line: int,
    right: Floats,
    first: int,
    places: Ints,
    window: Window,
    out: Floats,
) -> None:
    """Add to `out[places]` one line's products with the lines from `first` on."""
    for offset in range(np.uint64(len(places))):
        total = splat(0.0)
        for node in range(window.low, window.high, LANES):
            total += load(left, line, node) * load(right, first + np.int64(offset), node)
        out[np.uint64(places[offset])] += lane_sum(total)


@helper
def _next_stretch(sums: Floats, first: int, rows: int, window: Window) -> tuple[int, int]:
    """The next rows from `first` on that are not all 0. A run touches few of many groups."""
    start = rows
    for row in range(first, rows):
        size = splat(0.0)
        for node in range(window.low, window.high, LANES):
            size += absolute(load(sums, row, node))
        if lane_sum(size) != 0.0:
            start = min(start, row)
        elif start < rows:
            return start, row
    return start, rows


@helper
def _add_pairs(
    packed: Packed,
    outcomes: Outcomes,
    slots: Slots,
    first_row: int,
    present: int,
    batch: Batch,
    lines: Floats,
    pairs: Floats,
    partners: Ints,
    work: Floats,
    sums: RunSums,
    out: Floats,
) -> None:
    """Add E ΔΔᵀ. For one outcome at a time, the rows' weights are first summed by their other
    departures, so that a row costs a pair of departures, and not a pair of lines."""
    offset = packed.first_departure[first_row]
    for outcome in batch.present[:present]:
        link, covered = batch.last_link[outcome], Window(lines.shape[1], 0)
        batch.last_link[outcome] = -1
        while link >= 0:
            member = np.uint64(batch.members[link])
            window = Window(batch.windows[member, 0], batch.windows[member, 1])
            later = range(
                np.uint64(offset + link),
                np.uint64(packed.first_departure[first_row + np.int64(member) + 1]),
            )
            deposit(batch.weights, member, 1.0, window, packed.departures, later, pairs)  # type: ignore[arg-type]
            for at in later:
                partners[np.uint32(packed.departures[at])] = outcome
            link, covered = batch.earlier_link[link], widened(covered, window)
        item = outcomes.items[outcome]
        for other in batch.present[:present]:
            if partners[other] != outcome:
                continue
            partners[other], second = -1, outcomes.items[other]
            places = slots.places[slots.first[second] : slots.first[second + 1]]
            for slot in range(slots.first[item + 1] - slots.first[item]):
                place = slots.places[slots.first[item] + slot]
                for node in range(covered.low, covered.high, LANES):
                    product = load(pairs, other, node) * load(
                        lines, slots.first_line[outcome] + slot, node
                    )
                    if other == outcome:
                        add_to(product, sums.scores, place, node)
                        product *= 0.5
                    store(product, work, _PRODUCT, node)
                _add_dots(
                    work, _PRODUCT, lines, slots.first_line[other], places, covered, out[place]
                )
            for node in range(covered.low, covered.high, LANES):
                store(0.0, pairs, other, node)


@inlined
def _enter(packed: Packed, row: int, first_row: int, present: int, batch: Batch) -> int:
    """Link a row into the chains of its departures. Returns how many outcomes have one."""
    offset = packed.first_departure[first_row]
    for at in departures_of(packed, row):
        outcome, link = np.uint32(packed.departures[at]), at - np.uint64(offset)
        batch.present[np.uint64(present)] = outcome
        present += batch.last_link[outcome] < 0
        batch.earlier_link[link], batch.members[link] = batch.last_link[outcome], row - first_row
        batch.last_link[outcome] = link
    return present


@Kernel
def score_products(
    part: int,
    parts: int,
    packed: Packed,
    outcomes: Outcomes,
    slots: Slots,
    masses: Floats,
    weights: Floats,
    tables: Tables,
    products: Floats,
) -> None:
    """The layers of `products[part]`, each added to its transpose, are Σ E ggᵀ, Σ ψψᵀ and, unless
    the sampling `weights` are empty, e."""
    table, out, nodes = tables.log_chances, products[part], tables.lines.shape[1]
    changes, line_changes = aligned_copy(table), aligned_copy(tables.lines)
    work, pairs = scratch(_PRODUCT + 1, nodes), scratch(len(table), nodes)
    base, own = new_lines(len(slots.places)), new_lines(len(slots.places))
    sums, everyone = (
        new_run_sums(out.shape[1], nodes, len(out) - 1),
        np.zeros(out.shape[1], np.int64),
    )
    partners, size = np.zeros(len(table), np.int64), min(_BATCH, len(masses))
    links = min(size * len(outcomes.first), len(packed.departures))
    batch = Batch(
        scratch(size, nodes),
        np.zeros(2 * size, np.int64).reshape(size, 2),
        np.zeros(len(table), np.int64),
        np.empty(links, np.int32),
        np.empty(links, np.int32),
        np.zeros(len(table) + 1, np.int64),
    )
    for outcome in range(len(table)):
        partners[outcome] = batch.last_link[outcome] = -1
    for place in range(len(everyone)):
        everyone[place] = place
    window = Window(0, LANES)
    for run in range(len(packed.first_row) - 1):
        rows, covered = rows_in(packed, run, part, parts), Window(nodes, 0)
        if not len(rows):
            continue
        rebase(packed, outcomes, run, table, changes, work, BASE)
        shared = rebase_lines(packed, outcomes, slots, run, 1.0, tables.lines, line_changes, base)
        for first in range(rows.start, rows.stop, _BATCH):
            present = 0
            for row in range(first, min(first + _BATCH, rows.stop)):
                window, total, _ = posterior(packed, row, changes, window, tables.concave, work)
                count = list_lines(
                    packed, outcomes, slots, row, window, total, line_changes, work, own
                )
                mass, weight = masses[row], weights[row] if len(weights) else 1.0
                for layer in range(1, len(out)):
                    _add_means(own, count, mass * weight if layer == 2 else mass, out[layer])
                if shared:
                    add_to_run(own, count, window, mass, weight, work, sums)
                for node in range(window.low, window.high, LANES):
                    store(mass * load(work, WEIGHTS, node), batch.weights, row - first, node)
                batch.windows[row - first, 0], batch.windows[row - first, 1] = window
                present, covered = (
                    _enter(packed, row, first, present, batch),
                    widened(covered, window),
                )
            _add_pairs(
                packed,
                outcomes,
                slots,
                first,
                present,
                batch,
                line_changes,
                pairs,
                partners,
                work,
                sums,
                out[0],
            )
        finish_sums(tables.lines, base, shared, covered, 0.5, work, sums)
        for layer in range(len(out)):
            summed = sums.averaged[layer - 1] if layer else sums.scores
            start, stop = _next_stretch(summed, 0, len(everyone), covered)
            while start < stop:
                places = everyone[start:stop]
                for line in range(shared):
                    source, target = base.sources[line], out[layer, base.places[line]]
                    _add_dots(tables.lines, source, summed, start, places, covered, target)
                start, stop = _next_stretch(summed, stop, len(everyone), covered)
        clear_sums(covered, work, sums)
        rebase_lines(packed, outcomes, slots, run, 0.0, tables.lines, line_changes, base)
        restore(packed, outcomes, run, table, changes)
