"""The distribution of the change statistic under the model.

The standardised contrasts for k = 1 … n − 1 sample an Ornstein–Uhlenbeck process at the times
log(k / (n − k)). Crossings of ±b are close to a Poisson process, whose rate between samples Δ
apart is b·φ(b)·Δ·ν(b√Δ), with Siegmund's correction ν for overshoot. Items are taken as equally
precise.
"""

import math
from functools import lru_cache

import numpy as np

from fastrt.estimation.tails import normal_tail
from fastrt.runtime.arrays import Floats, Ints

_STEP = 0.02
_ROOTS = np.arange(1, 1851) * _STEP  # up to where the normal tail underflows


def _density(x: Floats) -> Floats:
    return np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)


@lru_cache(maxsize=2048)
def _log_tail(items: int) -> Floats:
    """log P(√change > b) for each b in `_ROOTS`."""
    k = np.unique(np.geomspace(1, max(items / 2, 1), 24).round())
    k = np.unique(np.concatenate([k, items - k]))
    spans, steps = np.diff(np.log(k / (items - k))), np.diff(k)
    knots = np.geomspace(_ROOTS[0], _ROOTS[-1], 120)
    half = 0.5 * knots[:, None] * np.sqrt(spans / steps)
    below = normal_tail(-half)
    overshoot = (below - 0.5) / half / (half * below + _density(half))
    rate = np.interp(np.log(_ROOTS), np.log(knots), overshoot @ spans) * _ROOTS * _density(_ROOTS)
    single = 2 * normal_tail(_ROOTS)
    # The square is not from theory: it fits simulated medians, and leaves the tail alone.
    hazard = -np.log1p(-single) + rate / (1 - single) ** 2
    return np.minimum.accumulate(np.log(-np.expm1(-hazard)))


def change_p(change: Floats, items: Ints) -> Floats:
    """The chance of a larger statistic from a person with so many times. NaN stays NaN."""
    items = np.maximum(items, 2)
    present = np.bincount(items, minlength=3) > 0
    present[2] = True
    table = np.array([_log_tail(int(count)) for count in np.flatnonzero(present)]).ravel()
    place = np.clip(np.sqrt(change) / _STEP - 1, 0, len(_ROOTS) - 1.001)
    whole = np.fmax(place, 0).astype(int)
    index = (np.cumsum(present) - 1)[items] * len(_ROOTS) + whole
    below = table[index]
    return np.exp(below + (place - whole) * (table[index + 1] - below))


@lru_cache(maxsize=8192)
def _quantile(p: float, items: int) -> float:
    return float(np.interp(-math.log(p), -_log_tail(items), _ROOTS) ** 2)


def change_quantile(p: float, items: Ints) -> Floats:
    """The statistic that is exceeded with chance `p`."""
    return np.array([_quantile(p, max(int(count), 2)) for count in items])
