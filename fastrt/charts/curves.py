"""Figures of a bank's response model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastrt.charts.lines import line
from fastrt.charts.spec import Axis, Chart, Frame, Labels, Mark
from fastrt.errors import InputError, listing
from fastrt.irt.curves import alike_items
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats, Ints

_STANDARD_ABILITIES = np.linspace(-4, 4, 81)
_CHANCES = (-0.02, 1.02)
_MOST_CURVES = 300


def abilities(bank: ItemBank) -> tuple[Floats, Axis]:
    """Four SDs each way in the bank's population."""
    if bank.slope is None:
        raise InputError("This plot needs a bank with slopes and intercepts.")
    mean, sd = bank.population.prior
    theta = mean + sd * _STANDARD_ABILITIES
    return theta, Axis("Ability θ", limits=(float(theta[0]), float(theta[-1])))


def is_binary(bank: ItemBank) -> bool:
    return set(bank.responses.categories) == {(0, 1)}


def _numbers(bank: ItemBank, names: list[str]) -> Ints:
    numbers = bank.numbers(names)
    if (numbers < 0).any():
        raise InputError(f"The bank lacks some of {listing(names)}.")
    return numbers


def item_curves(bank: ItemBank, items: Sequence[Any] = ()) -> Chart:
    (theta, x), names = abilities(bank), list(map(str, items))
    what = "Chance of a right answer" if is_binary(bank) else "Expected share of the top score"
    y, numbers, chances = Axis(what, limits=_CHANCES), _numbers(bank, names), bank.chances(theta)
    used = np.flatnonzero(bank.responses.used)
    shown, nodes = used[:: len(used) // _MOST_CURVES + 1], theta[::2]
    item = Labels(np.arange(len(shown)).repeat(len(nodes)), [bank.names[row] for row in shown])
    frame = Frame(
        {"Item": item, x.title: np.tile(nodes, len(shown)), what: chances[shown, ::2].ravel()}
    )
    marks = [Mark("line", frame, x.title, what, look="faint", apart="Item", tips=["Item"])]
    for look, (name, number) in enumerate(zip(names, numbers, strict=True)):
        marks.append(line(x, y, theta, chances[number], name, look))
    return Chart(x, y, marks)


def category_curves(bank: ItemBank, item: Any) -> Chart:
    (theta, x), [number] = abilities(bank), _numbers(bank, [str(item)])
    if not bank.responses.used[number]:
        raise InputError(f"The bank sets item {str(item)!r} aside, so it has no curves.")
    y, chances = Axis("Chance of the answer", limits=_CHANCES), bank.responses.chances(theta)
    codes = enumerate(bank.responses.categories[number])
    marks = [line(x, y, theta, chances[number, score], str(code), score) for score, code in codes]
    return Chart(x, y, marks)


def information(bank: ItemBank) -> Chart:
    (theta, x), y = abilities(bank), Axis("Information", limits=(0, None))
    total = np.zeros(len(theta))
    for items in alike_items(bank.without_unscored()):
        total += bank.slope[items.rows] ** 2 @ items.trace(theta).information
    return Chart(x, y, [line(x, y, theta, total)])


def bias_corrections(ml: ItemBank, corrected: Mapping[str, ItemBank]) -> Chart:
    parameter = "intercept" if set(ml.responses.models) == {"rasch"} else "slope"
    x, y, by_ml = f"{parameter.capitalize()} by ML", "Correction", getattr(ml, parameter)
    marks = [Mark("y_rules", Frame({y: np.zeros(1)}), y=y, label="ML")]
    item = Labels(np.arange(len(ml)), ml.names)
    for look, (name, bank) in enumerate(corrected.items(), 1):
        frame = Frame({"Item": item, x: by_ml, y: getattr(bank, parameter) - by_ml})
        marks.append(Mark("points", frame, x, y, label=name, look=look, tips=list(frame.columns)))
    return Chart(Axis(x), Axis(y), marks)
