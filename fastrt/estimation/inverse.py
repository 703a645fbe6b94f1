"""The inverse of a matrix that should be positive definite."""

import numpy as np

from fastrt.runtime.arrays import Floats
from fastrt.runtime.compile import serial

# Below this size, LAPACK's work is less than the cost of calling it.
_SMALL = 48


@serial
def _sweep(matrix: Floats) -> bool:
    """Gauss–Jordan in place. The pivots are positive just if the matrix is positive definite."""
    size = np.uint64(len(matrix))
    for pivot in range(size):
        if not matrix[pivot, pivot] > 0:
            return False
        scale, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
        own = matrix[pivot]
        for column in range(size):
            own[column] *= scale
        for row in range(size):
            if row != pivot:
                other = matrix[row]
                factor, other[pivot] = other[pivot], 0.0
                for column in range(size):
                    other[column] -= factor * own[column]
    return True


def positive_inverse(matrix: Floats) -> Floats | None:
    """None unless the symmetric `matrix` is positive definite."""
    if len(matrix) <= _SMALL:
        inverse = matrix.copy()
        return inverse if _sweep(inverse) else None
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    return np.linalg.inv(matrix)
