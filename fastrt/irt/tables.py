"""Room for tables by outcome and node."""

import numpy as np

from fastrt.runtime.arrays import Floats
from fastrt.runtime.numerics import aligned_zeros
from fastrt.runtime.simd import LANES

# NumPy asks for huge pages from this many numbers on. Numba never does.
LARGE = 1 << 19


def table_of_zeros(rows: int, nodes: int) -> Floats:
    """Its rows are whole vectors that do not straddle cache lines."""
    if rows * nodes < LARGE:
        return aligned_zeros(rows, nodes)
    space = np.zeros(rows * nodes + LANES)
    start = -space.ctypes.data // space.itemsize % LANES
    return space[start : start + rows * nodes].reshape(rows, nodes)
