"""Figures of single persons. Each chart has a member for each row of its data."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastrt.charts.curves import is_binary
from fastrt.charts.positions import Placed, placed
from fastrt.charts.spec import Axis, Chart, Frame, Labels, Look, Mark, Values
from fastrt.data.core import Data, Kind
from fastrt.irt.curves import alike_items
from fastrt.model.bank import ItemBank
from fastrt.model.rapid import thresholds
from fastrt.runtime.arrays import Array, Bools, Floats, Ints
from fastrt.timing.limits import censored_cells, limits_for
from fastrt.timing.speed import block_speed

# The columns.
POSITION, ITEM, SECONDS, LOW, HIGH = "Position", "Item", "Seconds", "Expected from", "Expected to"
TIME, ANSWER, CHANCE, EXPECTED, FIT = "Time", "Answer", "Chance of being right", "Expected", "Fit"
UNLIKELY = 0.05
_TIMES: dict[str, Look] = {
    "Within": 0,
    "Outside": "alert",
    "At the time limit": 1,
    "Rapid guess": 4,
    "Not judged": "faint",
}
_NO_WEIGHT = 0.02  # A lower bar cannot be told from a gap.


class _Record(NamedTuple):
    """One measure of all the persons."""

    cells: Placed
    numbers: Ints  # of each cell's item in the bank
    persons: int

    def frame(self, columns: Mapping[str, Values], rows: Ints) -> Frame:
        return Frame(columns, np.searchsorted(rows, np.arange(self.persons + 1)))

    def of_cells(self, bank: ItemBank, columns: Mapping[str, Values]) -> Frame:
        present = np.bincount(self.numbers, minlength=len(bank)) > 0
        names = [bank.names[number] for number in np.flatnonzero(present)]
        item = Labels((present.cumsum() - 1)[self.numbers], names)
        return self.frame({ITEM: item, POSITION: self.cells.positions, **columns}, self.cells.rows)


def _record(data: Data, bank: ItemBank, kind: Kind) -> _Record:
    cells = placed(data, kind)
    numbers = np.arange(len(bank))[bank.match(data.cells(kind), kind)]
    return _Record(cells, numbers[cells.items], len(data))


def _shading(record: _Record, compromised: Bools | None) -> list[Mark]:
    if compromised is None:
        return []
    own = compromised[record.numbers]
    frame = record.frame({POSITION: record.cells.positions[own]}, record.cells.rows[own])
    return [Mark("x_spans", frame, POSITION, label="Compromised item", look=1)]


def _change(record: _Record, bank: ItemBank, change_point: Floats) -> tuple[Mark, Mark]:
    """A rule at each change, and what the person's average item takes at the speeds around it."""
    modelled = bank.alpha[record.numbers] > 0  # A change point counts these times alone.
    rows, positions = record.cells.rows[modelled], record.cells.positions[modelled]
    numbers, starts = record.numbers[modelled], np.searchsorted(rows, np.arange(record.persons + 1))
    changed = np.flatnonzero((change_point >= 1) & (change_point < np.diff(starts)))
    next_cell = starts[changed] + change_point[changed].astype(int)
    at = (positions[next_cell - 1] + positions[next_cell]) / 2
    sides = 2 * rows + (np.arange(len(rows)) - starts[rows] >= change_point[rows])

    def by_side(values: Floats) -> Array:
        weighted = bank.alpha[numbers] ** 2 * values
        return np.bincount(sides, weighted, 2 * record.persons).reshape(-1, 2)[changed]

    precision, beta = by_side(np.ones(len(rows))), by_side(bank.beta[numbers])
    tau = (beta - by_side(np.log(record.cells.values[modelled]))) / precision
    levels = np.exp((beta.sum(axis=1) / precision.sum(axis=1))[:, None] - tau)
    first, last = positions[starts[changed]] - 0.5, positions[starts[changed + 1] - 1] + 0.5
    steps = {POSITION: np.column_stack([first, at, at, last]).ravel(), SECONDS: levels.repeat(2)}
    rules, pace = record.frame({POSITION: at}, changed), record.frame(steps, changed.repeat(4))
    return (
        Mark("x_rules", rules, POSITION, label="Change of pace", look=1),
        Mark("line", pace, POSITION, SECONDS, label="Pace before and after", look=3),
    )


def times(
    data: Data,
    bank: ItemBank,
    tau: Floats,
    compromised: Bools | None = None,
    change_point: Floats | None = None,
) -> Chart:
    """Times against the range expected at the speeds `tau`.

    `compromised` is by item of the bank. `change_point` is `screen`'s, with NaN where none is to
    be drawn.
    """
    record = _record(data, bank, "times")
    cells, numbers = record.cells, record.numbers
    seconds, centre = cells.values, bank.beta[numbers] - np.asarray(tau, float)[cells.rows]
    reach = 1.96 / bank.alpha[numbers]
    low, high = np.exp(centre - reach), np.exp(centre + reach)
    at_limit = np.zeros(len(seconds), bool)
    if (limits := limits_for(data, bank)) is not None:
        at_limit = censored_cells(data.cells("times"), limits).ravel()[cells.flat]
    cases = {
        "At the time limit": at_limit,
        "Rapid guess": seconds < thresholds(bank)[numbers].astype(seconds.dtype),
        "Not judged": np.isnan(low),
        "Outside": (seconds < low) | (seconds > high),
    }
    names = list(_TIMES)
    time = Labels(np.select(list(cases.values()), list(map(names.index, cases))), names)
    frame = record.of_cells(bank, {SECONDS: seconds, LOW: low, HIGH: high, TIME: time})
    band = Mark("bars", frame, POSITION, HIGH, LOW, "Expected (95%)", "faint")
    looks, tips = list(_TIMES.values()), list(frame.columns)
    points = Mark("points", frame, POSITION, SECONDS, series=TIME, looks=looks, tips=tips)
    change = () if change_point is None else _change(record, bank, np.asarray(change_point, float))
    marks = [band, *_shading(record, compromised), *change, points]
    return Chart(cells.axis, Axis(SECONDS, log=True), marks)


def weights(
    data: Data, bank: ItemBank, method: str = "bisquare", tuning: float | None = None
) -> Chart:
    """The weight of each time in its person's speed."""
    record, speed = (
        _record(data, bank, "times"),
        block_speed(data, bank, method, tuning, details=True),
    )
    cells, y = record.cells, "Weight"
    found = data.cells("times").holding(speed.details[1]).values.ravel()[cells.flat]
    frame, none = (
        record.frame({POSITION: cells.positions, y: found}, cells.rows),
        found < _NO_WEIGHT,
    )
    ignored = record.frame({POSITION: cells.positions[none], y: found[none]}, cells.rows[none])
    marks = [
        Mark("bars", frame, POSITION, y, look=1, tips=[POSITION, y]),
        Mark("points", ignored, POSITION, y, label="Next to no weight", look="alert"),
    ]
    return Chart(cells.axis, Axis(y, whole=True, limits=(-0.1, 1.05)), marks, strip=True)


def _abilities(record: _Record, bank: ItemBank, theta: Floats | Mapping[str, Floats]) -> Floats:
    """By cell, on its item's trait."""
    if not isinstance(theta, Mapping):
        return np.asarray(theta, float)[record.cells.rows]
    of_no_trait = np.full(record.persons, np.nan)
    by_trait = np.array([*(theta[name] for name in bank.population.traits), of_no_trait], float)
    return by_trait[bank.trait_numbers[record.numbers], record.cells.rows]


def _chances(record: _Record, bank: ItemBank, abilities: Floats) -> Floats:
    """Cells by scores; NaN without an ability, or where the item is set aside."""
    chances = np.full((len(abilities), bank.responses.scores.max()), np.nan)
    for items in alike_items(bank):
        among = np.full(len(bank), -1)
        among[items.rows] = np.arange(len(items.rows))
        own = np.flatnonzero((among[record.numbers] >= 0) & np.isfinite(abilities))
        # With its ability put into the slope, each cell is an item that is traced at θ = 1.
        values = items.values[among[record.numbers[own]]]
        values[:, 0] *= abilities[own]
        chances[own] = 0.0
        traced = items._replace(values=values).trace(np.ones(1))
        chances[own, : items.shape.scores] = traced.chances[:, :, 0]
    return chances


def _right_and_wrong(record: _Record, bank: ItemBank, chances: Floats) -> tuple[Axis, list[Mark]]:
    answer = Labels((record.cells.values == 0).astype(np.int8), ["Right", "Wrong"])
    frame = record.of_cells(bank, {ANSWER: answer, CHANCE: chances[:, 1]})
    tips = list(frame.columns)
    points = Mark("points", frame, POSITION, CHANCE, series=ANSWER, looks=[0, "alert"], tips=tips)
    return Axis(CHANCE, limits=(-0.05, 1.05)), [points]


def _given_and_expected(
    record: _Record, bank: ItemBank, chances: Floats
) -> tuple[Axis, list[Mark]]:
    by_item = np.full((len(bank), chances.shape[1]), -1)
    for number in np.flatnonzero(bank.responses.used):
        own = bank.responses.categories[number]
        by_item[number, : len(own)] = own
    codes, given = by_item[record.numbers], record.cells.values
    chance = (chances * (codes == given[:, None])).sum(axis=1)
    names = ["Given", f"Chance under {UNLIKELY:.0%}", "Not judged"]
    fit = Labels(np.select([chance < UNLIKELY, np.isnan(chance)], [1, 2]), names)
    frame = record.of_cells(
        bank, {ANSWER: given, EXPECTED: (chances * codes).sum(axis=1), FIT: fit}
    )
    looks: list[Look] = [0, "alert", "faint"]
    tips = [ITEM, POSITION, ANSWER, EXPECTED]
    return Axis(ANSWER, whole=True), [
        Mark("ranges", frame, POSITION, EXPECTED, ANSWER, look="faint"),
        Mark("points", frame, POSITION, EXPECTED, label=EXPECTED, look=1),
        Mark("points", frame, POSITION, ANSWER, series=FIT, looks=looks, tips=tips),
    ]


def responses(
    data: Data,
    bank: ItemBank,
    theta: Floats | Mapping[str, Floats],
    compromised: Bools | None = None,
    change_point: Floats | None = None,
) -> Chart:
    """Answers against their chance of being right, or their expected codes, at the abilities
    `theta`: by trait, if the bank has several. The other options are those of `times`."""
    record = _record(data, bank, "responses")
    chances = _chances(record, bank, _abilities(record, bank, theta))
    y, answers = (_right_and_wrong if is_binary(bank) else _given_and_expected)(
        record, bank, chances
    )
    marks = _shading(record, compromised)
    if change_point is not None:
        rule, _ = _change(_record(data, bank, "times"), bank, np.asarray(change_point, float))
        marks.append(rule)
    return Chart(record.cells.axis, y, marks + answers)
