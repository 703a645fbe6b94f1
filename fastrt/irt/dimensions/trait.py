"""Correlated traits as a fit takes them: which item is on which, and what is reported."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastrt.data.core import Data
from fastrt.errors import InputError, counted, listing
from fastrt.estimation.objective import Estimate
from fastrt.estimation.sample import Sample
from fastrt.io.options import as_list
from fastrt.io.selection import select_items
from fastrt.irt.dimensions.grid import MOST_NODES, Layout
from fastrt.irt.dimensions.likelihood import Multidimensional
from fastrt.irt.dimensions.prior import LIMIT, pairs
from fastrt.irt.likelihood import MOST_PARAMETERS, Likelihood
from fastrt.irt.patterns import Patterns, kept_patterns
from fastrt.irt.traits import Fitted, Trait
from fastrt.model.families import FAMILIES
from fastrt.model.items import Items
from fastrt.model.normal import LOG_SD
from fastrt.model.parameters import Prior
from fastrt.model.population import Population
from fastrt.model.traits import check_traits
from fastrt.runtime.arrays import Bools, Floats, Ints
from fastrt.runtime.blocks import Blocks

_FEWEST_ITEMS = 3
_FIRST_ANGLES = (0.55, 0.55, 0.35)  # correlations of about a half
# Of a prior on the partial correlation's angle, which means nothing once another is at the limit.
_PARTIAL_PRECISION = 0.02
_NEAR_LIMIT = 5e-4


def answers_by_trait(block: Data, traits: Ints, count: int) -> Ints:
    """By trait and person. `traits` is by item, with −1 for those that do not count."""
    cells = block.cells("responses")
    seen, own = cells.observed(), traits[cells.items]
    return np.array([cells.row_counts(seen & (own == trait)) for trait in range(count)])


def _shared_persons(block: Data, traits: Ints, count: int) -> tuple[Floats]:
    answered = answers_by_trait(block, traits, count) > 0
    return ((answered * block.mass()) @ answered.T,)


def traits_of(dimensions: Any, names: list[str]) -> dict[str, list[str]]:
    if not isinstance(dimensions, Mapping):
        raise InputError('dimensions maps names to items, as {"verbal": "V*", "number": "21-40"}.')
    chosen = {
        str(name): select_items(map(str, as_list(items)), names, f"--dimensions {name}")
        for name, items in dimensions.items()
    }
    check_traits(chosen, names)
    return chosen


class Dimensions(Trait):
    """Each trait has a mean of 0, and an SD of 1 unless Rasch items set its unit."""

    def __init__(self, dimensions: Any, sample: Sample, anchored: bool, grouped: bool) -> None:
        if anchored:
            raise InputError("--dimensions takes no --anchors. Anchor each trait in its own fit.")
        if grouped or sample.described:
            raise InputError(
                "--dimensions takes no --group or --covariates. Leave those out, or fit each "
                "trait on its own, with --items."
            )
        self.traits = traits_of(dimensions, sample.names)
        self.names, self.count = list(self.traits), len(self.traits)
        numbers = {item: at for at, items in enumerate(self.traits.values()) for item in items}
        self._of_item = np.array([numbers[name] for name in sample.names])

    def _check_usable(self, sample: Sample, used: Bools) -> None:
        for trait, name in enumerate(self.names):
            usable = np.flatnonzero(used & (self._of_item == trait))
            if len(usable) < _FEWEST_ITEMS:
                raise InputError(
                    f"The trait {name!r} has {counted(len(usable), 'usable item')} among "
                    f"{listing(self.traits[name]) or 'none'}, and needs {_FEWEST_ITEMS} or more. "
                    "Add items, or join it to another trait."
                )
        traits = np.where(used, self._of_item, -1)
        [shared] = sample.blocks.total(_shared_persons, traits, self.count)
        for one, other in pairs(self.count):
            if not shared[one, other]:
                raise InputError(
                    f"Nobody answered items of both {self.names[one]!r} and "
                    f"{self.names[other]!r}, so their correlation is unknown. Fit them apart."
                )

    def patterns(self, sample: Sample, items: Items, numbers: Ints) -> Blocks[Patterns]:
        """Also notes the items in use, for `rows` and `likelihood`."""
        if items.scores.sum() > MOST_PARAMETERS:
            raise InputError(
                f"--dimensions takes at most {MOST_PARAMETERS:,} scores in all, as "
                f"{MOST_PARAMETERS // 2:,} items of two have, not {items.scores.sum():,}."
            )
        self._check_usable(sample, numbers >= 0)
        self._layout = Layout(items, self._of_item[numbers >= 0], self.count)
        return kept_patterns(sample.blocks.map(self.pack, items, numbers), items)

    def rows(self, width: int, free_mean: bool, free_sd: bool) -> tuple[Floats, Bools]:
        items, angles = self._layout.items, len(pairs(self.count))
        unit = np.array([FAMILIES[shape.model].unit_slope for shape in items.shapes])
        initial = np.zeros((self.count + angles, width))
        free = np.zeros(initial.shape, bool)
        for trait, rows in enumerate(self._layout.members):
            free[trait, LOG_SD] = unit[items.shape_numbers[rows]].any()
        initial[self.count :, 0], free[self.count :, 0] = _FIRST_ANGLES[:angles], True
        return initial, free

    def likelihood(self, *arguments: Any, rough_only: bool) -> Likelihood:
        return Multidimensional(self._layout, *arguments)

    def steadied(self, objective: Any) -> Likelihood:
        values = objective.map.initial
        if objective.grid(values, objective.correlated(values)) is None:
            raise InputError(
                f"{self.count} traits take at most {MOST_NODES[self.count]} nodes each, and this "
                "test needs more. Lower fineness, or fit fewer traits at a time."
            )
        if self.count == 2:
            return objective
        precision = np.zeros(len(objective.map))
        precision[-1] = _PARTIAL_PRECISION * objective.unit
        return objective.under(Prior(0 * precision, precision))

    def oriented(self, objective: Any, estimate: Estimate) -> Estimate:
        """Each trait's slopes get a positive sum, unless Rasch items hold its direction."""
        values, members = objective.map.values(estimate.x), objective.layout.members
        turned = np.array([values[rows, 0].sum() < 0 for rows in members])
        turned[objective.free[objective.free < self.count]] = False
        by_value, by_trait = np.ones(values.shape), np.where(turned, -1.0, 1.0)
        by_value[: len(objective.items), 0] = by_trait[objective.layout.traits[:-1]]
        angles = by_trait[pairs(self.count)].prod(axis=1)
        by_value[-len(angles) :, 0] = angles
        signs, curvature = objective.map.select(by_value), estimate.curvature
        if curvature is not None and curvature.inverse is not None:
            both = np.outer(signs, signs)
            curvature = curvature._replace(
                information=both * curvature.information,
                products=both * curvature.products,
                inverse=both * curvature.inverse,
            )
        return estimate._replace(x=signs * estimate.x, curvature=curvature)

    def population(self, fitted: Fitted) -> Population:
        objective: Any = fitted.objective
        prior, angles = objective.correlated(fitted.values), len(pairs(self.count))
        correlation, whole = prior.correlation(), fitted.covariances.whole
        errors = np.full(correlation.shape, np.nan)
        if whole is not None:
            slopes = np.array([prior.correlation((self.count + own,)) for own in range(angles)])
            covariance = whole[int(objective.weighted), -angles:, -angles:]
            errors = np.sqrt(np.abs(np.einsum("ast,ab,bst->st", slopes, covariance, slopes)))
            errors[_at_limit(correlation)] = np.nan
        return Population(
            traits=self.traits,
            trait_sd=prior.sds,
            trait_sd_se=prior.sds * fitted.errors[: self.count, LOG_SD],
            correlation=correlation,
            correlation_se=errors,
        )

    def notes(self, population: Population) -> list[str]:
        correlation, errors, sizes = population.correlation, population.correlation_se, []
        for name, sd in zip(self.names, population.trait_sd, strict=True):
            size = counted(len(self.traits[name]), "item")
            sizes.append(f"{name} ({size}{'' if sd == 1 else f', SD {sd:.3f}'})")
        named = {at: f"{self.names[at[0]]} with {self.names[at[1]]}" for at in pairs(self.count)}
        figures = (
            f"{name} {correlation[at]:.3f}" + f" ({errors[at]:.3f})" * math.isfinite(errors[at])
            for at, name in named.items()
        )
        notes = [f"Traits: {', '.join(sizes)}. Correlation (SE): {'; '.join(figures)}."]
        if alike := [name for at, name in named.items() if _at_limit(correlation)[at]]:
            notes.append(
                f"At the limit of {LIMIT}, with no standard error: {'; '.join(alike)}. These data "
                "cannot tell those traits apart: make them one."
            )
        elif np.linalg.eigvalsh(correlation)[0] < 1 - LIMIT + _NEAR_LIMIT:
            notes.append(
                f"In these data, any two of {listing(self.names)} all but determine the third, so "
                "the correlations' standard errors are rough. Two traits would do."
            )
        return notes


def _at_limit(correlation: Floats) -> Bools:
    return (np.abs(correlation) > LIMIT - _NEAR_LIMIT) & ~np.eye(len(correlation), dtype=bool)
