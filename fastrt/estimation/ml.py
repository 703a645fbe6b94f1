"""Marginal maximum likelihood for the 2PL: accelerated EM steps, then Newton's."""

from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from fastrt.choices import MAX_HESSIAN_ITEMS
from fastrt.estimation.optimize import Ascent, Point, maximize
from fastrt.irt.likelihood import Likelihood, Terms
from fastrt.irt.old.steps import em_step
from fastrt.irt.scale import Scale
from fastrt.runtime.arrays import Bools, Floats

# An item steeper than this is a step function: its slope has run away.
_STEEPEST, _STEEPEST_IN_LONG_TESTS = 25.0, 10.0
_LARGEST_VARIANCE = 300.0**2
FEW_ANSWERS = 20  # too few for an item to stand on its own


class Prior(NamedTuple):
    """Independent normal distributions on the estimated parameters; flat at a precision of 0."""

    centre: Floats
    precision: Floats

    def value(self, x: Floats) -> float:
        return -0.5 * float(self.precision.dot((x - self.centre) ** 2))

    def gradient(self, x: Floats) -> Floats:
        return self.precision * (self.centre - x)


class Curvature(NamedTuple):
    """The exact second derivatives at a point, on the estimated parameters."""

    terms: Terms
    information: Floats
    products: Floats
    positive: bool


class Estimate(NamedTuple):
    x: Floats
    loglik: float
    curvature: Curvature | None
    failure: str = ""  # why it has not converged


def _solve_indefinite(matrix: Floats, vector: Floats) -> Floats:
    values, axes = np.linalg.eigh(matrix)
    sizes = np.abs(values)
    return axes @ (vector @ axes / np.maximum(sizes, 1e-6 * sizes.max()))


def is_positive(matrix: Floats) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


class Model:
    """The log-likelihood, plus any log prior, as a function of the estimated parameters."""

    def __init__(self, likelihood: Likelihood, scale: Scale) -> None:
        self.likelihood, self.scale = likelihood, scale
        totals = likelihood.totals
        self.unit = totals.mass / totals.persons  # the mean sampling weight
        self.full = likelihood.items <= MAX_HESSIAN_ITEMS
        self.steepest = _STEEPEST if self.full else _STEEPEST_IN_LONG_TESTS
        self.answers = totals.tallies.sum(axis=1) / self.unit  # by item
        # Whether hundreds of Hessians take only a moment.
        self.cheap = totals.answers * likelihood.longest + likelihood.items**3 < 1e6
        self.prior: Prior | None = None

    def under(self, prior: Prior) -> "Model":
        model = copy(self)
        model.prior = prior
        return model

    def precision(self) -> Floats:
        """The prior's, by item: on intercepts, and on slopes."""
        precision = np.zeros((2, self.likelihood.items))
        if self.prior is not None:
            own = self.prior.precision[: 2 * self.scale.free_items]
            precision[:, self.scale.free] = own.reshape(2, -1)
        return precision

    def objective(self, x: Floats, terms: Terms) -> tuple[float, Floats]:
        """The value and gradient at `x`, whose `terms` these are."""
        value, gradient = terms.loglik, self.scale.pull(terms.gradient)
        if self.prior is None:
            return value, gradient
        return value + self.prior.value(x), gradient + self.prior.gradient(x)

    def start(self) -> Floats:
        wrong, right = self.likelihood.totals.tallies.T + 0.5 * self.unit
        slopes = np.full(len(right), 1.2)
        return self.scale.start(np.concatenate([1.25 * np.log(right / wrong), slopes]))

    def runaways(self, x: Floats, share: float = 1.0) -> Bools:
        """Which free items are beyond this share of the bounds."""
        free = self.scale.free_items
        bound = share * self.steepest
        return (np.abs(x[:free]) > 3 * bound) | (np.abs(x[free : 2 * free]) > bound)

    def escaped(self, x: Floats) -> bool:
        largest = np.maximum.reduce(np.abs(x))
        return bool(
            largest > self.steepest and (largest > 3 * self.steepest or self.runaways(x).any())
        )

    def rough(self, x: Floats) -> Point:
        """With EM's curvature."""
        terms = self.likelihood.terms(self.scale.theta(x))
        blocks, mass = terms.blocks, float(self.likelihood.totals.mass)
        if self.prior is not None:
            blocks, precision = blocks.copy(), self.precision()
            blocks[::2] += precision
            # The prior resists a stretch of the trait, as more persons would.
            mass += 0.5 * precision[1].dot(terms.theta[self.likelihood.items :] ** 2)
        solve = partial(em_step, x, *self.scale.blocks(blocks), 1e-9 * self.unit, mass)
        return Point(x, *self.objective(x, terms), solve, terms)

    def curvature(self, terms: Terms) -> Curvature:
        information, products = map(self.scale.project, self.likelihood.information(terms))
        if self.prior is not None:
            information = information + np.diag(self.prior.precision)
        return Curvature(terms, information, products, is_positive(information))

    def sharpened(self, point: Point) -> Point:
        """A `rough` point, with the exact curvature."""
        curvature = self.curvature(point.terms)
        solve = np.linalg.solve if curvature.positive else _solve_indefinite
        return Point(*point[:3], partial(solve, curvature.information), curvature)

    def exact(self, x: Floats) -> Point:
        return self.sharpened(self.rough(x))

    def covariance(self, curvature: Curvature | None) -> Floats | None:
        """j⁻¹, unless j is singular for all practical purposes."""
        if curvature is None or not curvature.positive:
            return None
        inverse = np.linalg.inv(curvature.information)
        return inverse if 0 < inverse.diagonal().max() * self.unit < _LARGEST_VARIANCE else None

    def failure(self, ascent: Ascent) -> str:
        if ascent.converged:
            return ""
        if self.runaways(ascent.x, 0.5).any():
            return "estimates run away to infinity"
        return "the search found no maximum"


def estimate_ml(model: Model, start: Floats | None = None) -> Estimate:
    """Under a prior, this is the posterior mode."""
    totals = model.likelihood.totals
    # In small problems a Hessian costs about two EM steps, and in large ones five to twenty.
    small = totals.answers * model.likelihood.longest < 1e6
    tolerance, steps = (0.03, 5) if small else (2e-4, 40) if model.full else (1e-5, 300)
    point = model.rough(model.start() if start is None else start)
    ascent = maximize(model.rough, point, tolerance, steps, escaped=model.escaped)
    point, curvature = ascent.point, None
    if model.full and not model.escaped(ascent.x):
        point = model.exact(ascent.x) if ascent.converged else model.sharpened(point)
        ascent = maximize(model.exact, point, 1e-4, 60, memory=0, escaped=model.escaped)
        point, curvature = ascent.point, ascent.point.terms
        if ascent.converged and not curvature.positive:
            return Estimate(
                point.x, curvature.terms.loglik, curvature, "the search ended at a saddle point"
            )
    loglik = point.value + 0.5 * point.gradient.dot(ascent.x - point.x)
    if model.prior is not None:
        loglik -= model.prior.value(ascent.x)
    return Estimate(ascent.x, loglik, curvature, model.failure(ascent))
