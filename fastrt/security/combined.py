"""One p-value from several. Both rules are exact for independent tests, and skip NaN.

`any_p` pools the traces of an advantage by Fisher's product, since one cause leaves several of
them. That pool and the tests of misfit then share the level, by a weighted rule of Šidák's.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from fastrt.estimation.tails import chi_square_tail
from fastrt.runtime.arrays import Floats

ADVANTAGE = ("fast", "preknowledge", "similarity")
MISFIT = ("time_fit", "change", "response_fit")
# Misfit has far more innocent causes, and where it is real it is mostly far beyond any cut-off.
_ADVANTAGE_SHARE, _MISFIT_SHARE = 0.7, 0.1
_SMALLEST = 1e-300


def fisher(p_values: Sequence[Floats]) -> Floats:
    """The chance of so small a product."""
    if len(p_values) == 1:
        return p_values[0]
    tests = np.sum([p == p for p in p_values], axis=0)
    total = -2 * sum(np.log(np.maximum(np.fmin(p, 1), _SMALLEST)) for p in p_values)
    return chi_square_tail(np.where(tests, total, np.nan), 2 * np.maximum(tests, 1))


def weighted_minimum(p_values: Sequence[Floats], shares: Sequence[float]) -> Floats:
    """The level at which some test fires, if each gets its share of that."""
    highest, total = np.full(len(p_values[0]), np.nan), np.zeros(len(p_values[0]))
    with np.errstate(divide="ignore"):
        for p, share in zip(p_values, shares, strict=True):
            np.fmax(highest, np.log1p(-p) / share, out=highest)
            total += share * (p == p)
    return -np.expm1(highest * total)


def any_p(p_values: Mapping[str, Floats]) -> Floats:
    """From whichever tests there are, by name."""
    parts = [p_values[test] for test in MISFIT if test in p_values]
    shares = [_MISFIT_SHARE] * len(parts)
    if traces := [p_values[test] for test in ADVANTAGE if test in p_values]:
        parts.append(fisher(traces))
        shares.append(_ADVANTAGE_SHARE)
    return weighted_minimum(parts, shares)
