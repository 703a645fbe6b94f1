"""The prior that shrinks poorly measured items towards the others, by empirical Bayes."""

from typing import NamedTuple

import numpy as np

from fastrt.estimation.ml import approach
from fastrt.irt.likelihood import Likelihood
from fastrt.model.families import FAMILIES
from fastrt.model.parameters import Prior
from fastrt.runtime.arrays import Bools, Floats

# Spreads of slopes, and of steps for each score that they span: at first, and at the least.
_SLOPE_SPREAD, _STEP_SPREAD = 0.5, 1.2
_LEAST_SHARE = 0.8
_ROUNDS = 2
_FEWEST_ALIKE = 5  # items of one shape, for a distribution of their own
# An item is weak if the prior gives more than this share of the precision of a parameter.
_PRIOR_SHARE = 0.2


class Shrinkage(NamedTuple):
    """How the items' values are distributed, and a rough fit under that distribution."""

    centre: Floats  # by item and value
    precision: Floats  # likewise; 0 for extras, which have a prior of their own
    weak: Bools  # by item
    x: Floats

    def applied(self, objective: Likelihood, items: Bools) -> Likelihood:
        """The objective, with the prior on these items."""
        both = np.zeros((2, *objective.map.free.shape))
        both[:, : len(items)] = self.centre, objective.unit * self.precision * items[:, None]
        return objective.under(Prior(*map(objective.map.select, both)))


def _first(objective: Likelihood) -> Shrinkage:
    items = objective.items
    centre, precision = np.zeros((2, *items.shifts.shape))
    for shape, rows in zip(items.shapes, items.members, strict=True):
        family, steps = FAMILIES[shape.model], slice(1, shape.scores)
        centre[rows, 0], precision[rows, 0] = family.first_slope, _SLOPE_SPREAD**-2
        centre[rows, steps] = family.first_steps(np.full((1, shape.scores), 1 / shape.scores))
        precision[rows, steps] = (_STEP_SPREAD * items.shifts[rows, steps]) ** -2.0
    return Shrinkage(centre, precision, np.ones(len(items), bool), objective.start())


def fit_shrinkage(objective: Likelihood) -> Shrinkage:
    """A few rounds of EM on the prior's centre and spread. Anchors count among the items."""
    found = first = _first(objective)
    items, size, parameters = objective.items, len(objective.items), objective.map
    free = parameters.free[:size]
    for _ in range(_ROUNDS):
        shrunk = found.applied(objective, first.weak)
        point = approach(shrunk, found.x, 0.03, 15).point
        values = point.terms.values[:size].copy()
        if objective.design.standardised and shrunk.prior is not None:
            # In a long test the prior outweighs the persons, and squeezes the trait. Undo that.
            pull = parameters.spread(point.gradient - shrunk.prior.gradient(point.x))[:size, 0]
            values[:, 0] *= np.sqrt(max(1 + values[:, 0].dot(pull) / objective.totals.mass, 0))
        variances = np.einsum("iaa->ia", objective.own_covariances(point.terms.blocks))[:size]
        variances = variances * objective.unit
        weak = (free & (variances * found.precision > _PRIOR_SHARE)).any(axis=1)
        centre, precision = first.centre.copy(), first.precision.copy()
        for shape, rows in zip(items.shapes, items.members, strict=True):
            own = rows, slice(shape.scores)
            if len(values[own]) >= min(_FEWEST_ALIKE, size):
                centre[own] = values[own].mean(axis=0)
                spread = ((values[own] - centre[own]) ** 2 + variances[own]).mean(axis=0)
                precision[own] = 1 / np.maximum(spread, _LEAST_SHARE**2 / first.precision[own])
        found = Shrinkage(centre, precision, weak, point.x)
    return found
