"""The default estimator: iRBMp where the correction matters, and a prior where data are thin."""

from functools import cache
from typing import NamedTuple

import numpy as np

from fastrt.irt.ml import FEW_ANSWERS, Estimate, Model, estimate_ml
from fastrt.irt.reduction import estimate_irbm
from fastrt.irt.shrinkage import fit_shrinkage
from fastrt.runtime.arrays import Bools, Floats

# The correction matters where the typical item has no more answers than this, or a slope with a
# larger standard error than this. Elsewhere the bias is under a tenth of the standard error.
_AMPLE_ANSWERS, _PRECISE_SLOPE = 1000, 0.25
# With more items than this times the squared persons, iRBMp's penalty flattens every slope.
_ITEMS_BY_SQUARED_PERSONS = 0.07
# An item is rarely shown if it has under this share of the typical item's answers.
_RARE_SHARE = 0.5
# A slope is wild if it is steeper than this and has a larger standard error than this.
_WILD_SLOPE, _WILD_ERROR = 6.0, 1.0
_STEP_SLOPE = 8.0


class Choice(NamedTuple):
    model: Model  # with its prior
    estimate: Estimate
    method: str


def _typical(model: Model, values: Floats) -> float:
    """The median over all answers, of a value for each item."""
    return float(np.quantile(values, 0.5, weights=model.answers, method="inverted_cdf"))


def _slope_errors(model: Model, estimate: Estimate) -> Floats:
    """By item; infinite where the fit failed, and 0 where there is no Hessian to tell."""
    items = model.likelihood.items
    if not model.full and not estimate.failure:
        return np.zeros(items)
    inverse = None if estimate.failure else model.covariance(estimate.curvature)
    if inverse is None:
        return np.full(items, np.inf)
    return np.sqrt(model.unit * model.scale.lift(inverse).diagonal()[items:])


def _attempt(model: Model, start: Floats | None, correct: bool) -> tuple[Choice, Bools | None]:
    """A fit, and the free items that spoil it: None if it is sound."""
    estimate, method = estimate_ml(model, start), "ml" if model.prior is None else "map"
    errors = _slope_errors(model, estimate)
    imprecise = _PRECISE_SLOPE < _typical(model, errors) < np.inf
    if correct and (imprecise or _typical(model, model.answers) <= _AMPLE_ANSWERS):
        reduced = estimate_irbm(model, estimate, penalised=True, thorough=model.cheap)
        estimate, method = reduced or estimate._replace(failure="j is singular"), "irbmp"
        errors = _slope_errors(model, estimate)
    slopes = model.scale.theta(estimate.x)[model.likelihood.items :]
    unsure = (errors > _WILD_ERROR) | (not model.full)
    wild = (unsure & (np.abs(slopes) > _WILD_SLOPE))[model.scale.free]
    sound = np.isfinite(errors).all() and not wild.any()
    return Choice(model, estimate, method), None if sound else wild | model.runaways(
        estimate.x, 0.5
    )


def estimate_default(model: Model, correct: bool = True) -> Choice:
    """At most three fits, each with the prior on more items than the last.

    They are the items with few answers, then also those with wild slopes, then all weak ones.
    """
    shrinkage, free = cache(lambda: fit_shrinkage(model)), model.scale.free
    answers, typical = model.answers[free], _typical(model, model.answers)
    shrunk = (answers < FEW_ANSWERS) | ~model.likelihood.totals.tallies[free].all(axis=1)
    if (rare := answers < min(_RARE_SHARE * typical, _AMPLE_ANSWERS)).any():
        shrunk |= rare & shrinkage().weak

    def attempt(items: Bools, correct: bool) -> tuple[Choice, Bools | None]:
        if not items.any():
            return _attempt(model, None, correct)
        return _attempt(model.under(shrinkage().prior(model, items)), shrinkage().x, correct)

    def mostly_weak() -> bool:
        return bool(answers.dot(shrinkage().weak) > 0.5 * model.answers.sum())

    squeezed = (
        model.likelihood.items > _ITEMS_BY_SQUARED_PERSONS * model.likelihood.totals.persons**2
    )
    correctable = typical >= FEW_ANSWERS and model.full and not squeezed
    if correctable or typical > _AMPLE_ANSWERS or not mostly_weak():
        for _ in range(2):
            choice, wild = attempt(shrunk, correct and correctable)
            if wild is None:
                return choice
            if not (wild & ~shrunk).any():
                break
            shrunk |= wild
    # The weakest are the steepest, so shrinking many of them alone would flatten the whole test.
    return attempt(shrunk | shrinkage().weak | mostly_weak(), False)[0]


def step_items(choice: Choice) -> Bools:
    """By item, those that not even the prior holds. They would define the scale."""
    model, slopes = choice.model, choice.model.scale.theta(choice.estimate.x).reshape(2, -1)[1]
    return (model.precision()[1] > 0) & (np.abs(slopes) > _STEP_SLOPE)
