"""The Huber and bisquare weight functions, outside the kernels."""

import math
from numbers import Real
from typing import Any

import numpy as np

from fastrt.errors import InputError
from fastrt.runtime.arrays import Floats
from fastrt.runtime.numerics import BISQUARE, HUBER, UNWEIGHTED, robust_weights
from fastrt.runtime.simd import LANES

DEFAULT_TUNING = {UNWEIGHTED: 1.0, HUBER: 1.0, BISQUARE: 4.0}


def check_tuning(tuning: Any, rule: int) -> float:
    if tuning is None:
        return DEFAULT_TUNING[rule]
    if not isinstance(tuning, Real) or not float(tuning) >= 0.01:
        raise InputError(f"tuning must be a number of 0.01 or more, not {tuning!r}.")
    return min(float(tuning), 1e9)


def weight(residuals: Floats, rule: int, tuning: float) -> Floats:
    padded = np.append(residuals, np.zeros(-len(residuals) % LANES))
    robust_weights(padded, rule, tuning, padded)
    return padded[: len(residuals)]


def variance_factor(rule: int, tuning: float) -> float:
    """E w · E ψ² / (E ψ′)² for standard normal residuals. By parts, E ψ′ = E rψ."""
    residuals = np.linspace(-1, 1, 4001) * (min(tuning, 8.0) if rule == BISQUARE else 8.0)
    density = np.exp(-0.5 * residuals**2) * (residuals[1] - residuals[0]) / math.sqrt(2 * math.pi)
    weights = weight(residuals, rule, tuning)
    psi = residuals * weights
    return float((density @ weights) * (density @ psi**2) / (density @ (residuals * psi)) ** 2)
