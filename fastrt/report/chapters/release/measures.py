"""The sitting's scores and speeds, with their reliability."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastrt.charts import scores as charts
from fastrt.charts.scores import Estimates, Persons
from fastrt.data.results import arrow_columns
from fastrt.report.chapters.release.wording import number
from fastrt.report.overview import Overview

FEWEST_FOR_RELIABILITY = 10
SHRINKING = ("eap", "map", "sum")  # ability methods that draw scores towards the mean
_CLEAR_GAP = 0.05  # between two reliabilities


class Measure(NamedTuple):
    name: str  # "score", "speed", or "score on" a trait
    trait: str | None
    estimates: Estimates
    reliability: float | None
    as_low_as: float | None = None  # where a cohort unlike the bank's may flatter that

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    @property
    def describable(self) -> bool:
        """Whether figures about these persons would be more than one person's record."""
        return self.estimates.size >= max(self.estimates.persons.fewest, 2)

    def text(self, value: float) -> str:
        """With two digits of the standard error."""
        error = math.sqrt(self.estimates.error_variance)
        decimals = max(1 - math.floor(math.log10(error)), 0) if 0 < error < math.inf else 2
        return number(value, decimals)


class Measures(NamedTuple):
    abilities: Sequence[Measure]  # one for each trait
    speed: Measure | None

    @property
    def reported(self) -> Sequence[Measure]:
        """Speed is the score only where there is no other."""
        return self.abilities or ([self.speed] if self.speed else [])


def _reliability(found: Estimates, shrunken: bool = False) -> float | None:
    """The errors of shrunken scores are posterior SDs, which their variance lacks. The errors of
    other scores are part of it."""
    if found.size < FEWEST_FOR_RELIABILITY or not math.isfinite(error := found.error_variance):
        return None
    if not (variance := found.variance):
        return 0.0
    return variance / (variance + error) if shrunken else max(1 - error / variance, 0.0)


def _without_prior(found: Estimates, prior_sd: float) -> float:
    """Reliability from shrunken scores' sampling variance: error² times the shrinkage.

    The usual figure takes the prior's spread for the cohort's, and is near 0.5 even if all are
    equally able. This one agrees with it where the prior fits, but is too low at a ceiling.
    """
    sampling = found.error_variance * (1 - found.error_variance / prior_sd**2)
    return max(1 - sampling / found.variance, 0.0) if found.variance else 0.0


def _ability(found: Overview, persons: Persons, trait: str | None) -> Measure:
    bank, shrunken = found.bank, found.run.settings.ability_method in SHRINKING
    own = charts.abilities(arrow_columns(found.everyone.scores), bank, persons, trait)
    name = "score" if trait is None else f"score on {trait}"
    measure = Measure(name, trait, own, _reliability(own, shrunken))
    if measure.reliability is None or found.own_bank or not shrunken:
        return measure
    prior_sd = (bank if trait is None else bank.trait(trait)).population.prior[1]
    lower = _without_prior(own, prior_sd * (bank.scale.slope if bank.scale else 1))
    return measure._replace(as_low_as=lower if lower < measure.reliability - _CLEAR_GAP else None)


def measures(found: Overview) -> Measures:
    everyone, totals, speed = found.everyone, found.run.totals, None
    persons = Persons(everyone.frequencies, everyone.mass, found.request.fewest)
    traits = list(found.bank.population.traits) or [None] if totals.abilities else []
    if totals.speeds:
        own = charts.speeds(arrow_columns(everyone.scores), persons)
        speed = Measure("speed", None, own, _reliability(own))
    return Measures([_ability(found, persons, trait) for trait in traits], speed)


def correlation(first: Measure, second: Measure) -> float | None:
    x, y, persons = charts.paired(first.estimates, second.estimates)
    if persons.frequencies.sum() < FEWEST_FOR_RELIABILITY or not (np.ptp(x) and np.ptp(y)):
        return None
    matrix = np.cov(x, y, aweights=persons.mass, ddof=0)
    return float(matrix[0, 1] / math.sqrt(matrix[0, 0] * matrix[1, 1]))
