"""Times from clock readings, which count from the start of the sitting."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from fastrt.errors import InputError
from fastrt.runtime.arrays import Array, Bools, Floats, Ints


def steps(persons: Ints, readings: Array) -> Floats:
    """Each reading less the one before it, for readings that are sorted by person."""
    earlier = np.zeros(len(readings))
    earlier[1:] = np.where(persons[1:] == persons[:-1], readings[:-1], 0)
    return np.round(readings - earlier, 9)


def after_unread(persons: Ints, readings: Array, positions: Array) -> Bools:
    """Marks the readings that also cover an earlier item, among cells that persons worked on.

    An item with neither a reading nor a position may lie before any of that person's readings.
    """
    unread, marked = ~(readings > 0), np.zeros(len(persons), bool)
    if unread.any():
        order = np.lexsort((np.where(unread, 0, readings), positions, persons))
        earlier, later = order[:-1], order[1:]
        marked[later] = unread[earlier] & (persons[earlier] == persons[later])
        marked |= np.isin(persons, persons[unread & np.isnan(positions)])
    return marked & ~unread


def durations(
    persons: Ints, readings: Array, mixed: Bools, place: Callable[[int], str], missing: Counter[str]
) -> Floats:
    """The times of readings that are in each person's own order. `place` words their indices.

    `mixed` is from `after_unread`.
    """
    times = steps(persons, readings)
    if (times < 0).any():
        first = int(np.argmax(times < 0))
        raise InputError(
            f"{place(first)}: the clock goes down, from {readings[first - 1]:g} s to "
            f"{readings[first]:g} s. If the items came in another order, pass --position. If "
            "these are the times spent on each item, leave out --cumulative."
        )
    times[mixed] = np.nan
    missing["times after an answer without a reading"] += int(np.count_nonzero(mixed))
    missing["zero times"] += int(np.count_nonzero(times == 0))
    return times
