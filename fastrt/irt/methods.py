"""Which estimator of a response model runs, and what follows when it fails."""

from copy import copy
from typing import NamedTuple

import numpy as np

from fastrt.errors import InputError, listing
from fastrt.estimation.ml import SMALL_WORK, estimate_ml
from fastrt.estimation.reduction import estimate_erbm, estimate_irbm
from fastrt.estimation.resampling import estimate_resampled
from fastrt.irt.default import FEW_ANSWERS, Choice, estimate_default, step_items
from fastrt.irt.likelihood import MOST_PARAMETERS
from fastrt.irt.problem import Problem, Request
from fastrt.irt.reporting import report
from fastrt.irt.result import IrtFit
from fastrt.runtime.arrays import Floats, Ints


class Resampling(NamedTuple):
    replicates: int
    seed: int | None


def _implicit(problem: Problem, method: str) -> IrtFit:
    objective, few = problem.objective, problem.named(problem.answers < FEW_ANSWERS)
    # With such items, the search for a start is long and all but hopeless.
    thorough = objective.work < SMALL_WORK or not few
    estimate = estimate_irbm(objective, method == "irbmp", thorough)
    if estimate is None and not thorough:
        raise InputError(
            f"Too few persons answered {listing(few)} for method {method!r}. The default method "
            "shrinks such items towards the others."
        )
    if estimate is None:
        raise InputError(
            f"Too few persons for {len(problem.names)} items: the information matrix j of these "
            f"{objective.persons:.0f} is nowhere positive definite. Add "
            "persons, drop items that copy others, or use the default method."
        )
    return report(problem, Choice(objective, estimate, method))


def _holding(inverse: Floats, places: Ints) -> Floats:
    """j⁻¹ for the other parameters, and zeros for these."""
    rows = inverse[places]
    held = inverse - rows.T @ np.linalg.solve(rows[:, places], rows)
    held[places] = held[:, places] = 0.0
    return held


def _explicit(problem: Problem, method: str, resampling: Resampling) -> IrtFit:
    """A correction that is added to the ML estimate."""
    objective, notes = problem.objective, tuple[str, ...]()
    ml = estimate_ml(objective)
    inverse = objective.covariance(ml.curvature)
    if ml.failure or inverse is None:
        reason = ml.failure or "j is singular"
        estimate = ml._replace(failure=f"it needs a finite ML estimate, but {reason}")
    elif method == "erbm":
        estimate = estimate_erbm(objective, ml, inverse)
        # Near a normal trait, a flexible one's shape is too poorly known for the bias expansion.
        if estimate.failure and len(shape := objective.design.shape_places):
            estimate = estimate_erbm(objective, ml, _holding(inverse, shape))
            notes = ("The trait's shape is held at its ML estimate.",)
    else:
        estimate, failed = estimate_resampled(objective, ml, inverse, method, *resampling)
        if failed and not estimate.failure:
            total = resampling.replicates
            notes = (f"{failed} of {total} replicates had no ML estimate, and are left out.",)
    return report(problem, Choice(objective, estimate, method), notes)


def fit_default(request: Request, label: str = "") -> IrtFit:
    """The default estimator. Under another method's `label` it makes no correction."""
    set_aside: dict[str, str] = {}
    while True:
        problem = Problem(request, set_aside, shrinking=True)
        choice = estimate_default(problem, correct=not label)
        if (steps := step_items(choice)) is None or not steps.any():
            return report(problem, choice._replace(method=label or choice.method))
        set_aside |= dict.fromkeys(problem.named(steps), "no finite estimate")


def _robust(request: Request) -> IrtFit:
    from fastrt.irt.person_fit import discounted

    first, sample = fit_default(request), copy(request.sample)
    if not first.converged:
        return first
    sample.weighted, sample.blocks = (
        True,
        sample.blocks.map(discounted, first.bank.replace(categories=None)),
    )
    return fit_default(request._replace(sample=sample), "rmml")


def fit_by(request: Request, method: str, resampling: Resampling) -> IrtFit:
    if method == "auto":
        return fit_default(request)
    if method == "rmml":
        return _robust(request)
    parameters = sum(map(len, request.coding.categories))
    if method != "ml" and parameters > MOST_PARAMETERS:
        raise InputError(
            f"Method {method!r} takes at most {MOST_PARAMETERS // 2} items of two scores, or "
            f"{MOST_PARAMETERS:,} scores in all, not {parameters:,}. Use 'ml' or 'auto'."
        )
    problem = Problem(request, {})
    if method == "ml":
        return report(problem, Choice(problem.objective, estimate_ml(problem.objective), method))
    if method in ("irbm", "irbmp"):
        return _implicit(problem, method)
    return _explicit(problem, method, resampling)
