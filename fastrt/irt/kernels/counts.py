"""The marginal log-likelihood, and the expected counts by outcome and node: the E-step."""

import math

from fastrt.irt.kernels.patterns import Outcomes, Packed
from fastrt.irt.kernels.posterior import BASE, WEIGHTS, Window
from fastrt.irt.kernels.runs import count_row, posterior, rebase, restore, rows_in, settle
from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import Kernel
from fastrt.runtime.numerics import aligned_copy, scratch
from fastrt.runtime.simd import LANES

_PRESENT = WEIGHTS + 1


@Kernel
def expected_counts(
    part: int,
    parts: int,
    packed: Packed,
    outcomes: Outcomes,
    masses: Floats,
    table: Floats,
    concave: bool,
    counts: Floats,
    logliks: Floats,
) -> None:
    """Add to `counts[part]`, whose rows for "no answer" are left meaningless."""
    changes, work, sums = aligned_copy(table), scratch(_PRESENT + 1, table.shape[1]), counts[part]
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
