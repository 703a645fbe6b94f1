"""A point for each person, in a form that stays small however many persons there are."""

import numpy as np

from fastrt.charts.spec import Frame, Mark
from fastrt.runtime.arrays import Floats, Ints

MOST_POINTS, FEWEST_IN_BIN = 2000, 10
_GRID = 44  # Its squares number under `MOST_POINTS`, so each can keep a point.
_LARGEST_POINT, _LARGEST_BIN = 25, 12
_BINS_EACH_WAY, _FINEST_BIN = 50, 0.15  # the latter in SDs


def _strips(values: Floats) -> Ints:
    shares = (values - values.min()) / (np.ptp(values) or 1)
    return np.minimum(shares * _GRID, _GRID - 1).astype(np.int16)


def _thinned(x: Floats, y: Floats) -> Ints:
    """The rows to keep. Only crowded squares of the plot lose any, so outlying points stay."""
    if len(x) <= MOST_POINTS:
        return np.arange(len(x))
    squares = _strips(x) * np.int16(_GRID) + _strips(y)
    order, counts = np.argsort(squares, kind="stable"), np.bincount(squares)
    turns = np.arange(len(x)) - np.repeat(counts.cumsum() - counts, counts)
    most = np.searchsorted(np.bincount(turns).cumsum(), MOST_POINTS, "right")
    return np.sort(order[turns < most])


def _bins(values: Floats, persons: Floats) -> tuple[Ints, Floats]:
    """Each value's bin, and the centres: round numbers, which give away nobody's value."""
    mean = np.average(values, weights=persons)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=persons))
    step = float(f"{sd * max(3 * persons.sum() ** -0.25, _FINEST_BIN):.2g}") or 0.1
    first = round(mean / step) - _BINS_EACH_WAY
    centres = (first + np.arange(2 * _BINS_EACH_WAY + 1)) * step
    return np.clip(np.rint(values / step) - first, 0, len(centres) - 1).astype(int), centres


def _binned(x: Floats, y: Floats, mass: Floats, persons: Floats) -> tuple[Floats, ...]:
    """x, y, mass and persons of each bin that holds enough persons."""
    if not len(x):
        return x, y, mass, persons
    (across, x_centres), (up, y_centres) = _bins(x, persons), _bins(y, persons)
    side = len(x_centres)
    # The outermost bins gather whatever lies beyond them, so they have no place.
    inside = (np.minimum(across, up) > 0) & (np.maximum(across, up) < side - 1)
    bins = across * side + up
    mass, persons = np.bincount(bins, mass), np.bincount(bins, persons * inside)
    full = np.flatnonzero(persons >= FEWEST_IN_BIN)
    return x_centres[full // side], y_centres[full % side], mass[full], persons[full]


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
