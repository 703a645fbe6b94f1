"""Empirical bias reduction (Kosmidis and Lunardon; for the 2PL, Jamil and Kosmidis).

iRBM   maximises  ℓ(θ) − ½ tr(j⁻¹e)  where j is positive definite
iRBMp  maximises  that, less ‖θ‖²/n
eRBM   is  θ̂ − ½ j⁻¹ ∇tr(j⁻¹e)  at the ML estimate θ̂
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fastrt.estimation.optimize import Point, maximize
from fastrt.irt.ml import Curvature, Estimate, Model, Prior, is_positive
from fastrt.runtime.arrays import Floats

_RIDGES = (0.5, 2.0, 0.15)


def penalty(model: Model, curvature: Curvature, inverse: Floats) -> tuple[float, Floats]:
    """½ tr(inverse · e), and its gradient if `inverse` moves as j⁻¹ does."""
    product, scale = inverse @ curvature.products, model.scale
    matrices = scale.lift(product @ inverse), scale.lift(inverse)
    gradient = model.likelihood.trace_gradient(curvature.terms, *matrices)
    return 0.5 * product.trace(), 0.5 * scale.pull(gradient)


def estimate_erbm(model: Model, ml: Estimate, inverse: Floats) -> Estimate:
    """From a finite ML estimate, whose j⁻¹ is `inverse`."""
    assert ml.curvature is not None
    step = -inverse @ penalty(model, ml.curvature, inverse)[1]
    # The bias is of a smaller order than the standard error, or the expansion does not hold.
    if (step**2 < inverse.diagonal() * model.unit).all():
        point = model.exact(ml.x + step)
        if point.terms.positive:
            return Estimate(point.x, point.value, point.terms)
    return ml._replace(failure="its step is beyond the range where the bias expansion holds")


def _objective(model: Model, shrinkage: float, padding: float, x: Floats) -> Point | None:
    """`padding` is added to j's diagonal, to extend the domain while looking for a start."""
    terms = model.likelihood.terms(model.scale.theta(x))
    curvature = model.curvature(terms)
    information = curvature.information
    if padding:
        information = information + padding * np.eye(len(x))
    if not (is_positive(information) if padding else curvature.positive):
        return None
    inverse = np.linalg.inv(information)
    value, gradient = model.objective(x, terms)
    trace, by_trace = penalty(model, curvature, inverse)
    value, gradient = value - trace - shrinkage * x.dot(x), gradient - by_trace - 2 * shrinkage * x
    return Point(x, value, gradient, inverse.dot, curvature)


def _starts(model: Model, ml: Estimate, shrinkage: float, thorough: bool) -> Iterator[Floats]:
    """Points where j is positive definite, the most promising first."""
    if not ml.failure:
        yield ml.x
    # Uneven, so that items with the same answers cannot hold the search on a saddle.
    centre = model.start()
    centre += 0.05 * np.sin(np.arange(len(centre)))
    for ridge in _RIDGES if thorough else ():
        penalised = model.under(Prior(centre, np.full(len(centre), ridge * model.unit))).rough
        x = maximize(penalised, penalised(centre), 0.01, 30).x
        for _ in range(6):
            lowest = np.linalg.eigvalsh(model.exact(x).terms.information)[0]
            if lowest > 1e-3 * model.unit:
                yield x
                break
            padded = partial(_objective, model, shrinkage, 0.05 * model.unit - 1.5 * lowest)
            if (point := padded(x)) is not None:
                x = maximize(padded, point, 0.02, 15, escaped=model.escaped).x


def estimate_irbm(model: Model, ml: Estimate, penalised: bool, thorough: bool) -> Estimate | None:
    """None if there is no start where j is positive definite.

    Unless `thorough`, the only start is a finite `ml`, and the climb is short.
    """
    shrinkage = model.unit / model.likelihood.totals.persons if penalised else 0.0
    objective, estimate = partial(_objective, model, shrinkage, 0.0), None
    for start in _starts(model, ml, shrinkage, thorough):
        if (point := objective(start)) is None:
            continue
        ascent = maximize(objective, point, 1e-5, 150 if thorough else 40, escaped=model.escaped)
        curvature = ascent.point.terms
        estimate = Estimate(ascent.x, curvature.terms.loglik, curvature, model.failure(ascent))
        if ascent.converged or (model.escaped(ascent.x) and not penalised):
            break
    return estimate
