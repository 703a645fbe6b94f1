"""Upper tails and their inverses. Importing SciPy's takes as long as screening 100,000 persons."""

from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from fastrt.estimation.kernels.tails import chi_square_tails, normal_tails
from fastrt.runtime.arrays import Floats, frozen


def _flat(values: Any) -> Floats:
    return frozen(np.ascontiguousarray(values, float).ravel())


def normal_tail(z: Floats) -> Floats:
    out = np.empty(np.shape(z))
    normal_tails(_flat(z), out.ravel())
    return out


def normal_quantile(p: float) -> float:
    """The value that is exceeded with chance `p`."""
    return -NormalDist().inv_cdf(p)


def chi_square_tail(x: Any, degrees: Any) -> Floats:
    """Each x has its own whole number of degrees of freedom. NaN stays NaN."""
    out = np.empty(np.shape(x))
    chi_square_tails(_flat(x), _flat(degrees), out.ravel())
    return out


@lru_cache(maxsize=8192)
def chi_square_quantile(p: float, degrees: int) -> float:
    """The value that is exceeded with chance `p`, which must be over 1e-20."""
    low, high = 0.0, 2.0 * degrees + 200
    for _ in range(12):
        grid = np.linspace(low, high, 33)
        above = np.count_nonzero(chi_square_tail(grid[1:-1], np.full(31, degrees)) > p)
        low, high = grid[above : above + 2]
    return float(high)
