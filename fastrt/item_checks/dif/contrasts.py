"""Comparing groups item by item, and finding the items on which they agree.

A cell is one group's answers to one item. Its curve is the bank's plus level + tilt·θ. That is the
sum of what the item has in all groups, what the group has on all items (the link), and DIF.
"""

from typing import NamedTuple

import numpy as np

from fastrt.estimation.anchors import Readings, consensus
from fastrt.runtime.arrays import Bools, Floats

FEWEST_ANSWERS, _FEWEST_ITEMS = 20, 3
_LEAST_PRECISION = 1.5  # Under this, nearly all of a cell's answers are the same.
# A cell leaves the link this many standard errors away from it.
_SUSPECT_LEVEL, _SUSPECT_TILT = 2.5, 3.0
# Weak priors keep the working curves finite. The tests do not use them.
_LEVEL_PRIOR, _TILT_PRIOR, _TINY = 0.25, 2.0, 1e-9
_SWEEPS = 4


class Line(NamedTuple):
    level: Floats
    tilt: Floats

    def at(self, theta: Floats) -> Floats:
        return self.level + self.tilt * theta


class Evidence(NamedTuple):
    """By group and item. The level is at the `centre`, where its error is free of the tilt's."""

    answers: Floats  # as many as the weights are worth
    level: Floats
    precision: Floats
    centre: Floats
    tilt: Floats
    tilt_precision: Floats

    @classmethod
    def of_levels(cls, answers: Floats, level: Floats, precision: Floats) -> "Evidence":
        known, none = np.isfinite(level + precision), np.zeros(level.shape)
        return cls(answers, np.where(known, level, 0), np.where(known, precision, 0), *[none] * 3)

    def less(self, line: Line) -> "Evidence":
        return self._replace(level=self.level - line.at(self.centre), tilt=self.tilt - line.tilt)

    def only(self, cells: Bools) -> "Evidence":
        return self._replace(
            answers=self.answers * cells,
            precision=self.precision * cells,
            tilt_precision=self.tilt_precision * cells,
        )


class Contrast(NamedTuple):
    """By group and item; NaN where there are too few answers."""

    size: Floats
    variance: Floats

    @property
    def z(self) -> Floats:
        return self.size / np.sqrt(self.variance)


class Agreement(NamedTuple):
    free: Bools  # cells that take no part in the link
    common: Line  # by item
    linked: Evidence  # less the link
    unclear: Bools  # by group: no clear majority of items agrees

    def working(self) -> Line:
        """By group and item, the curves for the next pass."""
        own = self.linked.less(self.common).only(self.free)
        tilt = own.tilt * own.tilt_precision / (own.tilt_precision + _TILT_PRIOR)
        level = own.level * own.precision / (own.precision + _LEVEL_PRIOR) - tilt * own.centre
        return Line(self.common.level + level, self.common.tilt + tilt)


def _sum(values: Floats, axis: int) -> Floats:
    return values.sum(axis=axis, keepdims=True)


def _fit(cells: Evidence, unit: Floats | float, axis: int, priors: tuple[float, float]) -> Line:
    """By least squares over one axis, the line of which each cell takes `unit`."""
    weights = cells.precision * unit**2
    total = _sum(weights, axis) + priors[0]
    centre = _sum(weights * cells.centre, axis) / (_sum(weights, axis) + _TINY)
    pull, apart = cells.precision * unit * cells.level, cells.centre - centre
    turn = _sum(pull * apart + cells.tilt_precision * unit * cells.tilt, axis)
    tilt = turn / (_sum(weights * apart**2 + cells.tilt_precision * unit**2, axis) + priors[1])
    return Line((_sum(pull, axis) / total - tilt * centre) * unit, tilt * unit)


def _linked(cells: Evidence, unit: Floats, free: Bools, common: Line) -> tuple[Evidence, Line]:
    """The evidence less the link, and what each item has in common."""
    held = cells.only(~free)
    for _ in range(_SWEEPS):
        link = _fit(held.less(common), unit, 1, (_TINY, _TILT_PRIOR))
        common = _fit(held.less(link), 1.0, 0, (_LEVEL_PRIOR, _TILT_PRIOR))
    return cells.less(link), common


def _shared_tilt(cells: Evidence) -> tuple[Floats, Floats]:
    """By item, from within the groups alone; and its precision."""
    precision = _sum(cells.tilt_precision, 0) + _TINY
    return _sum(cells.tilt_precision * cells.tilt, 0) / precision, precision


def contrasts(cells: Evidence, basis: Bools) -> tuple[Contrast, Contrast]:
    """Each cell against the item's other cells in `basis`: uniform DIF, and non-uniform."""
    held = cells.only(basis)

    def others(values: Floats) -> Floats:
        return _sum(values, 0) - values

    def against_others(values: Floats, weights: Floats) -> Floats:
        return values - others(weights * values) / others(weights)

    precision = others(held.precision)
    enough = np.minimum(cells.answers, others(held.answers)) > FEWEST_ANSWERS - 0.5
    enough &= np.minimum(cells.precision, precision) >= _LEAST_PRECISION
    enough &= enough.sum(axis=1, keepdims=True) >= _FEWEST_ITEMS
    tilt, tilt_precision = _shared_tilt(cells)
    apart = against_others(cells.centre, held.precision)
    uniform = Contrast(
        np.where(enough, against_others(cells.level, held.precision) - tilt * apart, np.nan),
        1 / cells.precision + 1 / precision + apart**2 / tilt_precision,
    )
    nonuniform = Contrast(
        np.where(enough, against_others(cells.tilt, held.tilt_precision), np.nan),
        1 / cells.tilt_precision + 1 / others(held.tilt_precision),
    )
    return uniform, nonuniform


def _middle_groups(cells: Evidence) -> Bools:
    """For each item, the group at the weighted median. Of two, that is the larger."""
    levels = cells.level - _shared_tilt(cells)[0] * cells.centre
    # An exact tie would let the two sides swap from round to round.
    weights = cells.answers * np.linspace(1 + 1e-6, 1, len(levels))[:, None]
    order = levels.argsort(axis=0)
    below = np.take_along_axis(weights, order, 0).cumsum(axis=0)
    middle = np.take_along_axis(order, (below >= below[-1] / 2).argmax(axis=0)[None], 0)
    return np.arange(len(levels))[:, None] == middle


def _suspects(cells: Evidence, unit: Floats, free: Bools, least: Floats) -> tuple[Bools, Bools]:
    """Cells away from their group's consensus, and the groups that have no clear one."""
    uniform, nonuniform = contrasts(cells, ~free)
    errors, unclear = np.sqrt(uniform.variance), np.zeros(len(free), bool)
    away = uniform.size.copy()
    for group in np.flatnonzero(np.isfinite(away).any(axis=1)):
        readings = Readings(away[group] / unit, errors[group] / abs(unit), least / abs(unit))
        found = consensus(readings)
        if np.isfinite(found.value):
            away[group] -= found.value * unit
        unclear[group] = not found.clear
    suspect = np.abs(away) > np.maximum(_SUSPECT_LEVEL * errors, least / 2)
    suspect |= (np.abs(nonuniform.z) > _SUSPECT_TILT) & (np.abs(nonuniform.size) > least / 2)
    return suspect & ~_middle_groups(cells), unclear


def agree(
    cells: Evidence, unit: Floats, least: Floats, last: Agreement | None, choose: bool = True
) -> Agreement:
    """One round of purification. A group that is 1 higher moves each item by its `unit`, and
    `least` is the smallest DIF that matters. Unless it may `choose`, the same cells stay free."""
    if last is None:
        free, none = np.zeros(cells.level.shape, bool), np.zeros((1, len(unit)))
        last = Agreement(free, Line(none, none), cells, free[:, 0])
    free, unclear = last.free, last.unclear
    if choose:
        free, unclear = _suspects(_linked(cells, unit, free, last.common)[0], unit, free, least)
    linked, common = _linked(cells, unit, free, last.common)
    return Agreement(free, common, linked, unclear)


def settled(cells: Evidence, old: Line, new: Line, tolerance: float) -> bool:
    """Whether no level moved by `tolerance`, and by a noticeable part of its standard error."""
    moves = np.abs(new.at(cells.centre) - old.at(cells.centre))
    return not ((moves > tolerance) & (moves * np.sqrt(cells.precision) > 0.2)).any()
