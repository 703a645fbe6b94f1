"""Contrasts along a person's sequence of items, for `ordered` speeds and for screening."""

import numpy as np

from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import helper, inlined
from fastrt.runtime.simd import Vec, load, splat, where


@inlined
def split_precision(before: Vec, information: Vec) -> Vec:
    """The precision of the difference in speed between a set with Σα² `before` and the rest.

    The set's Σα²(gap − mean), divided by this, is the difference itself.
    """
    return before * (information - before) * (1.0 / information)


@helper
def largest_change(
    gaps: Floats, alphas: Floats, width: int, count: Vec, information: Vec, mean: Vec
) -> tuple[Vec, Vec, Vec]:
    """The largest squared contrast of the first k times with the rest, its k, and the rise in
    speed there."""
    pull = before = seen = largest = point = rise = splat(0.0)
    for k in range(width):
        precision = load(alphas, k) * load(alphas, k)
        pull += precision * (load(gaps, k) - mean)
        before += precision
        seen = where(precision > 0.0, seen + 1.0, seen)
        difference = pull / split_precision(before, information)
        better = (
            (precision > 0.0) & (seen < count) & ((pull * difference > largest) | (seen == 1.0))
        )
        largest = where(better, pull * difference, largest)
        point, rise = where(better, seen, point), where(better, -difference, rise)
    return where(count > 1.0, largest, np.nan), point, rise


@helper
def trend(
    gaps: Floats, alphas: Floats, width: int, information: Vec, mean: Vec
) -> tuple[Vec, Vec, Vec]:
    """For a line in the rank of the times: Σα²·rank·(gap − mean), its variance, the mean rank."""
    pull = first = second = seen = splat(0.0)
    for k in range(width):
        precision = load(alphas, k) * load(alphas, k)
        seen = where(precision > 0.0, seen + 1.0, seen)
        pull += precision * seen * (load(gaps, k) - mean)
        first += precision * seen
        second += precision * seen * seen
    return pull, second - first * first / information, first / information
