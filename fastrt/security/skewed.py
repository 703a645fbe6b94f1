"""Skewed null distributions: there are long tails of quick workers, and of erratic ones.

A standardised statistic is taken for shift + spread · ((1 + skew·z/3)³ − 1) / skew, with z
standard normal: a gamma variable, in Wilson and Hilferty's form. Only the upper half shapes it.
A limit on the whole test skews speeds without lengthening that tail, so the skew is no more than
the far tail of the sample bears out.
"""

from collections.abc import Sequence

import numpy as np

from fastrt.estimation.tails import normal_quantile, normal_tail
from fastrt.model.document import Null
from fastrt.runtime.arrays import Floats, Ints

_LEVELS, _FAR_TAIL = np.array([0.4, 0.3, 0.2, 0.15, 0.1]), 1e-3
_CHECKED_LEVELS, _FEWEST_BEYOND = np.array([0.02, 0.005, 0.001]), 3
_SKEWS = np.linspace(0, 0.9, 46)[:, None]
# The variance of a fitted cut-off, times the number of persons.
CUTOFF_VARIANCE = 14
_LEAST_SPREAD = 0.05


def _stretched(z: Floats | float, skew: Floats) -> Floats:
    return z + skew * z**2 / 3 + skew**2 * z**3 / 27


def _curves(levels: Floats) -> Floats:
    """By skew and level."""
    return _stretched(np.array([normal_quantile(p) for p in levels]), _SKEWS)


def fit_skewed(
    ranks: Floats, values: Floats, items: float, persons: float, fewest_ordinary: float
) -> Null:
    """`ranks` are the shares of persons under `values`."""
    curves, far, ordinary = _curves(_LEVELS), _curves(np.array([_FAR_TAIL]))[:, 0], 1.0
    checked = _CHECKED_LEVELS[_CHECKED_LEVELS * persons >= _FEWEST_BEYOND]
    # A standard error farther out, for the sample's chance.
    highest = np.interp(1 - checked + np.sqrt(checked / persons), ranks, values)
    for _ in range(10):
        median, *upper = np.interp(ordinary * (1 - np.append(0.5, _LEVELS)), ranks, values)
        spreads = np.maximum(curves @ (upper - median) / (curves**2).sum(axis=1), _LEAST_SPREAD)
        misfit = ((median + spreads[:, None] * curves - upper) ** 2).sum(axis=1)
        too_long = (median + spreads[:, None] * _curves(checked) > highest).any(axis=1)
        best = np.where(too_long, np.inf, misfit).argmin()  # No skew, if all are.
        below = np.interp(median + spreads[best] * far[best], values, ranks)
        ordinary = float(np.clip(below / (1 - _FAR_TAIL), fewest_ordinary, 1))
    spread = spreads[best] * np.sqrt(1 + CUTOFF_VARIANCE / persons)
    return Null(items, persons, float(median), float(spread), float(_SKEWS[best, 0]))


def skewed_p(statistic: Floats, items: Ints, classes: Sequence[Null]) -> Floats:
    """Without `classes`, by the model."""
    if not classes:
        return normal_tail(statistic)
    lengths, known = np.arange(items.max(initial=0) + 1), [null.items for null in classes]
    values = [(n.shift, max(n.spread, _LEAST_SPREAD), max(n.skew, 1e-6)) for n in classes]
    shift, spread, skew = (np.interp(lengths, known, own) for own in zip(*values, strict=True))
    gain = skew / spread
    cubes = (1 - gain * shift)[items] + gain[items] * statistic
    roots = np.exp(np.log(np.maximum(cubes, 1e-300)) / 3)  # twice as quick as cbrt
    return normal_tail((3 / skew)[items] * (roots - 1))
