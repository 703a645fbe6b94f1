"""Calibrating the 2PL: which estimator runs, and what follows when it fails."""

from copy import copy
from typing import Any

from fastrt.bank import ItemBank
from fastrt.choices import MAX_HESSIAN_ITEMS, RESPONSE_METHODS
from fastrt.errors import InputError, check_choice, check_whole, listing
from fastrt.inputs import Sample
from fastrt.irt.ml import Estimate, estimate_ml
from fastrt.irt.problem import Problem
from fastrt.irt.reduction import estimate_erbm, estimate_irbm
from fastrt.irt.resampling import estimate_resampled
from fastrt.irt.result import TwoPLFit
from fastrt.threads import serial_blas

_FULL_HESSIAN_METHODS = ("erbm", "irbm", "irbmp", "jackknife", "bootstrap")


def _implicit(problem: Problem, ml: Estimate, method: str) -> Estimate:
    estimate = estimate_irbm(problem.model, ml, penalised=method == "irbmp")
    if estimate is None:
        raise InputError(
            f"Too few persons for {len(problem.names)} items: the information matrix j of these "
            f"{problem.model.likelihood.totals.persons:.0f} is nowhere positive definite. Add "
            "persons, or drop items that copy others."
        )
    return estimate


def _explicit(
    problem: Problem, ml: Estimate, method: str, replicates: int, seed: int | None
) -> TwoPLFit:
    """A correction that is added to the ML estimate."""
    model, notes = problem.model, []
    inverse = model.covariance(ml.curvature)
    if ml.failure or inverse is None:
        reason = ml.failure or "j is singular"
        estimate = ml._replace(failure=f"it needs a finite ML estimate, but {reason}")
    elif method == "erbm":
        estimate = estimate_erbm(model, ml, inverse)
    else:
        estimate, failed = estimate_resampled(model, ml, inverse, method, replicates, seed)
        if failed and not estimate.failure:
            notes = [f"{failed} of {replicates} replicates had no ML estimate, and are left out."]
    return problem.result(estimate, method, notes)


def _automatic(problem: Problem) -> TwoPLFit:
    ml = estimate_ml(problem.model)
    fit = problem.result(ml, "ml", ["ML was used because it has a finite maximum."])
    if fit.converged:
        return fit
    runaways, reduced = problem.runaways(ml.x), None
    if problem.model.full:
        away = f" for {listing(runaways)}" if runaways else ""
        why = [f"iRBMp was used because ML has no finite maximum{away}."]
        ml = ml._replace(failure=ml.failure or "j is singular")
        try:
            reduced = problem.result(_implicit(problem, ml, "irbmp"), "irbmp", why)
        except InputError:
            if not runaways:
                raise
    if (reduced is None or not reduced.converged) and runaways:
        set_aside = problem.set_aside | dict.fromkeys(runaways, "no finite estimate")
        try:
            return _automatic(Problem(problem.sample, problem.fixed, problem.fineness, set_aside))
        except InputError:
            if reduced is None:
                raise
    return reduced or problem.result(ml, "ml", [])


def _robust(problem: Problem) -> TwoPLFit:
    from fastrt.irt.person_fit import discounted

    first, sample = _automatic(problem), copy(problem.sample)
    if not first.converged:
        return first
    sample.weighted, sample.blocks = True, sample.blocks.map(discounted, first.bank)
    weighted = Problem(sample, problem.fixed, problem.fineness, first.set_aside)
    return weighted.result(estimate_ml(weighted.model), "rmml", [])


@serial_blas
def fit_2pl(
    data: Any,
    method: str = "auto",
    *,
    counts: Any = None,
    weights: Any = None,
    anchors: ItemBank | None = None,
    seed: int | None = 0,
    replicates: int = 200,
    fineness: float = 1.0,
) -> TwoPLFit:
    """Estimate each item's slope and intercept from responses coded 0 and 1.

    `method` is "auto" (ML where it is finite, else iRBMp), "ml", "erbm", "irbm", "irbmp",
    "jackknife", "bootstrap" (both with up to `replicates` refits, from `seed`) or "rmml".
    `counts` are row frequencies and `weights` sampling weights. Items in `anchors` keep their
    values and set the scale. `fineness` multiplies the quadrature nodes. Check `.converged`.
    """
    check_choice("method", method, RESPONSE_METHODS)
    check_whole(replicates=(replicates, 2), seed=(seed or 0, 0))
    if not 0.5 <= fineness <= 16:
        raise InputError(f"fineness must lie between 0.5 and 16, not {fineness}.")
    sample = Sample(data, "responses", weights, counts)
    if method in _FULL_HESSIAN_METHODS and len(sample.names) > MAX_HESSIAN_ITEMS:
        raise InputError(
            f"Method {method!r} takes at most {MAX_HESSIAN_ITEMS} items, not "
            f"{len(sample.names):,}. Use 'ml' or 'auto'."
        )
    fixed = None if anchors is None else sample.anchored(anchors)
    problem = Problem(sample, fixed, float(fineness), {})
    if method == "auto":
        return _automatic(problem)
    if method == "rmml":
        return _robust(problem)
    ml = estimate_ml(problem.model)
    if method == "ml":
        return problem.result(ml, method, [])
    if method in ("irbm", "irbmp"):
        return problem.result(_implicit(problem, ml, method), method, [])
    return _explicit(problem, ml, method, replicates, seed)
