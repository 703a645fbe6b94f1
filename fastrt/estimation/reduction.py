"""Empirical bias reduction (Kosmidis and Lunardon; for the 2PL, Jamil and Kosmidis).

iRBM   maximises  ℓ(x) − ½ tr(j⁻¹e)  where j is positive definite
iRBMp  maximises  that, less ‖x‖²/n
eRBM   is  x̂ − ½ j⁻¹ ∇tr(j⁻¹e)  at the ML estimate x̂
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fastrt.estimation.inverse import positive_inverse
from fastrt.estimation.ml import approach, estimate_ml
from fastrt.estimation.objective import Curvature, Estimate, Objective
from fastrt.estimation.optimize import Point, maximize
from fastrt.model.parameters import Prior
from fastrt.runtime.arrays import Floats

_RIDGES = (0.5, 2.0, 0.15)


def penalty(objective: Objective, curvature: Curvature, inverse: Floats) -> tuple[float, Floats]:
    """½ tr(inverse · e), and its gradient if `inverse` moves as j⁻¹ does."""
    product = inverse @ curvature.products
    gradient = objective.trace_gradient(curvature.point.terms, product @ inverse, inverse)
    return 0.5 * product.trace(), 0.5 * gradient


def estimate_erbm(objective: Objective, ml: Estimate, inverse: Floats) -> Estimate:
    """From a finite ML estimate, whose j⁻¹ is `inverse`."""
    assert ml.curvature is not None
    step = -inverse @ penalty(objective, ml.curvature, inverse)[1]
    # The bias is of a smaller order than the standard error, or the expansion does not hold.
    if (step**2 <= inverse.diagonal() * objective.unit).all():
        point = objective.exact(ml.x + step)
        if point is not None and point.terms.inverse is not None:
            return Estimate(point.x, objective.loglik(point.x, point.value), point.terms)
    return ml._replace(failure="its step is beyond the range where the bias expansion holds")


def _reduced(objective: Objective, shrinkage: float, padding: float, x: Floats) -> Point | None:
    """`padding` is added to j's diagonal, to extend the domain while looking for a start."""
    if (point := objective.exact(x)) is None:
        return None
    curvature, inverse = point.terms, point.terms.inverse
    if padding:
        inverse = positive_inverse(curvature.information + padding * np.eye(len(x)))
    if inverse is None:
        return None
    trace, by_trace = penalty(objective, curvature, inverse)
    value, gradient = point.value - trace - shrinkage * x.dot(x), point.gradient - by_trace
    return Point(x, value, gradient - 2 * shrinkage * x, inverse.dot, curvature)


def _starts(
    objective: Objective, start: Floats | None, shrinkage: float, thorough: bool
) -> Iterator[Floats]:
    """Points where j may be positive definite, the most promising first."""
    # Where cheap steps settle quickly, ML is finite and near, and need not be found exactly.
    near = approach(objective, start, 0.003, 8)
    if near.converged:
        yield near.x
    if not (ml := estimate_ml(objective, near.x)).failure:
        yield ml.x
    # Uneven, so that items with the same answers cannot hold the search on a saddle.
    centre, unit = objective.start(), objective.unit
    centre *= 1 + 0.04 * np.sin(np.arange(len(centre)))
    for ridge in _RIDGES if thorough else ():
        penalised = objective.under(Prior(centre, np.full(len(centre), ridge * unit)))
        x = approach(penalised, None, 0.01, 30).point.x
        for _ in range(6):
            if (point := objective.exact(x)) is None:
                break
            lowest = np.linalg.eigvalsh(point.terms.information)[0]
            if lowest > 1e-3 * unit:
                yield x
                break
            padded = partial(_reduced, objective, shrinkage, 0.05 * unit - 1.5 * lowest)
            if (point := padded(x)) is not None:
                x = maximize(padded, point, 0.02, 15, escaped=objective.escaped).point.x


def estimate_irbm(
    objective: Objective, penalised: bool, thorough: bool, start: Floats | None = None
) -> Estimate | None:
    """None if there is no start where j is positive definite.

    Unless `thorough`, it starts only near a finite ML estimate, and the climb is short.
    """
    shrinkage = objective.unit / objective.persons if penalised else 0.0
    reduced, estimate = partial(_reduced, objective, shrinkage, 0.0), None
    for x in _starts(objective, start, shrinkage, thorough):
        if (point := reduced(x)) is None:
            continue
        ascent = maximize(reduced, point, 3e-5, 150 if thorough else 40, escaped=objective.escaped)
        curvature = ascent.point.terms
        plain = curvature.point
        value = plain.value + plain.gradient.dot(ascent.x - plain.x)
        loglik = objective.loglik(ascent.x, value)
        estimate = Estimate(ascent.x, loglik, curvature, objective.failure(ascent))
        if ascent.converged or not thorough or (objective.escaped(ascent.x) and not penalised):
            break
    return estimate
