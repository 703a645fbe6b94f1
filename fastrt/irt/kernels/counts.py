"""The marginal log-likelihood, and the expected counts by outcome and node: the E-step."""

import math

from fastrt.irt.kernels.patterns import Outcomes, Packed
from fastrt.irt.kernels.posterior import BASE, WEIGHTS, Window
from fastrt.irt.kernels.runs import count_row, posterior, rebase, restore, rows_in, settle
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import Kernel, allocating
from fastrt.runtime.numerics import scratch
from fastrt.runtime.simd import LANES, load, store

_PRESENT = WEIGHTS + 1


@allocating
def add_counts(
    part: int,
    parts: int,
    packed: Packed,
    outcomes: Outcomes,
    masses: Floats,
    table: Floats,
    concave: bool,
    space: Floats,
    logliks: Floats,
) -> None:
    """Add the counts to `space[part]`, whose rows for "no answer" are left meaningless.

    `space[parts + part]` is overwritten.
    """
    sums, changes, work = space[part], space[parts + part], scratch(_PRESENT + 1, table.shape[1])
    for outcome in range(len(table)):
        for node in range(0, table.shape[1], LANES):
            store(load(table, outcome, node), changes, outcome, node)
    window, loglik = Window(0, LANES), 0.0
    for run in range(len(packed.first_row) - 1):
        rows = rows_in(packed, run, part, parts)
        if not len(rows):
            continue
        rebase(packed, outcomes, run, table, changes, work, BASE)
        settle(packed, outcomes, run, 1.0, work, _PRESENT, sums)
        for row in rows:
            window, total, top = posterior(packed, row, changes, window, concave, work)
            loglik += masses[row] * (top + math.log(total))
            count_row(packed, row, window, masses[row] / total, work, _PRESENT, sums)
        settle(packed, outcomes, run, -1.0, work, _PRESENT, sums)
        restore(packed, outcomes, run, table, changes)
    logliks[part] = loglik


expected_counts = Kernel(add_counts)
