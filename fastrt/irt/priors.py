"""Each person's own prior for ability: from their group and covariates, and from their speed.

Speed is a regression on ability, τ = ν + λθ + N(0, ω²). An estimate m of it, with standard error
s, is therefore one more normal observation of λθ, whose variance is ω² + s². An erratic person's
times, and censored ones, say less through s. Whoever has no finite speed keeps their prior.
"""

import math
from typing import NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.errors import InputError, listing
from fastrt.estimation.background import group_numbers, term_matrix
from fastrt.estimation.booklets import in_booklets
from fastrt.irt.kernels.draws import Priors
from fastrt.model.bank import ItemBank
from fastrt.model.mixture import Mixture
from fastrt.model.population import EVERYONE, Population
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.timing.speed import Speed, block_speed, examine_with_bank

STANDARD_SHAPE = frozen(np.array([[0.0, 0.0, 1.0]]))  # the normal, as `Priors.components`
_LEAST_SD = 0.02  # of the whole population's; a grid must resolve every prior
_FARTHEST_MEAN = 20.0  # in the whole population's SDs
# In SDs. Whoever is faster or slower still is outside the model, and gains or loses no more.
_FARTHEST_SPEED = 4.0


class Placed(NamedTuple):
    """Where a population puts each person."""

    means: Floats
    sds: Floats
    groups: Ints
    terms: Floats  # by term and person


class Link(NamedTuple):
    """The regression of speed on ability."""

    loading: float
    noise: float  # a variance


def check_joint(bank: ItemBank) -> None:
    bank.population.check_one_trait()
    if bank.population.correlation is None or bank.speed_sd is None or len(bank.kinds) < 2:
        raise InputError(
            "--use-times needs the correlation of speed with ability, which this bank lacks. "
            "Calibrate with --joint (fit_joint in Python), and score with that bank."
        )
    if bank.population.components is not None:
        raise InputError("--use-times needs a normal trait, and this bank has a flexible one.")


def covariates_of(population: Population) -> list[str]:
    """The names of their columns."""
    of_levels = {f"{name}={level}" for name, own in population.levels.items() for level in own}
    numeric = [term for term in population.coefficients if term not in of_levels]
    return list(dict.fromkeys([*population.levels, *numeric]))


def check_conditioned(block: Data, population: Population) -> None:
    """Draws understate any difference that their prior does not know of."""
    known = covariates_of(population)
    unknown = [f"the covariate {name!r}" for name in block.covariates if name not in known]
    if block.group is not None and population.groups == [EVERYONE]:
        labels = block.group.drop_null().unique().to_pylist()
        unknown += [f"the groups {listing(labels)}"] * (labels != [EVERYONE])
    if unknown:
        raise InputError(
            f"The bank has not seen {unknown[-1]}, so plausible values would understate their "
            "differences. Calibrate these persons with the bank as anchors, and draw from the new "
            "bank. To draw from this one as it is, name no such --group or --covariates."
        )


def _placed(block: Data, population: Population) -> Placed:
    if block.group is None and population.booklets:
        block = in_booklets(block, "responses", population.booklets)
    groups = group_numbers(block, population.groups)
    terms = term_matrix(block, list(population.coefficients), population.levels).T
    means = population.intercept[groups]
    # A matrix product would round a row differently in different places.
    for values, coefficient in zip(terms, population.coefficients.values(), strict=True):
        means += coefficient * values
    return Placed(means, population.sd[groups], groups, terms)


def _pooled(block: Data, population: Population) -> Placed:
    means, sds = (np.full(len(block), value) for value in population.prior)
    return Placed(means, sds, np.zeros(len(block), np.int32), np.zeros((0, len(block))))


def _check_reach(block: Data, placed: Placed, population: Population) -> None:
    mean, sd = population.prior
    far = np.flatnonzero(~(np.abs(placed.means - mean) <= _FARTHEST_MEAN * sd))
    if len(far) and population.coefficients:
        row, names = far[0], list(population.coefficients)
        term = np.abs(placed.terms[:, row] * list(population.coefficients.values())).argmax()
        person = "a person" if block.ids is None else f"person {block.ids[row].as_py()!r}"
        raise InputError(
            f"The covariate {names[term]!r} is {placed.terms[term, row]:g} for {person}, which "
            f"means an ability of {placed.means[row]:.3g}. Give it in the unit that it had in "
            "calibration, and leave missing values empty."
        )


def _speed_population(bank: ItemBank) -> Population:
    return bank.speed_population or Population(sd=bank.speed_sd)


def _typical(population: Population, sds: Floats) -> float:
    return math.sqrt(population.share.dot(sds**2))


def _link(bank: ItemBank, pooled: bool) -> Link:
    """Among persons of one group and the same covariates, or else among all."""
    ability, speed = bank.population, _speed_population(bank)
    sds = [_typical(own, own.total_sd if pooled else own.sd) for own in (ability, speed)]
    covariance = ability.correlation * math.prod(sds)
    if pooled:
        sds = [ability.prior[1], speed.prior[1]]
        if speed.groups == ability.groups:
            covariance += ability.share.dot((ability.mean - ability.prior[0]) * speed.mean)
    loading = covariance / max(sds[0], 1e-6) ** 2
    return Link(loading, max(sds[1] ** 2 - loading * covariance, 0.0))


def robust_speed(block: Data, bank: ItemBank, whole: bool = False) -> Speed:
    """It discounts a rushed ending wherever the order of items is known.

    The times are examined here if the block is the `whole` input.
    """
    speed = block_speed(block, bank, "ordered" if block.order_known else "bisquare")
    if whole:
        examine_with_bank(speed.sketch(), bank)
    return speed


def _given_speed(ability: Placed, expected: Floats, speed: Speed, link: Link) -> Placed:
    timed = np.isfinite(speed.tau + speed.se)
    variances = link.noise + np.where(timed, speed.se**2, np.inf)
    totals = variances + (link.loading * ability.sds) ** 2
    farthest = _FARTHEST_SPEED * np.sqrt(totals)
    surprise = np.where(timed, np.clip(speed.tau - expected, -farthest, farthest), 0.0)
    return ability._replace(
        means=ability.means + link.loading * ability.sds**2 * surprise / totals,
        sds=ability.sds * np.sqrt(1 - (link.loading * ability.sds) ** 2 / totals),
    )


def place(block: Data, bank: ItemBank, speed: Speed | None, pooled: bool) -> Placed:
    """`pooled` leaves groups and covariates out, as the score of a person must."""
    locate = _pooled if pooled else _placed
    placed = locate(block, bank.population)
    _check_reach(block, placed, bank.population)
    if speed is not None:
        expected = locate(block, _speed_population(bank)).means
        placed = _given_speed(placed, expected, speed, _link(bank, pooled))
    return placed._replace(sds=np.maximum(placed.sds, _least_sd(bank)))


def _least_sd(bank: ItemBank) -> float:
    return _LEAST_SD * max(bank.population.prior[1], _LEAST_SD)


class Shaped(NamedTuple):
    priors: Priors
    narrowest: float  # no component of any person that the bank can place has a smaller SD


def _standard_rows(mixture: Mixture) -> Floats:
    shares, means, sds = mixture.rescaled(0.0, 1.0)
    return np.column_stack([np.log(np.maximum(shares, 1e-100) / sds), means, sds])


def shaped(placed: Placed, bank: ItemBank, timed: bool, pooled: bool) -> Shaped:
    """The priors as the kernel takes them, with the shape of a flexible trait."""
    population = bank.population
    sds = np.array([population.prior[1]]) if pooled else population.sd
    shapes = np.tile(STANDARD_SHAPE, (len(sds), 1, 1))
    if population.components is not None:
        groups = [None] if pooled else range(len(sds))
        shapes = np.array([_standard_rows(population.mixture(group)) for group in groups])
    if timed:
        loading, noise = _link(bank, pooled)
        sds = sds * np.sqrt((noise + 1e-12) / (noise + 1e-12 + (loading * sds) ** 2))
    narrowest = (np.maximum(sds, _least_sd(bank))[:, None] * shapes[..., 2]).min()
    arrays = placed.means, placed.sds, placed.groups.astype(np.int32), shapes
    return Shaped(Priors(*map(frozen, arrays)), float(narrowest))
