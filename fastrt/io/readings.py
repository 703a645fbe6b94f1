"""Times from clock readings, which count from the start of the sitting."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from fastrt.errors import InputError
from fastrt.runtime.arrays import Array, Floats, Ints


def steps(persons: Ints, readings: Array) -> Floats:
    """Each reading less the one before it, for readings that are sorted by person."""
    earlier = np.zeros(len(readings))
    earlier[1:] = np.where(persons[1:] == persons[:-1], readings[:-1], 0)
    return np.round(readings - earlier, 9)


def durations(
    persons: Ints, readings: Array, place: Callable[[int], str], missing: Counter[str]
) -> Floats:
    """The times of readings that are in each person's own order. `place` words their indices."""
    times = steps(persons, readings)
    if (times < 0).any():
        first = int(np.argmax(times < 0))
        raise InputError(
            f"{place(first)}: the clock goes down, from {readings[first - 1]:g} s to "
            f"{readings[first]:g} s. If the items came in another order, pass --position. If "
            "these are the times spent on each item, leave out --cumulative."
        )
    missing["zero times"] += int(np.count_nonzero(times == 0))
    return times
