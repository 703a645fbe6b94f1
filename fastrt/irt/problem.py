"""A sample's usable items, and the likelihood that they give."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastrt.errors import InputError, counted
from fastrt.estimation.anchors import Anchoring
from fastrt.estimation.diagnosis import describe_set_aside
from fastrt.estimation.sample import Sample
from fastrt.irt.coding import Coding
from fastrt.irt.likelihood import Likelihood, totals_of
from fastrt.irt.traits import Trait
from fastrt.model.families import FAMILIES
from fastrt.model.parameters import ParameterMap, Prior
from fastrt.model.responses import BINARY, logit
from fastrt.runtime.arrays import Bools, Floats

_FEWEST_ITEMS, _FEWEST_PERSONS = 3, 10
# If this many persons all gave one answer, it is no accident, and the item measures nothing.
_UNANIMOUS = 100


class Request(NamedTuple):
    """What is to be fitted."""

    sample: Sample
    coding: Coding
    held: Mapping[str, float]  # extras that are not estimated
    anchoring: Anchoring | None
    fineness: float
    trait: Trait = Trait()


class Problem:
    """With `shrinking`, an item that a few persons all got right, or all wrong, is kept."""

    def __init__(
        self, request: Request, set_aside: dict[str, str], shrinking: bool = False
    ) -> None:
        self.request, self.sample = request, request.sample
        self.set_aside = self.sample.set_aside | set_aside
        self._tally()
        if unusable := self._unusable(shrinking):
            self.set_aside |= unusable
            self._tally()
        totals = self._totals
        if totals.persons < _FEWEST_PERSONS or not np.count_nonzero(totals.lengths[2:]):
            longest = np.flatnonzero(totals.lengths).max(initial=0)
            raise InputError(
                f"Too few persons to calibrate responses: with {totals.persons:.0f}, and at most "
                f"{counted(longest, 'answer')} each, the information matrix cannot be "
                f"inverted. It takes {_FEWEST_PERSONS} or more, with several answers each."
            )
        if request.anchoring is not None and not self.anchored.any():
            raise InputError("Nobody answered any of the anchor items.")
        arguments = self._blocks, totals, self.items, self._map(), self.sample.weighted
        # The default fit spends its time on Hessians, and a first run is quicker without the climb.
        objective = request.trait.likelihood(*arguments, request.fineness, rough_only=not shrinking)
        if self.items.extras:
            objective = objective.under(self._family_prior(objective))
        self.objective = request.trait.steadied(objective)

    def _tally(self) -> None:
        names, anchoring = self.sample.names, self.request.anchoring
        usable = [name not in self.set_aside for name in names]
        self.used: Bools = np.array(usable)
        self.names = [name for name, use in zip(names, usable, strict=True) if use]
        if len(self.names) < _FEWEST_ITEMS:
            raise InputError(
                f"The response model needs at least three usable items, but there are "
                f"{len(self.names)}. "
                + " ".join(describe_set_aside(self.set_aside, "response model"))
            )
        shapes = (
            shape for shape, use in zip(self.request.coding.shapes, usable, strict=True) if use
        )
        self.items = self.request.trait.items(tuple(shapes))
        numbers = self.used.cumsum() * self.used - 1
        self._blocks = self.request.trait.patterns(self.sample, self.items, numbers)
        self._totals = totals_of(self._blocks, self.items)
        # By item and score, the weight of those who have it.
        self.tallies: Floats = self._totals.tallies[self.items.outcomes]
        self.anchored: Bools = (
            np.zeros(len(self.names), bool) if anchoring is None else anchoring.rows[self.used] >= 0
        )

    def _unusable(self, shrinking: bool) -> dict[str, str]:
        if np.count_nonzero(self.tallies) == self.items.scores.sum():
            return {}
        answers, varied = self.tallies.sum(axis=1), np.count_nonzero(self.tallies, axis=1) > 1
        constant = ~varied & ~self.anchored
        categories = self.request.coding.categories
        rated = np.array([own != BINARY for own in categories])[self.used] & constant
        if shrinking and np.count_nonzero(~constant) >= _FEWEST_ITEMS:
            persons = answers * self._totals.persons / self._totals.mass
            constant &= persons.round() >= _UNANIMOUS
        cases = [answers == 0, rated, constant & (self.tallies[:, 0] == 0), constant]
        reasons = np.select(
            cases, ["no responses", "one score throughout", "all right", "all wrong"], ""
        )
        return {name: str(why) for name, why in zip(self.names, reasons, strict=True) if why}

    def _map(self) -> ParameterMap:
        items, size = self.items, len(self.items)
        anchoring, width = self.request.anchoring, items.shifts.shape[1]
        free_sd = anchoring is not None or any(FAMILIES[s.model].unit_slope for s in items.shapes)
        of_trait = self.request.trait.rows(width, anchoring is not None, free_sd)
        initial = np.zeros((size + len(of_trait[0]), width))
        free = np.zeros(initial.shape, bool)
        initial[size:], free[size:] = of_trait
        padded = self.tallies + 0.5 * self._totals.mass / self._totals.persons
        for shape, rows in zip(items.shapes, items.members, strict=True):
            family, counts = FAMILIES[shape.model], padded[rows, : shape.scores]
            initial[rows, 0] = family.first_slope
            initial[rows, 1 : shape.scores] = family.first_steps(
                counts / counts.sum(axis=1)[:, None]
            )
            free[rows, int(family.unit_slope) : shape.scores] = True
            for column, extra in enumerate(family.extras, shape.scores):
                held = self.request.held.get(extra.name)
                initial[rows, column] = extra.centre if held is None else logit(np.array(held))
                free[rows, column] = held is None
        if anchoring is not None:
            rows = np.flatnonzero(self.anchored)
            anchors = anchoring.bank.responses.select(anchoring.rows[self.used][rows])
            assert anchors is not None
            initial[rows, : anchors.values.shape[1]], free[rows] = anchors.values, False
        return ParameterMap(initial, free)

    def _family_prior(self, objective: Likelihood) -> Prior:
        parameters = objective.map
        centre, precision = np.zeros((2, *parameters.free.shape))
        for shape, rows in zip(self.items.shapes, self.items.members, strict=True):
            for column, extra in enumerate(FAMILIES[shape.model].extras, shape.scores):
                centre[rows, column] = extra.centre
                precision[rows, column] = objective.unit / extra.spread**2
        return Prior(parameters.select(centre), parameters.select(precision))

    @property
    def answers(self) -> Floats:
        """By item, about how many persons answered it."""
        return self.tallies.sum(axis=1) / self.objective.unit

    def named(self, items: Bools) -> list[str]:
        return [self.names[item] for item in np.flatnonzero(items)]

    def runaways(self, x: Floats) -> Bools:
        """By item."""
        away = self.objective.map.spread(self.objective.runaways(x, 0.5))
        return np.count_nonzero(away[: len(self.items)], axis=1) > 0
