"""One p-value from several. Both rules are exact for independent tests, and skip NaN.

`any_p` pools speed and preknowledge, since one cause may leave both traces. That pool and the other
tests then share the level, by a weighted rule of Šidák's. Similarity is not pooled: it rests
on the same answers as preknowledge, and a product would count a shared curriculum twice.
"""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from fastrt.runtime.arrays import Floats, Ints

_POOLED, _POOL_SHARE = ("fast", "preknowledge"), 17
# Misfit has far more innocent causes, and where it is real it is mostly far beyond any cut-off.
_SHARES = {"similarity": 6, "time_fit": 1, "change": 1, "response_fit": 1}
# So that a trace which is absent takes little from one which is there. Best in simulation.
_TRACE = 0.2
_SMALLEST = 1e-300


def _tested(p_values: Sequence[Floats]) -> Ints:
    return reduce(np.add, ((p == p).view(np.int8) for p in p_values))


def pooled(p_values: Sequence[Floats], cutoff: float = _TRACE) -> Floats:
    """Fisher's product, of p / `cutoff` for those under it. If none is, the smallest decides."""
    if len(p_values) == 1:
        return p_values[0]
    tests, smallest = _tested(p_values), reduce(np.fmin, p_values)
    found, rows = 1 - (1 - smallest) ** np.maximum(tests, 1), np.flatnonzero(smallest < cutoff)
    total = -sum(np.log(np.fmin(np.maximum(p[rows], _SMALLEST) / cutoff, 1)) for p in p_values)
    # If k tests are under the cutoff, `total` is a sum of k exponential variables.
    term, beyond, chance = np.exp(-total), np.zeros(len(rows)), np.zeros(len(rows))
    for k in range(1, len(p_values) + 1):
        beyond += term
        term *= total / k
        shares = [
            math.comb(n, k) * cutoff**k * (1 - cutoff) ** max(n - k, 0)
            for n in range(len(p_values) + 1)
        ]
        chance += beyond * np.array(shares)[tests[rows]]
    found[rows] = np.minimum(chance, 1)
    return found


def weighted_minimum(p_values: Sequence[Floats], shares: Sequence[float]) -> Floats:
    """The level at which some test fires, if each gets its share of that."""
    highest, total = np.full(len(p_values[0]), np.nan), np.zeros(len(p_values[0]))
    with np.errstate(divide="ignore"):
        for share in set(shares):  # Of tests with one share, only the smallest p can decide.
            alike = [p for p, own in zip(p_values, shares, strict=True) if own == share]
            np.fmax(highest, np.log1p(-reduce(np.fmin, alike)) / share, out=highest)
            total += share * _tested(alike)
    return -np.expm1(highest * total)


def any_p(p_values: Mapping[str, Floats]) -> Floats:
    """From whichever tests there are, by name."""
    parts = [p_values[test] for test in _SHARES if test in p_values]
    shares = [share for test, share in _SHARES.items() if test in p_values]
    if traces := [p_values[test] for test in _POOLED if test in p_values]:
        parts.append(pooled(traces))
        shares.append(_POOL_SHARE)
    return weighted_minimum(parts, shares)
