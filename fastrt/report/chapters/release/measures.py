"""The sitting's scores and speeds, with their reliability."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastrt.charts import scores as charts
from fastrt.charts.scores import Estimates, Persons
from fastrt.report.overview import Overview

FEWEST_ANONYMOUS = 10
FEWEST_FOR_RELIABILITY = 10
SHRINKING = ("eap", "map", "sum")  # ability methods that draw scores towards the mean


class Measure(NamedTuple):
    name: str  # "score", "speed", or "score on" a trait
    trait: str | None
    estimates: Estimates
    reliability: float | None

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
        return f"{value:z,.{decimals}f}"


class Measures(NamedTuple):
    abilities: Sequence[Measure]  # one for each trait
    speed: Measure | None

    @property
    def reported(self) -> Sequence[Measure]:
        """Speed is the score only where there is no other."""
        return self.abilities or ([self.speed] if self.speed else [])


def reliability(found: Estimates, prior_sd: float | None = None) -> float | None:
    """The share of the scores' variance that is not error. `prior_sd` is that of shrunken scores.

    Their errors are posterior SDs, and variance / (variance + error²) holds if the prior fits these
    persons. In a cohort that is more alike, it would take the prior's spread for theirs. So it is
    capped by the share that is left beside the scores' own sampling variance, error² times the
    shrinkage. Where the prior fits, the two are equal.
    """
    if found.size < FEWEST_FOR_RELIABILITY or not math.isfinite(error := found.error_variance):
        return None
    if not (variance := found.variance):
        return 0.0
    if prior_sd is None:
        return max(1 - error / variance, 0.0)
    sampling = error * (1 - error / prior_sd**2)
    return max(min(variance / (variance + error), 1 - sampling / variance), 0.0)


def columns(table: Any) -> dict[str, Any]:
    return dict(zip(table.column_names, table.columns, strict=True))


def _ability(found: Overview, persons: Persons, trait: str | None) -> Measure:
    bank, prior_sd = found.bank, None
    own = charts.abilities(columns(found.everyone.scores), bank, persons, trait)
    if found.run.settings.ability_method in SHRINKING:
        prior_sd = (bank if trait is None else bank.trait(trait)).population.prior[1]
        prior_sd *= bank.scale.slope if bank.scale else 1
    name = "score" if trait is None else f"score on {trait}"
    return Measure(name, trait, own, reliability(own, prior_sd))


def fewest(found: Overview) -> int:
    """The least number of persons for whom a figure may be shown."""
    return FEWEST_ANONYMOUS if found.request.anonymous else 1


def sample_caveat(found: Overview, what: str) -> str:
    sampled = found.sample.data.mass(0).sum() < found.run.ledger.persons - 0.5
    return f"{what} are from an evenly spaced sample of the persons." if sampled else ""


def measures(found: Overview) -> Measures:
    everyone, totals, speed = found.everyone, found.run.totals, None
    persons = Persons(everyone.frequencies, everyone.mass, fewest(found))
    traits = list(found.bank.population.traits) or [None] if totals.abilities else []
    if totals.speeds:
        own = charts.speeds(columns(everyone.scores), persons)
        speed = Measure("speed", None, own, reliability(own))
    return Measures([_ability(found, persons, trait) for trait in traits], speed)


def correlation(first: Measure, second: Measure) -> float | None:
    x, y, persons = charts.paired(first.estimates, second.estimates)
    if persons.frequencies.sum() < FEWEST_FOR_RELIABILITY or not (np.ptp(x) and np.ptp(y)):
        return None
    matrix = np.cov(x, y, aweights=persons.mass, ddof=0)
    return float(matrix[0, 1] / math.sqrt(matrix[0, 0] * matrix[1, 1]))
