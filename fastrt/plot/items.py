"""Plots of one item in a sitting."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastrt.charts import items as charts
from fastrt.charts.spec import Chart
from fastrt.data.core import Data, Kind
from fastrt.errors import InputError
from fastrt.io.inputs import as_data, check_bank
from fastrt.irt.ability import estimate_ability
from fastrt.item_checks.classical import under_bank
from fastrt.item_checks.responses import check_responses
from fastrt.model.bank import ItemBank
from fastrt.plot.drawing import draw
from fastrt.runtime.arrays import Ints
from fastrt.runtime.blocks import Blocks
from fastrt.timing.limits import limits_for
from fastrt.timing.speed import block_speed


def _item(data: Any, bank: ItemBank, kind: Kind, item: Any) -> tuple[Data, ItemBank, Ints]:
    """The data, the bank of the item's trait, and the charts' `rows`."""
    check_bank(bank)
    data, rows = as_data(data, kind), bank.numbers([str(item)])
    if rows[0] < 0:
        raise InputError(f"The bank lacks the item {str(item)!r}.")
    if (count := charts.persons_by_item(data, bank, kind)[rows[0]]) < charts.FEWEST_ANSWERS:
        raise InputError(
            f"A plot of item {str(item)!r} takes {charts.FEWEST_ANSWERS} {kind}, and these data "
            f"have {count:.0f}."
        )
    if kind == "responses" and (trait := bank.trait_numbers[rows[0]]) >= 0:
        bank = bank.trait(list(bank.population.traits)[trait])
    return data, bank, rows


def _drawn(chart: Chart, ax: Axes | None) -> Axes:
    return draw(chart.member(0), ax)


def item_fit_curve(data: Any, bank: ItemBank, item: Any, ax: Axes | None = None) -> Axes:
    """An item's mean score by ability beside the bank's, as `item_fit` compares them."""
    data, bank, rows = _item(data, bank, "responses", item)
    if not bank.responses.used[rows[0]]:
        raise InputError(f"The bank sets item {str(item)!r} aside, so it expects nothing of it.")
    with np.errstate(divide="ignore", invalid="ignore"):
        check = check_responses(Blocks([data]), bank)
    bands = charts.bands_of([check], bank, rows, charts.FULL.bands)
    return _drawn(charts.fit_curves(bands, bank, rows), ax)


def item_options(data: Any, bank: ItemBank, item: Any, ax: Axes | None = None) -> Axes:
    """The share who chose each option, by their score on the other items. `data` need a key."""
    data, bank, rows = _item(data, bank, "responses", item)
    found, in_bank = under_bank(Blocks([data]), data, bank)
    options = None if found.distractors is None else charts.shown_options(found, in_bank, rows)
    if options is None or not len(options.rows):
        raise InputError(
            f"These data have no chosen options for item {str(item)!r}. Read them with key=."
        )
    theta = None if found.telling else estimate_ability(data, bank).theta
    return _drawn(charts.option_shares(data, found, options, theta), ax)


def item_times(data: Any, bank: ItemBank, item: Any, ax: Axes | None = None) -> Axes:
    """An item's times beside the model's, with its rapid threshold and any limit."""
    data, bank, rows = _item(data, bank, "times", item)
    speed, limits = block_speed(data, bank, "bisquare"), np.full(len(bank), np.inf)
    if (found := limits_for(data, bank)) is not None:
        limits[bank.match(data.cells("times"), "times")] = found
    speeds = charts.Speeds(speed.tau, speed.se)
    return _drawn(charts.time_shares(data, bank, speeds, limits, rows, charts.FULL.bins), ax)
