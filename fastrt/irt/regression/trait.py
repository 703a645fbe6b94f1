"""Ability regressed on covariates: the rows, the blocks and the population of such a fit."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastrt.data.core import Data
from fastrt.estimation.background import membership
from fastrt.estimation.sample import Sample
from fastrt.irt.likelihood import Likelihood
from fastrt.irt.patterns import Patterns, to_person_patterns
from fastrt.irt.regression.likelihood import Regression
from fastrt.irt.regression.structure import Persons, Structure
from fastrt.irt.traits import Fitted, Groups
from fastrt.model.items import Items
from fastrt.model.population import Population
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.compile import parts_for

_NUDGE = 1e-6
_BLOCK_ROWS, _MANY_VALUES = 20_000, 500


def derived(fitted: Fitted, func: Callable[[Floats], Floats], rows: int) -> tuple[Floats, Floats]:
    """A function of the trait's first `rows`, and its standard errors by the delta method."""
    objective, own, whole = fitted.objective, fitted.own[:rows, :2], fitted.covariances.whole
    places = objective.design.places[len(objective.items) :][:rows, :2]
    estimate, free, slopes = func(own), places >= 0, []
    for at in np.flatnonzero(free):
        nudged = own.copy()
        nudged.flat[at] += _NUDGE
        slopes.append((func(nudged) - estimate) / _NUDGE)
    jacobian = np.array(slopes).reshape(-1, len(estimate))
    if whole is None:
        return estimate, np.sqrt(fitted.errors[:rows, :2][free] ** 2 @ jacobian**2)
    covariance = whole[int(objective.weighted)][np.ix_(places[free], places[free])]
    if len(jacobian) > _MANY_VALUES:  # Each group's figures then depend on few of them.
        from scipy.sparse import csr_array

        jacobian = csr_array(jacobian)
    return estimate, np.sqrt((jacobian.T * (jacobian.T @ covariance)).sum(axis=1))


class Regressed(Groups):
    structure: type[Structure] = Structure

    def persons(self, block: Data, rows: Ints) -> Persons:
        """Of the block's rows, in this order."""
        groups, regressors = self.background.numbers(block)[rows], self.background.regressors(block)
        return Persons(groups, membership(groups, self.size), regressors.take(rows, axis=0))

    def pack(self, block: Data, items: Items, numbers: Ints) -> Patterns:
        patterns, rows = to_person_patterns(block, items, numbers)
        return patterns._replace(persons=self.persons(block, rows))

    def patterns(self, sample: Sample, items: Items, numbers: Ints) -> Blocks[Patterns]:
        if not sample.blocks.single:
            return sample.blocks.map(self.pack, items, numbers).keep()
        # In several blocks, the matrix algebra too runs on all cores, and within their caches.
        [whole] = sample.blocks
        parts = parts_for(len(whole), max(_BLOCK_ROWS, 20 * len(items)))
        pieces = Blocks(np.array_split(np.arange(len(whole)), parts)).map(whole.take)
        return Blocks(list(pieces.map(self.pack, items, numbers)))

    def rows(self, width: int, free_mean: bool, free_sd: bool) -> tuple[Floats, Bools]:
        of_terms = np.tile(np.arange(width) == 0, (len(self.background.terms), 1))
        free = np.concatenate([super().rows(width, free_mean, free_sd)[1], of_terms])
        return np.zeros(free.shape), free

    @property
    def structure_of(self) -> Callable[[Floats], Any]:
        return partial(self.structure, groups=self.size, terms=len(self.background.terms))

    def likelihood(self, *arguments: Any, rough_only: bool) -> Likelihood:
        return Regression(self.structure_of, *arguments)

    def described(
        self, fitted: Fitted, func: Callable[[Floats], list[Floats]], rows: int, **more: Any
    ) -> Population:
        """`func` gives a trait's means, SDs and whitened coefficients from the first `rows`."""

        def in_users_units(own: Floats) -> Floats:
            mean, sd, whitened = func(own)
            return np.concatenate([mean, sd, self.background.whitening @ whitened])

        errors = derived(fitted, in_users_units, rows)[1]
        mean_se, sd_se, coefficients_se = np.split(errors, [self.size, 2 * self.size])
        mean, sd, effects = func(fitted.own[:rows, :2])
        return self.background.population(
            mean, sd, effects, coefficients_se, mean_se=mean_se, sd_se=sd_se, **more
        )

    def ability(self, own: Floats) -> list[Floats]:
        groups, terms = own[: self.size], own[self.size :][: len(self.background.terms)]
        return [groups[:, 0], np.exp(groups[:, 1]), terms[:, 0]]

    def population(self, fitted: Fitted) -> Population:
        return self.described(fitted, self.ability, len(fitted.own))
