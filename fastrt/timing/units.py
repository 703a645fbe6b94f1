"""Noticing times in another unit than the bank's."""

import numpy as np

from fastrt.arrays import Floats, Ints
from fastrt.errors import InputError

# 25 times as fast or slow: a whole group is never that, and minutes are 60 times off.
_OFF_SCALE = 3.2
_RUN = 1 << 15  # speeds that stay in the cache for three comparisons


def off_scale(tau_ml: Floats) -> Ints:
    """How many speeds there are, and how many are far too slow and far too fast."""
    counts = np.zeros(3, np.int64)
    for first in range(0, len(tau_ml), _RUN):
        run = tau_ml[first : first + _RUN]
        counts += [np.count_nonzero(m) for m in (run == run, run < -_OFF_SCALE, run > _OFF_SCALE)]
    return counts


def check_unit(counts: Ints, source: str) -> None:
    persons, slow, fast = counts
    if 2 * max(slow, fast) > persons:
        size, remedy = ("longer", "--unit ms") if slow > fast else ("shorter", "--unit min")
        raise InputError(
            f"Most times in {source or 'the data'} are over 25 times {size} than the bank "
            f"expects. State their unit, as in {remedy} (unit in read). The bank, too, must have "
            "been calibrated with the right --unit."
        )


def describe_scale(beta: Floats) -> list[str]:
    typical = float(np.exp(np.nanmean(beta)))
    if 0.05 < typical < 1000:
        return []
    return [f"A typical item takes {typical:,.3g} seconds. If that is wrong, pass --unit."]
