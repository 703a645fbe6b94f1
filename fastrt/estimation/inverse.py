"""The inverse of a matrix that should be positive definite."""

from typing import Any, NamedTuple

import numpy as np

from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.compile import serial

# Below this size, LAPACK's work is less than the cost of calling it.
_SMALL = 48
# From here on, a matrix is worth a look at its pattern, and importing SciPy.
_LARGE = 500
_LARGEST_BLOCK = 16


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


class _Arrow(NamedTuple):
    """The inverse of [[A, B], [Bᵀ, D]], in any order, where D has a small block for each group.

    It is U S⁻¹ Uᵀ plus D⁻¹ in D's place, where U = [I; −D⁻¹Bᵀ] and S = A − B D⁻¹Bᵀ.
    """

    u: Floats
    scaled: Floats  # S⁻¹ Uᵀ
    corner: Any  # D⁻¹, sparse and of the whole's size

    def inverse(self) -> Floats:
        whole, entries = self.u @ self.scaled, self.corner.tocoo()
        whole[entries.row, entries.col] += entries.data
        return whole

    def times(self, matrix: Floats) -> Floats:
        product = self.corner @ matrix
        product += self.u @ (self.scaled @ matrix)
        return product


def _inverted_blocks(matrix: Floats, blocks: list[Ints]) -> Any:
    """Each of `blocks` has a row of places for each block of one size."""
    from scipy import sparse

    whole = sparse.csr_array(matrix.shape)
    for places in blocks:
        rows, columns = np.broadcast_arrays(places[:, :, None], places[:, None])
        np.linalg.cholesky(matrix[rows, columns])
        entries = np.linalg.inv(matrix[rows, columns]).ravel()
        whole += sparse.csr_array((entries, (rows.ravel(), columns.ravel())), matrix.shape)
    return whole


def _arrow(matrix: Floats) -> _Arrow | None:
    """None if the matrix is small or has no such pattern. Raises unless it is positive definite."""
    if (size := len(matrix)) < _LARGE:
        return None
    from scipy import linalg, sparse

    pattern = matrix != 0
    full = 4 * pattern.sum(axis=1) > size
    head, rest = np.flatnonzero(full), np.flatnonzero(~full)
    if not 0 < len(head) < len(rest):
        return None
    links = sparse.csr_array(pattern[rest][:, rest])
    labels = sparse.csgraph.connected_components(links, directed=False)[1]
    order = labels.argsort(kind="stable")
    if (sizes := np.bincount(labels)[labels[order]]).max() > _LARGEST_BLOCK:
        return None
    blocks = [rest[order[sizes == own]].reshape(-1, own) for own in np.unique(sizes)]
    corner = _inverted_blocks(matrix, blocks)
    u = -(corner @ matrix[head].T)
    u[head, np.arange(len(head))] = 1
    return _Arrow(u, linalg.cho_solve(linalg.cho_factor(matrix[head] @ u), u.T), corner)


def _large_inverse(matrix: Floats) -> Floats:
    from scipy import linalg

    if (arrow := _arrow(matrix)) is not None:
        return arrow.inverse()
    upper = linalg.lapack.dpotri(linalg.cholesky(matrix), overwrite_c=True)[0]
    return upper.T + np.triu(upper, 1)


def positive_inverse(matrix: Floats) -> Floats | None:
    """None unless the symmetric `matrix` is positive definite."""
    if len(matrix) <= _SMALL:
        inverse = matrix.copy()
        return inverse if _sweep(inverse) else None
    try:
        if len(matrix) >= _LARGE:
            return _large_inverse(matrix) if np.isfinite(matrix).all() else None
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    return np.linalg.inv(matrix)


def sandwich(matrix: Floats, inverse: Floats, filling: Floats) -> Floats:
    """`inverse` is that of `matrix`, and `filling` is symmetric."""
    if (arrow := _arrow(matrix)) is None:
        return inverse @ filling @ inverse
    return arrow.times(np.ascontiguousarray(arrow.times(filling).T))
