"""Maximum likelihood, or the posterior mode under a prior: cheap steps first, then Newton's."""

from fastrt.estimation.objective import Estimate, Objective
from fastrt.estimation.optimize import Ascent, maximize
from fastrt.runtime.arrays import Floats

# Up to here a Hessian costs about four cheap steps, and beyond it five to twenty.
SMALL_WORK = 1e6


def approach(objective: Objective, start: Floats | None, tolerance: float, steps: int) -> Ascent:
    """Climb on the rough curvature alone."""
    return objective.ascend(objective.start() if start is None else start, tolerance, steps)


def estimate_ml(objective: Objective, start: Floats | None = None) -> Estimate:
    small, full = objective.work < SMALL_WORK, objective.full
    tolerance, steps = (2e-5, 20) if small else (2e-4, 40) if full else (1e-5, 300)
    ascent = approach(objective, start, tolerance, steps)
    point, curvature = ascent.point, None
    if full and not objective.escaped(ascent.x):
        ahead = objective.exact(ascent.x) if ascent.converged and not small else None
        point = ahead or objective.sharpened(point)
        ascent = maximize(objective.exact, point, 1e-4, 60, memory=0, escaped=objective.escaped)
        point, curvature = ascent.point, ascent.point.terms
        if ascent.converged and curvature.inverse is None:
            loglik = objective.loglik(point.x, point.value)
            return Estimate(point.x, loglik, curvature, "the search ended at a saddle point")
    value = point.value + 0.5 * point.gradient.dot(ascent.x - point.x)
    return Estimate(
        ascent.x, objective.loglik(ascent.x, value), curvature, objective.failure(ascent)
    )
