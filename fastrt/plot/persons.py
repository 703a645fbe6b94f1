"""Plots of one person's record."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from fastrt.charts import persons as charts
from fastrt.charts.positions import fullest_row
from fastrt.charts.spec import Chart, Labels
from fastrt.data.core import Data, Kind
from fastrt.errors import InputError
from fastrt.io.inputs import as_data
from fastrt.irt.ability import estimate_ability
from fastrt.model.bank import ItemBank
from fastrt.plot.drawing import draw
from fastrt.plot.lettering import fitted, lettered, width_in_points
from fastrt.runtime.arrays import Floats
from fastrt.security.statistics import compromised_items
from fastrt.timing.limits import limits_for, stating
from fastrt.timing.speed import block_speed

_MOST_NAMED = 4


def _person(data: Any, bank: ItemBank, kind: Kind, row: int) -> Data:
    """The person's row, and then the fullest, which shows whether the columns are one form."""
    data = as_data(data, kind)
    if not 0 <= row < len(data):
        raise InputError(f"There is no row {row}: rows count from 0 to {len(data) - 1}.")
    if kind == "times":  # Limits show only in the whole sitting.
        data = stating(data, limits_for(data, bank))
    return data.take(np.array([row, fullest_row(data)]))


def _change_point(given: Any, person: Data) -> Floats | None:
    if given is None or (isinstance(given, Real) and np.isnan(float(given))):
        return None
    cells = person.cells("times")
    count = cells.row_counts(cells.observed())[0]
    if not isinstance(given, Real) or given not in range(1, count):
        raise InputError(
            f"change_point is how many of this person's {count} times come before the change, "
            f"as in screen(data, bank).change_point[row]. It cannot be {given}."
        )
    return np.array([given, np.nan])


def _surprise(columns: Any) -> Floats:
    """How far each point is from what was expected; 0 unless that is unlikely."""
    if charts.SECONDS in columns:
        seconds, low, high = (np.log(columns[c]) for c in (charts.SECONDS, charts.LOW, charts.HIGH))
        return np.maximum(low - seconds, seconds - high) / (high - low)
    if charts.CHANCE in columns:
        wrong, right = columns[charts.ANSWER].codes == 1, columns[charts.CHANCE]
        return charts.UNLIKELY - np.where(wrong, 1 - right, right)
    unlikely = columns[charts.FIT].codes == 1
    return unlikely * np.abs(columns[charts.ANSWER] - columns[charts.EXPECTED])


def _name(ax: Axes, item: str, at: Floats, side: int) -> Annotation:
    name, font = lettered(item, "x-small")
    return ax.annotate(
        fitted(name, font, 0.45 * width_in_points(ax), 1),
        (at[0], at[1]),
        (6 * side, 0),
        textcoords="offset points",
        horizontalalignment="left" if side > 0 else "right",
        verticalalignment="center",
        fontproperties=font,
        parse_math=False,
        in_layout=False,
    )


def _draw_named(chart: Chart, ax: Axes | None) -> Axes:
    """The first member, with the names of the most extreme items where these hide nothing."""
    chart = chart.member(0)
    ax, mark = draw(chart, ax), chart.marks[-1]
    columns: Any = mark.frame.columns
    items: Labels = columns[charts.ITEM]
    points = np.column_stack([columns[mark.x], columns[mark.y]])
    surprise, taken = np.nan_to_num(_surprise(columns)), list[Bbox]()
    for cell in np.argsort(-surprise)[: min(_MOST_NAMED, np.count_nonzero(surprise > 0))]:
        for side in (1, -1):
            note = _name(ax, items.names[items.codes[cell]], points[cell], side)
            box = note.get_window_extent().padded(2)
            hides = box.count_overlaps(taken) or box.count_contains(ax.transData.transform(points))
            if not hides and ax.bbox.x0 <= box.x0 and box.x1 <= ax.bbox.x1:
                taken.append(box)
                break
            note.remove()
    return ax


def person_times(
    data: Any,
    bank: ItemBank,
    row: int,
    method: str = "bisquare",
    ax: Axes | None = None,
    *,
    tuning: float | None = None,
    compromised: Sequence[Any] | None = None,
    change_point: float | None = None,
) -> Axes:
    """One person's times, against the range expected at their speed. `row` counts from 0.

    The items that `compromised` names are shaded. `change_point` is this person's from `screen`.
    """
    person = _person(data, bank, "times", row)
    reasons = compromised_items(bank, compromised), _change_point(change_point, person)
    tau = block_speed(person, bank, method, tuning).tau
    return _draw_named(charts.times(person, bank, tau, *reasons), ax)


def person_weights(
    data: Any,
    bank: ItemBank,
    row: int,
    method: str = "bisquare",
    tuning: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The weight of each of one person's times in their speed."""
    person = _person(data, bank, "times", row)
    return draw(charts.weights(person, bank, method, tuning).member(0), ax)


def person_responses(
    data: Any,
    bank: ItemBank,
    row: int,
    ax: Axes | None = None,
    *,
    compromised: Sequence[Any] | None = None,
    change_point: float | None = None,
) -> Axes:
    """One person's answers, against their chance of being right or their expected codes.

    The options are those of `person_times`; `change_point` needs data that hold the times too.
    """
    person = _person(data, bank, "responses", row)
    reasons = compromised_items(bank, compromised), _change_point(change_point, person)
    found: Any = estimate_ability(person, bank)
    traits = bank.population.traits
    theta = dict(zip(traits, found.thetas.T, strict=True)) if traits else found.theta
    return _draw_named(charts.responses(person, bank, theta, *reasons), ax)
