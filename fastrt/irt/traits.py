"""What a fit assumes about ability: the rows of values that follow the items'."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.estimation.background import Background
from fastrt.estimation.ml import approach
from fastrt.estimation.objective import Estimate
from fastrt.estimation.sample import Sample
from fastrt.irt import normality
from fastrt.irt.likelihood import Likelihood
from fastrt.irt.patterns import Patterns, kept_patterns, outcomes_of, to_patterns, with_pools
from fastrt.irt.small import likelihood_of
from fastrt.irt.uncertainty import Covariances
from fastrt.model.bank import ItemBank
from fastrt.model.families import FAMILIES
from fastrt.model.items import Items, Shape, items_of
from fastrt.model.normal import LOG_SD, MEAN
from fastrt.model.parameters import Prior
from fastrt.model.population import STANDARD, Population
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks

# The least spreads, among small groups, of means in units of the SD, and of log SDs.
_MEAN_SPREAD, _LOG_SD_SPREAD = 1.5, 0.25


class Fitted(NamedTuple):
    objective: Likelihood
    values: Floats
    covariances: Covariances

    @property
    def own(self) -> Floats:
        """The trait's rows."""
        return self.values[len(self.objective.items) :]

    @property
    def errors(self) -> Floats:
        """Of the trait's rows."""
        blocks = self.covariances.blocks[len(self.objective.items) :]
        return np.sqrt(np.abs(blocks.diagonal(0, 1, 2)))


class Trait:
    """One normal trait for everyone."""

    size = 1  # its number of groups

    def items(self, shapes: tuple[Shape, ...]) -> Items:
        return items_of(shapes)

    def pack(self, block: Data, items: Items, numbers: Ints) -> Patterns:
        return to_patterns(block, items, numbers)

    def patterns(self, sample: Sample, items: Items, numbers: Ints) -> Blocks[Patterns]:
        """Kept for many passes. `numbers` are those of `to_patterns`."""
        blocks = sample.blocks.map(self.pack, items, numbers)
        if all(FAMILIES[shape.model].unit_slope for shape in items.shapes) and not sample.weighted:
            blocks = blocks.map(with_pools, outcomes_of(items, self.size))
        return kept_patterns(blocks, items)

    def rows(self, width: int, free_mean: bool, free_sd: bool) -> tuple[Floats, Bools]:
        """The initial values, and which are free. Items may fix the origin and the unit."""
        free = np.zeros((1, width), bool)
        free[0, MEAN], free[0, LOG_SD] = free_mean, free_sd
        return np.zeros((1, width)), free

    def likelihood(self, *arguments: Any, rough_only: bool) -> Likelihood:
        """From those of `Likelihood`. `rough_only` says that cheap steps will take most time."""
        objective = (likelihood_of if rough_only else Likelihood)(*arguments)
        objective.probed = normality.testable(objective.persons, objective.longest)
        return objective

    def steadied(self, objective: Likelihood) -> Likelihood:
        """With any prior that the trait's values need."""
        return objective

    def oriented(self, objective: Likelihood, estimate: Estimate) -> Estimate:
        """Of those that fit equally well, the one to report."""
        return estimate

    def population(self, fitted: Fitted) -> Population:
        if fitted.objective.design.standard:
            return STANDARD
        return Population(**self._normal(fitted))

    def _normal(self, fitted: Fitted) -> dict[str, Any]:
        own, errors = fitted.own, fitted.errors
        mean, sd = own[:, MEAN], np.exp(own[:, LOG_SD])
        return {"mean": mean, "sd": sd, "mean_se": errors[:, MEAN], "sd_se": sd * errors[:, LOG_SD]}

    def notes(self, population: Population) -> list[str]:
        return []

    def completed(self, bank: ItemBank, fitted: Fitted) -> ItemBank:
        """With whatever else the trait's rows hold."""
        return bank


class Groups(Trait):
    """A mean and an SD for each group. The reference group's set the scale, unless items do."""

    def __init__(self, background: Background) -> None:
        self.background, self.size = background, len(background.groups)

    def pack(self, block: Data, items: Items, numbers: Ints) -> Patterns:
        return to_patterns(block, items, numbers, self.background.numbers(block), self.size)

    def rows(self, width: int, free_mean: bool, free_sd: bool) -> tuple[Floats, Bools]:
        if not free_mean:
            self.background.check_reference()
        free = np.tile(super().rows(width, True, True)[1], (self.size, 1))
        free[self.background.reference] = super().rows(width, free_mean, free_sd)[1]
        return np.zeros(free.shape), free

    def steadied(self, objective: Likelihood) -> Likelihood:
        """Small groups lean on the distribution of all, which two rough fits find."""
        if not (small := self.background.small).any():
            return objective
        parameters, shares = objective.map, self.background.persons / self.background.persons.sum()
        rows = np.arange(self.size) + len(objective.items)
        centre, precision = np.zeros((2, *parameters.free.shape))
        found: Floats = np.zeros((self.size, 2))
        x = None
        for rounds_left in range(2, -1, -1):
            middle = shares @ found
            least = np.array([_MEAN_SPREAD * math.exp(middle[LOG_SD]), _LOG_SD_SPREAD])
            variances = np.maximum(shares @ (found - middle) ** 2, least**2)
            centre[rows, :2], precision[rows[small], :2] = middle, objective.unit / variances
            held = objective.under(Prior(parameters.select(centre), parameters.select(precision)))
            if rounds_left:
                x = approach(held, x, 0.03, 10).point.x
                found = parameters.values(x)[rows, :2]
        return held

    def _labels(self) -> dict[str, Any]:
        masses = self.background.masses
        return {"groups": self.background.groups, "share": masses / masses.sum()}

    def population(self, fitted: Fitted) -> Population:
        return Population(**self._labels(), **self._normal(fitted))

    def notes(self, population: Population) -> list[str]:
        return population.summary("Ability") + self.background.notes()
