"""Going through packed rows, whose sums are a run's typical row plus their own departures."""

import numpy as np

from fastrt.irt.kernels.patterns import Outcomes, Packed, Tilts
from fastrt.irt.kernels.posterior import BASE, WEIGHTS, Window, exponentiate, find_heights
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import helper, inlined
from fastrt.runtime.numerics import add_to
from fastrt.runtime.simd import LANES, load, splat, store

# Nodes whose log posterior is this far under its top are left out of calibration.
_DEPTH = 21.0


@inlined
def rows_in(packed: Packed, run: int, part: int, parts: int) -> range:
    """The rows of a run that fall to this part."""
    rows = len(packed.first_departure) - 1
    start = max(packed.first_row[run], rows * part // parts)
    return range(start, max(start, min(packed.first_row[run + 1], rows * (part + 1) // parts)))


@inlined
def typical_of(packed: Packed, run: int) -> range:
    return range(packed.first_typical[run], packed.first_typical[run + 1])


@inlined
def departures_of(packed: Packed, row: int) -> range:
    at = np.uint64(row)
    return range(np.uint64(packed.first_departure[at]), np.uint64(packed.first_departure[row + 1]))


@helper
def rebase(
    packed: Packed,
    outcomes: Outcomes,
    run: int,
    table: Floats,
    changes: Floats,
    work: Floats,
    base: int,
) -> None:
    """Put the typical row's sum in `work[base]`, and what each departure adds to it in `changes`,
    which must equal `table` for the other items."""
    for node in range(0, table.shape[1], LANES):
        store(0.0, work, base, node)
    for at in typical_of(packed, run):
        usual = packed.typical[at]
        item = outcomes.items[usual]
        for node in range(0, table.shape[1], LANES):
            own = load(table, usual, node)
            add_to(own, work, base, node)
            for outcome in range(outcomes.first[item], outcomes.first[item + 1]):
                store(load(table, outcome, node) - own, changes, outcome, node)


@helper
def restore(packed: Packed, outcomes: Outcomes, run: int, table: Floats, changes: Floats) -> None:
    """Undo `rebase`."""
    for at in typical_of(packed, run):
        item = outcomes.items[packed.typical[at]]
        for outcome in range(outcomes.first[item], outcomes.first[item + 1]):
            for node in range(0, table.shape[1], LANES):
                store(load(table, outcome, node), changes, outcome, node)


@helper
def settle(
    packed: Packed,
    outcomes: Outcomes,
    run: int,
    sign: float,
    work: Floats,
    total: int,
    sums: Floats,
) -> None:
    """Typical outcomes get the run's `work[total]`, less what their items' departures got.

    Call with sign +1 before the run, while the total is zero, and with −1 after it.
    """
    for at in typical_of(packed, run):
        usual = packed.typical[at]
        item = outcomes.items[usual]
        for node in range(0, sums.shape[1], LANES):
            others = splat(0.0)
            for outcome in range(outcomes.first[item], outcomes.first[item + 1]):
                if outcome != usual:
                    others += load(sums, outcome, node)
            add_to(sign * others + load(work, total, node), sums, usual, node)
    for node in range(0, sums.shape[1], LANES):
        store(0.0, work, total, node)


@inlined
def _tilt(tilts: Tilts | None, row: int, sign: float, work: Floats) -> None:
    if tilts is not None:
        linear, quadratic = sign * tilts.linear[row], sign * tilts.quadratic[row]
        for node in range(0, len(tilts.nodes), LANES):
            theta = load(tilts.nodes, node)
            add_to(theta * (linear - quadratic * theta), work, BASE, node)


@inlined
def posterior(
    packed: Packed, row: int, changes: Floats, guess: Window, concave: bool, work: Floats
) -> tuple[Window, float, float]:
    """Fill the weights. Returns their window, their sum, and the log of the factor taken out."""
    first, stop = packed.first_departure[np.uint64(row)], packed.first_departure[row + 1]
    _tilt(packed.tilts, row, 1.0, work)
    window, top = find_heights(
        changes, packed.departures, first, stop, guess, concave, _DEPTH, work
    )
    _tilt(packed.tilts, row, -1.0, work)
    return window, exponentiate(window, top, work), top


@inlined
def deposit(
    weights: Floats,
    source: int,
    scale: float,
    window: Window,
    targets: Ints,
    chosen: range,
    sums: Floats,
) -> None:
    """Add `scale` times a row of `weights` to the rows of `sums` that `targets[chosen]` names."""
    node = window.low
    while node + 3 * LANES <= window.high:
        one, two = scale * load(weights, source, node), scale * load(weights, source, node + LANES)
        three = scale * load(weights, source, node + 2 * LANES)
        for at in chosen:
            target = targets[at]
            add_to(one, sums, target, node)
            add_to(two, sums, target, node + LANES)
            add_to(three, sums, target, node + 2 * LANES)
        node += 3 * LANES
    while node < window.high:
        one = scale * load(weights, source, node)
        for at in chosen:
            add_to(one, sums, targets[at], node)
        node += LANES


@inlined
def count_row(
    packed: Packed, row: int, window: Window, scale: float, work: Floats, total: int, sums: Floats
) -> None:
    """Add `scale` times the weights to `work[total]`, and to the sums of the row's departures."""
    deposit(work, WEIGHTS, scale, window, packed.departures, departures_of(packed, row), sums)
    for node in range(window.low, window.high, LANES):
        add_to(scale * load(work, WEIGHTS, node), work, total, node)
