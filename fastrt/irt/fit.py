"""Calibrating the 2PL: which estimator runs, and what follows when it fails."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from fastrt.choices import MAX_HESSIAN_ITEMS, RESPONSE_METHODS
from fastrt.errors import InputError, check_choice, check_whole, listing
from fastrt.estimation.anchors import Consensus, sound_anchors
from fastrt.estimation.sample import Sample
from fastrt.irt.default import estimate_default, step_items
from fastrt.irt.drift import compare_anchors
from fastrt.irt.ml import FEW_ANSWERS, Estimate, estimate_ml
from fastrt.irt.problem import Problem
from fastrt.irt.reduction import estimate_erbm, estimate_irbm
from fastrt.irt.resampling import estimate_resampled
from fastrt.irt.result import TwoPLFit
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.threads import serial_blas

_FULL_HESSIAN_METHODS = ("erbm", "irbm", "irbmp", "jackknife", "bootstrap")


def _implicit(problem: Problem, ml: Estimate, method: str) -> Estimate:
    model = problem.model
    few = [name for name, n in zip(problem.names, model.answers, strict=True) if n < FEW_ANSWERS]
    # With such items, the search for a start is long and all but hopeless.
    thorough = model.cheap or not few
    estimate = estimate_irbm(model, ml, method == "irbmp", thorough)
    if estimate is None and not thorough:
        raise InputError(
            f"Too few persons answered {listing(few)} for method {method!r}. The default method "
            "shrinks such items towards the others."
        )
    if estimate is None:
        raise InputError(
            f"Too few persons for {len(problem.names)} items: the information matrix j of these "
            f"{problem.model.likelihood.totals.persons:.0f} is nowhere positive definite. Add "
            "persons, drop items that copy others, or use the default method."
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


def _automatic(sample: Sample, fixed: Floats | None, fineness: float, label: str = "") -> TwoPLFit:
    """The default estimator. Under another method's `label` it makes no correction."""
    set_aside: dict[str, str] = {}
    while True:
        problem = Problem(sample, fixed, fineness, set_aside, shrinking=True)
        choice = estimate_default(problem.model, correct=not label)
        problem.model = choice.model
        if not (steps := problem.named(step_items(choice))):
            return problem.result(choice.estimate, label or choice.method, [])
        set_aside |= dict.fromkeys(steps, "no finite estimate")


def _robust(sample: Sample, fixed: Floats | None, fineness: float) -> TwoPLFit:
    from fastrt.irt.person_fit import discounted

    first, sample = _automatic(sample, fixed, fineness), copy(sample)
    if not first.converged:
        return first
    sample.weighted, sample.blocks = True, sample.blocks.map(discounted, first.bank)
    return _automatic(sample, fixed, fineness, "rmml")


def _compare_anchors(sample: Sample, fixed: Floats, errors: Floats) -> list[Consensus]:
    return compare_anchors(_automatic(sample, None, 1.0, "ml"), fixed, errors)


def _fit(
    sample: Sample,
    fixed: Floats | None,
    method: str,
    fineness: float,
    replicates: int,
    seed: int | None,
) -> TwoPLFit:
    if method == "auto":
        return _automatic(sample, fixed, fineness)
    if method == "rmml":
        return _robust(sample, fixed, fineness)
    problem = Problem(sample, fixed, fineness, {})
    ml = estimate_ml(problem.model)
    if method == "ml":
        return problem.result(ml, method, [])
    if method in ("irbm", "irbmp"):
        return problem.result(_implicit(problem, ml, method), method, [])
    return _explicit(problem, ml, method, replicates, seed)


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
    as_is: str | Sequence[str] = (),
) -> TwoPLFit:
    """Estimate each item's slope and intercept from responses coded 0 and 1.

    `method` is "auto" (iRBMp in small samples and ML in large ones, with items that have few
    answers shrunk towards the others), "ml", "erbm", "irbm", "irbmp",
    "jackknife", "bootstrap" (both with up to `replicates` refits, from `seed`) or "rmml".
    `counts` are row frequencies and `weights` sampling weights. Items in `anchors` keep their
    values and set the scale, except those that have drifted from the rest. `fineness` multiplies
    the quadrature nodes. Check `.converged`.
    `as_is` names the checks that are to take the data as they are.
    """
    check_choice("method", method, RESPONSE_METHODS)
    check_whole(replicates=(replicates, 2), seed=(seed or 0, 0))
    if not 0.5 <= fineness <= 16:
        raise InputError(f"fineness must lie between 0.5 and 16, not {fineness}.")
    sample = Sample(data, "responses", weights, counts, as_is)
    if method in _FULL_HESSIAN_METHODS and len(sample.names) > MAX_HESSIAN_ITEMS:
        raise InputError(
            f"Method {method!r} takes at most {MAX_HESSIAN_ITEMS} items, not "
            f"{len(sample.names):,}. Use 'ml' or 'auto'."
        )
    anchoring = sound_anchors(sample, anchors, _compare_anchors)
    fit = _fit(sample, anchoring.fixed, method, float(fineness), replicates, seed)
    fit.freed = anchoring.freed
    if fit.freed:
        fit.bank = fit.bank.replace(notes=[*fit.bank.notes, *anchoring.notes("response model")])
    return fit
