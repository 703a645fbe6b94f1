"""Plots of a bank's response model."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from fastrt.charts import curves as charts
from fastrt.model.bank import ItemBank
from fastrt.plot.drawing import draw


def item_curves(bank: ItemBank, items: Sequence[Any] = (), ax: Axes | None = None) -> Axes:
    """Each item's chance of a right answer, or its expected score as a share of its top one.

    `items` are picked out by name.
    """
    return draw(charts.item_curves(bank, items), ax)


def category_curves(bank: ItemBank, item: Any, ax: Axes | None = None) -> Axes:
    """The chance of each of one item's answers, which are named by their codes."""
    return draw(charts.category_curves(bank, item), ax)


def information(bank: ItemBank, ax: Axes | None = None) -> Axes:
    """The information of the bank's scored items together. The standard error is 1/√information."""
    return draw(charts.information(bank), ax)


def bias_corrections(
    ml: ItemBank, corrected: Mapping[str, ItemBank], ax: Axes | None = None
) -> Axes:
    """How far each corrected bank moves the slopes from ML's; for Rasch items, the intercepts."""
    return draw(charts.bias_corrections(ml, corrected), ax)
