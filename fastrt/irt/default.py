"""The default estimator: iRBMp where the correction matters, and a prior where data are thin."""

from functools import cache
from typing import NamedTuple

import numpy as np

from fastrt.estimation.ml import SMALL_WORK, estimate_ml
from fastrt.estimation.objective import Estimate
from fastrt.estimation.reduction import estimate_irbm
from fastrt.irt.likelihood import Likelihood
from fastrt.irt.problem import Problem
from fastrt.irt.shrinkage import fit_shrinkage
from fastrt.runtime.arrays import Bools, Floats

FEW_ANSWERS = 20  # too few for an item to stand on its own
# The correction matters where the typical item has no more answers than this, or a slope with a
# larger standard error than this. Elsewhere the bias is under a tenth of the standard error.
_AMPLE_ANSWERS, _PRECISE_SLOPE = 1000, 0.25
# With more parameters than this times the squared persons, iRBMp's penalty flattens every slope.
_PARAMETERS_BY_SQUARED_PERSONS = 0.14
# An item is rarely shown if it has under this share of the typical item's answers.
_RARE_SHARE = 0.5
# A slope is wild if it is steeper than this and has a larger standard error than this.
_WILD_SLOPE, _WILD_ERROR = 6.0, 1.0
_STEP_SLOPE = 8.0


class Choice(NamedTuple):
    objective: Likelihood  # with its prior
    estimate: Estimate
    method: str
    shrunk: Bools | None = None  # by item

    @property
    def slopes(self) -> Floats:
        return self.objective.map.values(self.estimate.x)[: len(self.objective.items), 0]


def _typical(values: Floats, answers: Floats) -> float:
    """The median over all answers, of a value for each item."""
    order = values.argsort()
    below = answers[order].cumsum()
    return float(values[order[below.searchsorted(0.5 * below[-1])]])


def _slope_errors(objective: Likelihood, estimate: Estimate) -> Floats:
    """By item; infinite where the fit failed, and 0 where there is no Hessian to tell."""
    items = len(objective.items)
    if not objective.full and not estimate.failure:
        return np.zeros(items)
    inverse = None if estimate.failure else objective.covariance(estimate.curvature)
    if inverse is None:
        return np.full(items, np.inf)
    return np.sqrt(objective.unit * objective.map.spread(inverse.diagonal())[:items, 0])


def _attempt(
    objective: Likelihood, start: Floats | None, answers: Floats, correct: bool, label: str
) -> tuple[Choice, Floats]:
    """A fit, and its slopes' errors."""
    if not correct or _typical(answers, answers) > _AMPLE_ANSWERS:
        estimate = estimate_ml(objective, start)
        errors = _slope_errors(objective, estimate)
        if not (correct and _PRECISE_SLOPE < _typical(errors, answers) < np.inf):
            return Choice(objective, estimate, label), errors
        start = estimate.x
    reduced = estimate_irbm(objective, True, objective.work < SMALL_WORK, start)
    estimate = reduced or estimate_ml(objective, start)._replace(failure="j is singular")
    return Choice(objective, estimate, "irbmp"), _slope_errors(objective, estimate)


def estimate_default(problem: Problem, correct: bool = True) -> Choice:
    """At most three fits, each with the prior on more items than the last.

    They are the items with few answers, then also those with wild slopes, then all weak ones.
    """
    objective, answers, free = problem.objective, problem.answers, ~problem.anchored
    shrinkage, typical = cache(lambda: fit_shrinkage(objective)), _typical(answers, answers)
    unseen = np.count_nonzero(problem.tallies, axis=1) < problem.items.scores
    shrunk = free & ((answers < FEW_ANSWERS) | unseen)
    if (rare := free & (answers < min(_RARE_SHARE * typical, _AMPLE_ANSWERS))).any():
        shrunk |= rare & shrinkage().weak

    def attempt(items: Bools, correct: bool) -> tuple[Choice, Floats]:
        if not items.any():
            return _attempt(objective, None, answers, correct, "ml")
        held = shrinkage().applied(objective, items)
        choice, errors = _attempt(held, shrinkage().x, answers, correct, "map")
        return choice._replace(shrunk=items), errors

    def mostly_weak() -> bool:
        return bool(answers.dot(shrinkage().weak) > 0.5 * answers.sum())

    squeezed = len(objective.map) > _PARAMETERS_BY_SQUARED_PERSONS * objective.persons**2
    correctable = typical >= FEW_ANSWERS and objective.reducible and not squeezed
    if correctable or typical > _AMPLE_ANSWERS or not mostly_weak():
        for _ in range(2):
            choice, errors = attempt(shrunk, correct and correctable)
            unsure = (errors > _WILD_ERROR) | (not objective.full)
            wild = free & unsure & (np.abs(choice.slopes) > _WILD_SLOPE)
            if np.isfinite(errors).all() and not wild.any():
                return choice
            wild |= problem.runaways(choice.estimate.x)
            if not (wild & ~shrunk).any():
                break
            shrunk = shrunk | wild
    # The weakest are the steepest, so shrinking many of them alone would flatten the whole test.
    return attempt(free & (shrunk | shrinkage().weak | mostly_weak()), False)[0]


def step_items(choice: Choice) -> Bools | None:
    """By item, those that not even the prior holds. They would define the scale."""
    return None if choice.shrunk is None else choice.shrunk & (np.abs(choice.slopes) > _STEP_SLOPE)
