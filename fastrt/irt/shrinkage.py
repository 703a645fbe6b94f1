"""The prior that shrinks poorly measured items towards the others, by empirical Bayes."""

from typing import NamedTuple

import numpy as np

from fastrt.estimation.optimize import maximize
from fastrt.irt.ml import Model, Prior
from fastrt.runtime.arrays import Bools, Floats

# Rows are intercepts and slopes, on a standard normal trait.
_FIRST_CENTRE = np.array([[0.0], [1.2]])
_FIRST_SPREAD = np.array([[1.2], [0.5]])
_LEAST_SPREAD = np.array([[1.0], [0.4]])
_ROUNDS = 2
# An item is weak if the prior gives more than this share of the precision of a parameter.
_PRIOR_SHARE = 0.2


class Shrinkage(NamedTuple):
    """How the items' parameters are distributed, and a rough fit under that distribution."""

    centre: Floats
    spread: Floats
    weak: Bools  # by free item
    x: Floats

    def prior(self, model: Model, items: Bools) -> Prior:
        """On these of the free items."""
        centre, precision = np.zeros((2, len(self.x)))
        centre[: 2 * len(items)] = (self.centre * items).ravel()
        precision[: 2 * len(items)] = (model.unit / self.spread**2 * items).ravel()
        return Prior(centre, precision)


def fit_shrinkage(model: Model) -> Shrinkage:
    """A few rounds of EM on the prior's centre and spread. Anchors count among the items."""
    everything = np.ones(model.scale.free_items, bool)
    found = Shrinkage(_FIRST_CENTRE, _FIRST_SPREAD, everything, model.start())
    for _ in range(_ROUNDS):
        shrunk = model.under(found.prior(model, everything))
        point = maximize(shrunk.rough, shrunk.rough(found.x), 0.03, 15).point
        terms = point.terms
        values, gradient = terms.theta.reshape(2, -1).copy(), terms.gradient.reshape(2, -1)
        # In a long test the prior outweighs the persons, and squeezes the trait. Undo that.
        values[1] *= np.sqrt(max(1 + values[1].dot(gradient[1]) / model.likelihood.totals.mass, 0))
        level, steep = terms.blocks[::2] / model.unit + found.spread**-2
        variances = np.array([steep, level]) / (level * steep - (terms.blocks[1] / model.unit) ** 2)
        weak = (variances > _PRIOR_SHARE * found.spread**2).any(axis=0)
        centre = values.mean(axis=1, keepdims=True)
        spread = np.sqrt(((values - centre) ** 2 + variances).mean(axis=1, keepdims=True))
        found = Shrinkage(
            centre, np.maximum(spread, _LEAST_SPREAD), weak[model.scale.free], point.x
        )
    return found
