"""Plots of a table of scores: what `score` returns, or a frame read from its file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastrt.charts import scores as charts
from fastrt.data.results import Result
from fastrt.errors import InputError
from fastrt.io.inputs import check_bank
from fastrt.model.bank import ItemBank
from fastrt.plot.drawing import draw


def _table(scores: Any, weights: Any) -> tuple[Mapping[str, Any], charts.Persons]:
    table = scores.to_arrow() if isinstance(scores, Result) else scores
    names = getattr(table, "column_names", None) or list(getattr(table, "columns", ()))
    if not names:
        raise InputError("This plot needs the table that `score` returns, or a frame of it.")
    heads = np.ones(len(table))
    mass = heads if weights is None else np.asarray(weights, float)
    if mass.shape != heads.shape or not (np.isfinite(mass) & (mass >= 0)).all():
        raise InputError("weights must have a number of 0 or more for each row of the scores.")
    return {name: table[name] for name in names}, charts.Persons(heads, mass)


def _reported(scores: Any, bank: ItemBank, trait: str | None, weights: Any) -> charts.Estimates:
    check_bank(bank)
    table, persons = _table(scores, weights)
    if trait is None and "tau" in table and "n_responses" not in table:
        return charts.speeds(table, persons)
    return charts.abilities(table, bank, persons, trait)


def score_distribution(
    scores: Any,
    bank: ItemBank,
    *,
    trait: str | None = None,
    weights: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The scores on the bank's scale, with its cuts; or the speeds, where there are only times.

    `trait` picks one of several. `weights` are by row: sampling weights, or frequencies.
    """
    return draw(charts.score_distribution(_reported(scores, bank, trait, weights)), ax)


def precision(
    scores: Any,
    bank: ItemBank,
    *,
    trait: str | None = None,
    weights: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The persons' own standard errors along the scale. Options are `score_distribution`'s."""
    return draw(charts.precision(_reported(scores, bank, trait, weights)), ax)


def speed_against_ability(
    scores: Any,
    bank: ItemBank,
    *,
    trait: str | None = None,
    weights: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A dot for each person, thinned where they crowd. Options are `score_distribution`'s."""
    check_bank(bank)
    table, persons = _table(scores, weights)
    pair = charts.speeds(table, persons), charts.abilities(table, bank, persons, trait)
    return draw(charts.speed_against_ability(*pair), ax)
