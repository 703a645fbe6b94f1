"""Null distributions: the model's, widened and shifted to fit real people.

On a scale y where it is nearly normal, a statistic has the model's median c and spread v, which
depend on the person's number of items. Real people add a shift and a spread of their own, so

    c + (y − c − shift) / √(1 + (spread / v)²)

is what is referred to the model's distribution. With no shift or spread, that is exact.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastrt.estimation.tails import (
    chi_square_quantile,
    chi_square_tail,
    normal_quantile,
    normal_tail,
)
from fastrt.model.document import Null
from fastrt.runtime.arrays import Floats, Ints
from fastrt.timing.change import change_p, change_quantile

UPPER_LEVEL = 0.2  # the spread is measured from the median to this upper tail


class Family(NamedTuple):
    """A statistic's upper tail and its inverse under the model, given the numbers of items."""

    tail: Callable[[Floats, Ints], Floats]
    quantile: Callable[[float, Ints], Floats]
    logged: bool

    def scaled(self, statistic: Floats) -> Floats:
        return np.log(np.maximum(statistic, 1e-300)) if self.logged else statistic

    def centre_and_spread(self, items: Ints) -> Floats:
        """c and v on the working scale, indexed by the number of items."""
        present = np.flatnonzero(np.bincount(items))
        table = np.ones((2, present.max(initial=0) + 1))
        centre, upper = (
            self.scaled(self.quantile(p, np.maximum(present, 2))) for p in (0.5, UPPER_LEVEL)
        )
        table[:, present] = centre, (upper - centre) / normal_quantile(UPPER_LEVEL)
        return table

    def standardised(self, statistic: Floats, items: Ints) -> Floats:
        centre, spread = self.centre_and_spread(items)
        return (self.scaled(statistic) - centre[items]) / spread[items]


def _fit_quantile(p: float, items: Ints) -> Floats:
    return np.array([chi_square_quantile(p, count - 1) for count in items.tolist()])


NORMAL = Family(
    lambda z, _: normal_tail(z), lambda p, n: np.full(len(n), normal_quantile(p)), False
)
_FIT = Family(lambda x, n: chi_square_tail(x, n - 1), _fit_quantile, True)
_CHANGE = Family(change_p, change_quantile, True)
FAMILIES = {
    "time_fit": _FIT,
    "cut_fit": _FIT,
    "change": _CHANGE,
    "cut_change": _CHANGE,
    "contrast": NORMAL,
    "trend": NORMAL,
    "fast": NORMAL,
    "response_fit": NORMAL,
    "score_contrast": NORMAL,
}


def departure(classes: Sequence[Null], most_items: int) -> tuple[Floats, Floats]:
    """The shift and spread for each number of items, interpolated between the classes."""
    items = np.arange(most_items + 1)
    if not classes:
        return np.zeros(len(items)), np.zeros(len(items))
    known, _, shift, spread = np.array([(c.items, c.persons, c.shift, c.spread) for c in classes]).T
    return np.interp(items, known, shift), np.interp(items, known, spread)


def p_values(name: str, statistic: Floats, items: Ints, classes: Sequence[Null]) -> Floats:
    family = FAMILIES[name]
    centre, model_spread = family.centre_and_spread(items)
    shift, spread = departure(classes, len(centre) - 1)
    # Below the smallest class, heavy tails matter more, as they do in the model's own spread.
    if classes and (least := int(classes[0].items)) < len(centre):
        reference = family.centre_and_spread(np.array([least]))[1, least]
        spread[:least] *= np.sqrt(model_spread[:least] / reference)
    gain = 1 / np.hypot(1, spread / model_spread)
    offset = centre - gain * (centre + shift)
    if classes:
        statistic = offset[items] + gain[items] * family.scaled(statistic)
        statistic = np.exp(statistic) if family.logged else statistic
    return family.tail(statistic, items)
