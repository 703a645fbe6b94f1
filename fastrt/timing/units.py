"""Noticing times in another unit than the bank's."""

import numpy as np

from fastrt.arrays import Floats, Ints
from fastrt.errors import InputError

# 25 times as fast or slow: a whole group is never that, and minutes are 60 times off.
_OFF_SCALE = 3.2


def off_scale(tau_ml: Floats) -> Ints:
    """How many speeds there are, and how many are far too slow and far too fast."""
    masks = (tau_ml == tau_ml, tau_ml < -_OFF_SCALE, tau_ml > _OFF_SCALE)
    return np.array([np.count_nonzero(mask) for mask in masks])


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
