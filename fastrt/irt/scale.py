"""The estimated parameters x, and the θ that they give on a standard normal trait.

Without anchors the two are the same. With anchors, the trait is N(μ, σ²) on their scale, and x
is the free items' θ followed by μ and σ. An anchor then has θ = (intercept + slope·μ, slope·σ),
which is linear in x, so every derivative carries over by a matrix product.
"""

from functools import cached_property

import numpy as np

from fastrt.runtime.arrays import Floats


class Scale:
    """The scale of the sample itself."""

    def __init__(self, items: int) -> None:
        self.items = self.free_items = items
        self.free = np.ones(items, bool)

    def theta(self, x: Floats) -> Floats:
        return x

    def start(self, theta: Floats) -> Floats:
        return theta

    def pull(self, gradient: Floats) -> Floats:
        return gradient

    def project(self, matrix: Floats) -> Floats:
        return matrix

    def lift(self, matrix: Floats) -> Floats:
        return matrix

    def blocks(self, blocks: Floats) -> tuple[Floats, Floats]:
        """Complete-data information on the free items, and on μ and σ."""
        return blocks, blocks[0, :0]

    def report(
        self, x: Floats, covariances: list[Floats], unbiased: bool
    ) -> tuple[Floats, list[Floats], float, float]:
        """The item parameters as users see them, their covariances, and the trait's μ and σ."""
        if x[self.items :].sum() >= 0:
            return x, covariances, 0.0, 1.0
        signs = np.repeat([1.0, -1.0], self.items)
        return x * signs, [matrix * np.outer(signs, signs) for matrix in covariances], 0.0, 1.0


class AnchoredScale(Scale):
    def __init__(self, fixed: Floats) -> None:
        """`fixed` holds intercepts and slopes, NaN for free items."""
        super().__init__(fixed.shape[1])
        self.fixed, self.free = fixed, np.isnan(fixed[0])
        self.free_items = int(self.free.sum())
        self._moved = np.tile(self.free, 2)
        intercept, slope = np.nan_to_num(fixed)
        self._offset = np.concatenate([intercept, np.zeros(self.items)])
        self._by_trait = np.kron(np.eye(2), slope)

    @cached_property
    def _matrix(self) -> Floats:
        return np.hstack([np.eye(2 * self.items)[:, self._moved], self._by_trait.T])

    def theta(self, x: Floats) -> Floats:
        theta = self._offset + x[-2:] @ self._by_trait
        theta[self._moved] = x[:-2]
        return theta

    def start(self, theta: Floats) -> Floats:
        return np.append(theta[self._moved], [0.0, 1.0])

    def pull(self, gradient: Floats) -> Floats:
        return np.append(gradient[self._moved], self._by_trait @ gradient)

    def project(self, matrix: Floats) -> Floats:
        return self._matrix.T @ matrix @ self._matrix

    def lift(self, matrix: Floats) -> Floats:
        return self._matrix @ matrix @ self._matrix.T

    def blocks(self, blocks: Floats) -> tuple[Floats, Floats]:
        return blocks[:, self.free].copy(order="C"), self._by_trait**2 @ blocks[::2].ravel()

    def report(
        self, x: Floats, covariances: list[Floats], unbiased: bool
    ) -> tuple[Floats, list[Floats], float, float]:
        free, (mean, sd) = self.free_items, x[-2:]
        slope = x[free:-2] / sd
        intercept = x[:free] - slope * mean
        if covariances:
            by_slope = np.eye(free, len(x), free) / sd
            by_slope[:, -1] = -slope / sd
            by_intercept = np.eye(free, len(x)) - mean * by_slope
            by_intercept[:, -2] = -slope
            if unbiased:  # Dividing by σ would bring back a bias of the order just removed.
                bias = -(by_slope @ covariances[0][-1]) / sd
                slope = slope - bias
                intercept = intercept + mean * bias + by_slope @ covariances[0][-2]
            jacobian = np.zeros((2 * self.items, len(x)))
            jacobian[self._moved] = np.vstack([by_intercept, by_slope])
            covariances = [jacobian @ matrix @ jacobian.T for matrix in covariances]
        theta = self.fixed.flatten()
        theta[self._moved] = np.concatenate([intercept, slope])
        return theta, covariances, float(mean), float(abs(sd))
