"""The normal distribution of correlated traits, and the derivatives of its log density.

Its values are each trait's log SD, and then an angle for each pair of traits. The first two angles'
sines are correlations, and the third's is a partial correlation. All are scaled by `LIMIT`, so
traits that cannot be told apart give an ordinary maximum, on a grid of bounded size.

The log density is a polynomial, whose coefficients stand in the order of `products`, and then 1.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from fastrt.runtime.arrays import Floats, Ints

LIMIT = 0.99
By = tuple[int, ...]  # the values by which a derivative is taken, in rising order


def pairs(count: int) -> list[tuple[int, int]]:
    return list(combinations(range(count), 2))


def products(count: int) -> list[tuple[int, int]]:
    return [(one, other) for other in range(count) for one in range(other + 1)]


def polynomial(coefficients: Floats, axes: Sequence[Floats]) -> Floats:
    """At the traits' values `axes`, which broadcast against each other."""
    total = coefficients[-1]
    for coefficient, (one, other) in zip(coefficients[:-1], products(len(axes)), strict=True):
        total = total + coefficient * axes[one] * axes[other]
    return total


def _splits(by: By) -> Iterator[tuple[By, By]]:
    """The terms of Leibniz's rule. The first leaves nothing to the left factor."""
    for sides in product((1, 0), repeat=len(by)):
        left, right = (
            tuple(value for value, own in zip(by, sides, strict=True) if own == side)
            for side in (0, 1)
        )
        yield left, right


class Correlated:
    def __init__(self, log_sds: Floats, angles: Floats) -> None:
        self.count, self.sds = len(log_sds), np.exp(log_sds)
        self._angles = np.append(angles, np.zeros(3 - len(angles)))
        self._covariances: dict[By, Floats] = {}
        self._precisions: dict[By, Floats] = {(): np.linalg.inv(self.covariance())}

    def correlation(self, by: By = ()) -> Floats:
        """The matrix or its derivative, taking no notice of the log SDs in `by`."""
        times = np.array([by.count(self.count + angle) for angle in range(3)])
        turned, constant = self._angles + 0.5 * math.pi * times, times == 0
        sin, cos, matrix = np.sin(turned), np.cos(turned), np.eye(3) * constant.all()
        matrix[0, 1] = matrix[1, 0] = LIMIT * sin[0] * constant[1] * constant[2]
        matrix[0, 2] = matrix[2, 0] = LIMIT * sin[1] * constant[0] * constant[2]
        matrix[1, 2] = matrix[2, 1] = LIMIT * (
            sin[0] * sin[1] * constant[2] + cos[0] * cos[1] * sin[2]
        )
        return matrix[: self.count, : self.count]

    def covariance(self, by: By = ()) -> Floats:
        if by not in self._covariances:
            matrix = self.correlation(by) * np.outer(self.sds, self.sds)
            for own in np.eye(self.count)[[value for value in by if value < self.count]]:
                matrix *= own + own[:, None]
            self._covariances[by] = matrix
        return self._covariances[by]

    def _precision(self, by: By) -> Floats:
        if by not in self._precisions:
            _, *others = _splits(by)
            rest = sum(self.covariance(left) @ self._precision(right) for left, right in others)
            self._precisions[by] = -self._precisions[()] @ rest
        return self._precisions[by]

    def _coefficients(self, by: By) -> Floats:
        log_determinant = sum(
            np.vdot(self.covariance((by[0], *left)), self._precision(right))
            for left, right in _splits(by[1:])
        )
        return _log_density(self._precision(by), float(log_determinant))

    def derivatives(self, order: int, free: Ints) -> Floats:
        """The log density's coefficients, by `order` of the `free` values."""
        every = [tuple(sorted(by)) for by in product(free.tolist(), repeat=order)]
        distinct = {by: self._coefficients(by) for by in set(every)}
        return np.array([distinct[by] for by in every]).reshape(*[len(free)] * order, -1)

    def rough_information(self, noise: Floats) -> Floats:
        """By value, a person's information if each trait were seen with this error variance."""
        seen = np.linalg.inv(self.covariance() + np.diag(noise))
        values = range(self.count + len(pairs(self.count)))
        changes = np.array([seen @ self.covariance((value,)) for value in values])
        return 0.5 * np.einsum("vab,vba->v", changes, changes)


def _log_density(precision: Floats, constant: float) -> Floats:
    own = [precision[at] * (1 if at[0] == at[1] else 2) for at in products(len(precision))]
    return -0.5 * np.array([*own, constant])


def log_masses(covariance: Floats, nodes: Floats) -> Floats:
    """The log of the share at each point of the product of an even grid with itself."""
    count = len(covariance)
    constant = np.linalg.slogdet(2 * math.pi * covariance / (nodes[1] - nodes[0]) ** 2)[1]
    coefficients = _log_density(np.linalg.inv(covariance), constant)
    return polynomial(coefficients, np.ix_(*[nodes] * count))
