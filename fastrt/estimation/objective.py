"""What an estimator may ask of a model: a log-likelihood with three derivatives, and a prior."""

from abc import ABC, abstractmethod
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fastrt.estimation.inverse import positive_inverse
from fastrt.estimation.optimize import Ascent, Point, maximize
from fastrt.model.parameters import Prior
from fastrt.runtime.arrays import Bools, Floats

_LARGEST_VARIANCE = 300.0**2


class Curvature(NamedTuple):
    """The exact second derivatives at a point."""

    point: Point  # the `rough` one
    information: Floats  # j, with the prior's precision
    products: Floats  # e, the sum of the outer products of the persons' scores
    inverse: Floats | None  # of j, if that is positive definite


class Estimate(NamedTuple):
    x: Floats
    loglik: float
    curvature: Curvature | None
    failure: str = ""  # why it has not converged


def _solve_indefinite(matrix: Floats, vector: Floats) -> Floats:
    values, axes = np.linalg.eigh(matrix)
    sizes = np.abs(values)
    return axes @ (vector @ axes / np.maximum(sizes, 1e-6 * sizes.max()))


class Objective(ABC):
    persons: float
    unit: float  # their mean sampling weight
    bounds: Floats  # a parameter beyond its bound has run away
    full: bool  # whether there are few enough parameters for a Hessian
    work: float  # about how many multiplications a Hessian takes
    prior: Prior | None = None

    @abstractmethod
    def start(self) -> Floats: ...

    @abstractmethod
    def rough(self, x: Floats) -> Point | None:
        """The log posterior, with a curvature that is cheap. None outside the model's domain."""

    @abstractmethod
    def information(self, terms: Any) -> tuple[Floats, Floats]:
        """j and e at the `rough` point that has these terms."""

    @abstractmethod
    def trace_gradient(self, terms: Any, sandwich: Floats, inverse: Floats) -> Floats:
        """The gradient of tr(j⁻¹e), given j⁻¹ej⁻¹ and j⁻¹."""

    @abstractmethod
    def counts(self) -> Floats:
        """How many persons each distinct row stands for."""

    @abstractmethod
    def recounted(self, counts: Floats) -> Self: ...

    def under(self, prior: Prior) -> Self:
        """With this prior, on the parameters that have none yet."""
        objective = copy(self)
        objective.prior = prior if self.prior is None else self.prior.filled(prior)
        return objective

    def loglik(self, x: Floats, value: float) -> float:
        """From the log posterior at `x`."""
        return value if self.prior is None else value - self.prior.value(x)

    def runaways(self, x: Floats, share: float = 1.0) -> Bools:
        return np.abs(x) > share * self.bounds

    def escaped(self, x: Floats) -> bool:
        return bool(np.count_nonzero(np.abs(x) > self.bounds))

    def ascend(self, x: Floats, tolerance: float, steps: int) -> Ascent:
        """Climb on the rough curvature alone."""
        point = self.rough(x)
        assert point is not None
        return maximize(self.rough, point, tolerance, steps, escaped=self.escaped)

    def sharpened(self, point: Point) -> Point:
        """A `rough` point, with the exact curvature."""
        information, products = self.information(point.terms)
        inverse = positive_inverse(information)
        solve = partial(_solve_indefinite, information) if inverse is None else inverse.dot
        curvature = Curvature(point, information, products, inverse)
        return Point(point.x, point.value, point.gradient, solve, curvature)

    def exact(self, x: Floats) -> Point | None:
        point = self.rough(x)
        return None if point is None else self.sharpened(point)

    def covariance(self, curvature: Curvature | None) -> Floats | None:
        """j⁻¹, unless j is singular for all practical purposes."""
        if curvature is None or (inverse := curvature.inverse) is None:
            return None
        return inverse if 0 < inverse.diagonal().max() * self.unit < _LARGEST_VARIANCE else None

    def failure(self, ascent: Ascent) -> str:
        if ascent.converged:
            return ""
        if self.runaways(ascent.x, 0.5).any():
            return "estimates run away to infinity"
        return "the search found no maximum"
