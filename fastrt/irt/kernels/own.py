"""Each item's own block of Σ ψψᵀ, for tests too long for the whole matrix."""

import numpy as np

from fastrt.irt.kernels.items import Slots
from fastrt.irt.kernels.patterns import Outcomes, Packed
from fastrt.irt.kernels.posterior import BASE, WEIGHTS, Window
from fastrt.irt.kernels.runs import departures_of, posterior, rebase, restore, rows_in, typical_of
from fastrt.irt.kernels.scores import Tables
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import Kernel, inlined
from fastrt.runtime.numerics import aligned_copy, scratch
from fastrt.runtime.simd import LANES, lane_sum, load, splat

_MEANS = WEIGHTS + 1


@inlined
def _add_block(
    outcome: int,
    item: int,
    slots: Slots,
    lines: Floats,
    window: Window,
    scale: float,
    work: Floats,
    out: Floats,
) -> None:
    first = slots.first[item]
    for one in range(slots.first[item + 1] - first):
        mean = splat(0.0)
        for node in range(window.low, window.high, LANES):
            mean += load(lines, slots.first_line[outcome] + one, node) * load(work, WEIGHTS, node)
        work[_MEANS, one] = lane_sum(mean)
        for other in range(one + 1):
            row, column = slots.columns[first + one], slots.columns[first + other]
            out[item, row, column] += scale * work[_MEANS, one] * work[_MEANS, other]
            out[item, column, row] = out[item, row, column]


@Kernel
def own_products(
    part: int,
    parts: int,
    packed: Packed,
    outcomes: Outcomes,
    slots: Slots,
    masses: Floats,
    tables: Tables,
    blocks: Floats,
) -> None:
    table, out, window = tables.log_chances, blocks[part], Window(0, LANES)
    changes, work = aligned_copy(table), scratch(_MEANS + 1, max(table.shape[1], out.shape[1]))
    departed = np.zeros(len(outcomes.first), np.int64)  # by item, the last row that did, plus one
    for run in range(len(packed.first_row) - 1):
        rows = rows_in(packed, run, part, parts)
        if not len(rows):
            continue
        rebase(packed, outcomes, run, table, changes, work, BASE)
        for row in rows:
            window, total, _ = posterior(packed, row, changes, window, tables.concave, work)
            scale = masses[row] / total**2
            for at in departures_of(packed, row):
                outcome = packed.departures[at]
                item = outcomes.items[outcome]
                departed[item] = row + 1
                _add_block(outcome, item, slots, tables.lines, window, scale, work, out)
            for usual in typical_of(packed, run):
                outcome = packed.typical[usual]
                item = outcomes.items[outcome]
                if departed[item] != row + 1:
                    _add_block(outcome, item, slots, tables.lines, window, scale, work, out)
        restore(packed, outcomes, run, table, changes)
