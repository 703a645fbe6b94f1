"""A point for each person, in a form that stays small however many persons there are."""

import numpy as np

from fastrt.charts.spec import Frame, Mark
from fastrt.runtime.arrays import Floats, Ints

MOST_POINTS, FEWEST_IN_BIN = 2000, 10
_MOST_OUTLYING, _GRID = 400, 100
_LARGEST_POINT, _LARGEST_BIN = 25, 12
_BINS_EACH_WAY, _FINEST_BIN = 50, 0.15  # the latter in SDs


def _strips(values: Floats) -> Ints:
    shares = (values - values.min()) / (np.ptp(values) or 1)
    return np.minimum(shares * _GRID, _GRID - 1).astype(int)


def _thinned(x: Floats, y: Floats) -> Ints:
    """The rows in the emptiest squares of the plot, and an even sample to show where most are."""
    if len(x) <= MOST_POINTS:
        return np.arange(len(x))
    squares = _strips(x) * _GRID + _strips(y)
    crowding = np.bincount(squares)[squares].astype(float)
    # Among equally lonely points, the farthest from the middle come first.
    for own in (x, y):
        crowding -= 0.4 * np.abs(own - own.mean()) / (np.ptp(own) or 1)
    outlying = np.argpartition(crowding, _MOST_OUTLYING)[:_MOST_OUTLYING]
    return np.union1d(outlying, np.linspace(0, len(x) - 1, MOST_POINTS - _MOST_OUTLYING, dtype=int))


def _bins(values: Floats, persons: Floats) -> Ints:
    mean = np.average(values, weights=persons)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=persons))
    step = sd * max(3 * persons.sum() ** -0.25, _FINEST_BIN) or 1.0
    steps = np.clip(np.rint((values - mean) / step), -_BINS_EACH_WAY, _BINS_EACH_WAY)
    return steps.astype(int) + _BINS_EACH_WAY


def _binned(x: Floats, y: Floats, mass: Floats, persons: Floats) -> tuple[Floats, ...]:
    """The mean x and y, the mass and the persons of each bin that holds enough persons."""
    if not len(x):
        return x, y, mass, persons
    bins = _bins(x, persons) * (2 * _BINS_EACH_WAY + 1) + _bins(y, persons)
    totals = np.array([np.bincount(bins, own) for own in (persons * x, persons * y, mass, persons)])
    x, y, mass, persons = totals[:, totals[-1] >= FEWEST_IN_BIN]
    return x / persons, y / persons, mass, persons


def cloud(
    x: Floats,
    y: Floats,
    mass: Floats,
    x_name: str,
    y_name: str,
    binned: bool = False,
    frequencies: Floats | None = None,
) -> Mark:
    """Points whose areas follow `mass`: at most 2,000 of the rows, or bins of 10 persons or more.

    A row is one person unless `frequencies` say otherwise, since mass may be a sampling weight.
    """
    known = np.isfinite(x) & np.isfinite(y) & (mass > 0)
    x, y, mass = (np.asarray(own[known], float) for own in (x, y, mass))
    if binned:
        persons = np.ones(len(x)) if frequencies is None else frequencies[known]
        x, y, mass, persons = _binned(x, y, mass, persons)
        size = _LARGEST_BIN * mass / mass.max(initial=0)
        frame, tips = Frame({x_name: x, y_name: y, "Persons": persons, "size": size}), ["Persons"]
    else:
        kept = _thinned(x, y)
        size = np.minimum(mass[kept] * len(mass) / mass.sum(), _LARGEST_POINT)
        frame, tips = Frame({x_name: x[kept], y_name: y[kept], "size": size}), []
    return Mark("points", frame, x_name, y_name, look=1, size="size", tips=[x_name, y_name, *tips])
