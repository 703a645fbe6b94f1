"""The report's tables of groups and coefficients."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from fastrt.data.core import Kind
from fastrt.model.bank import ItemBank
from fastrt.model.population import Population


class PopulationTable(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]  # each starts with its label


def _row(label: str, numbers: Iterable[float], form: str) -> list[str]:
    return [label, *(format(value, form) if math.isfinite(value) else "" for value in numbers)]


def _tables(trait: str, own: Population) -> list[PopulationTable]:
    figures = zip(own.groups, own.share, own.mean, own.mean_se, own.sd, own.sd_se, strict=True)
    groups = [_row(name, numbers, "z.3f") for name, *numbers in figures if len(own.groups) > 1]
    # A covariate may be in any unit, so its coefficient gets digits in place of decimals.
    terms = [
        _row(term, (value, own.coefficients_se.get(term, math.nan)), "z.4g")
        for term, value in own.coefficients.items()
    ]
    headings = ["Group", "Share", "Mean", "SE mean", "SD", "SE SD"]
    return [
        PopulationTable(f"{trait} by group", headings, groups),
        PopulationTable(f"{trait} by covariate", ["Covariate", "Coefficient", "SE"], terms),
    ]


def population_tables(bank: ItemBank, kinds: list[Kind]) -> list[PopulationTable]:
    tables = _tables("Ability", bank.population) if "responses" in kinds else []
    if "times" in kinds and bank.speed_population is not None:
        tables += _tables("Speed", bank.speed_population)
    return [table for table in tables if table.rows]
