"""Plots. Each takes matplotlib axes, or makes new ones, and returns them.

Series differ in line or marker as well as in colour, so they can be told apart in grey.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from fastrt.data.core import Data
from fastrt.data.tally import Count, weighted_quantile
from fastrt.errors import InputError, listing
from fastrt.estimation.weights import weight
from fastrt.io.inputs import as_data
from fastrt.irt.ability import estimate_ability
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.numerics import BISQUARE, HUBER
from fastrt.security.persons import Screening
from fastrt.timing.speed import Speed, block_speed, estimate_speed

# Okabe and Ito's palette.
COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7")
_LINES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dv"
_GREY = "#9a9a9a"
_ABILITIES = np.linspace(-4, 4, 41)
_MOST_CURVES = 300


def style(series: int) -> dict[str, Any]:
    return {"color": COLOURS[series % 5], "linestyle": _LINES[series % 5], "linewidth": 1.8}


def _axes(ax: Axes | None, x: str, y: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _legend(ax: Axes) -> Axes:
    """Above the plot, where it hides nothing. Users' names are not mathematics."""
    handles = ax.get_legend_handles_labels()[0]
    legend = ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=min(len(handles), 3),
        frameon=False,
        columnspacing=1.2,
        borderaxespad=0.1,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return ax


def _seconds(ax: Axes) -> None:
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    steps = (1,) if high > 200 * low else (1, 2, 5) if high > 6 * low else range(1, 10)
    ax.yaxis.set(major_locator=LogLocator(subs=steps), major_formatter=StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))


def _density(
    ax: Axes, values: Floats, weights: Floats, edges: Floats, label: str, series: int
) -> None:
    known = np.isfinite(values)
    counts = np.histogram(values[known], edges, weights=weights[known])[0] / (
        weights[known].sum() or 1
    )
    ax.plot((edges[1:] + edges[:-1]) / 2, counts / np.diff(edges), label=label, **style(series))


def weight_functions(huber: float = 1.0, bisquare: float = 4.0, ax: Axes | None = None) -> Axes:
    """The weight that each estimator gives a standardised residual."""
    ax, residuals = _axes(ax, "Standardised residual", "Weight"), np.linspace(-6, 6, 241)
    ax.plot(residuals, np.ones_like(residuals), label="ML", **style(0))
    ax.plot(
        residuals, weight(residuals, HUBER, float(huber)), label=f"Huber ({huber:g})", **style(1)
    )
    ax.plot(
        residuals,
        weight(residuals, BISQUARE, float(bisquare)),
        label=f"Bisquare ({bisquare:g})",
        **style(2),
    )
    return _legend(ax)


def speed_by_estimator(data: Any, bank: ItemBank, ax: Axes | None = None) -> Axes:
    """The distribution of speed under ML, Huber and bisquare."""
    ax, data = _axes(ax, "Speed τ (higher is faster)", "Density"), as_data(data, "times")
    speeds = {
        name: estimate_speed(data, bank, name.lower()).tau for name in ("ML", "Huber", "Bisquare")
    }
    mass, persons = data.mass(), Count.of(data, np.isfinite(speeds["ML"])).persons
    low, high = np.nan_to_num([weighted_quantile(speeds["ML"], mass, q) for q in (0.002, 0.998)])
    edges = np.linspace(low - 0.1, high + 0.1, int(np.clip(persons**0.5, 10, 60)))
    for series, (name, tau) in enumerate(speeds.items()):
        _density(ax, tau, mass, edges, name, series)
    return _legend(ax)


def ml_against_robust(speed: Speed, ax: Axes | None = None) -> Axes:
    """Each person's robust speed against their ML speed."""
    ax = _axes(ax, "Speed by ML", f"Speed by {speed.method}")
    # A dot's area is its share of the persons, within what can be seen.
    mass = speed.data.mass()
    size = (14 if len(mass) < 1000 else 5) * np.minimum(mass * len(mass) / (mass.sum() or 1), 25)
    ax.scatter(speed.tau_ml, speed.tau, size, COLOURS[1], alpha=0.5, linewidths=0, rasterized=True)
    ax.axline((0, 0), slope=1, color="black", linewidth=0.8, label="Equal speeds")
    return _legend(ax)


def residuals(data: Any, bank: ItemBank, ax: Axes | None = None) -> Axes:
    """Standardised residuals of the log times, against the model's normal curve."""
    ax, edges = _axes(ax, "Residual (positive is slow)", "Density"), np.linspace(-6, 6, 49)
    speed = estimate_speed(data, bank, details=True)
    cells = speed.data.cells("times")
    found = cells.holding(speed.details[0]).values
    weights = np.broadcast_to(cells.by_row(speed.data.mass()), found.shape)
    ax.plot(edges, np.exp(-0.5 * edges**2) / np.sqrt(2 * np.pi), label="Model", **style(0))
    _density(ax, found, weights, edges, "Observed", 1)
    return _legend(ax)


def median_times(groups: Mapping[str, Data], ax: Axes | None = None) -> Axes:
    """Each group's median time at each position in the test."""
    ax = _axes(ax, "Position in the test", "Median seconds")
    for series, (name, group) in enumerate(groups.items()):
        medians = weighted_quantile(group.cells("times").in_order(), group.mass(), 0.5)
        [line] = ax.plot(np.arange(len(medians)) + 1, medians, label=name, **style(series))
        line.set_linewidth(1.8 if len(medians) < 60 else 1.0)
    _seconds(ax)
    return _legend(ax)


def group_times(screening: Screening, ax: Axes | None = None) -> Axes:
    """Median times of the warm-up group, the speeded group and everyone else."""
    if screening.warm_up is None:
        raise InputError("This plot needs a screening of times.")
    members = {
        "Others": ~(screening.warm_up | screening.speeded),
        "Warm-up": screening.warm_up,
        "Speeded": screening.speeded,
    }
    groups = {
        f"{name} ({Count.of(screening.data, own).persons:,})": screening.data.take(
            np.flatnonzero(own)
        )
        for name, own in members.items()
    }
    return median_times(groups, ax)


def _chances(bank: ItemBank) -> Floats:
    if bank.slope is None:
        raise InputError("This plot needs a bank with slopes and intercepts.")
    return bank.chances(_ABILITIES)


def item_curves(bank: ItemBank, items: Sequence[Any] = (), ax: Axes | None = None) -> Axes:
    """The chance of a right answer to each item, with `items` picked out by name."""
    ax, chances = _axes(ax, "Ability θ", "Chance of a right answer"), _chances(bank)
    names = list(map(str, items))
    numbers = bank.numbers(names)
    if (numbers < 0).any():
        raise InputError(f"The bank lacks some of {listing(names)}.")
    shown = chances[:: len(bank) // _MOST_CURVES + 1]
    curves = [np.column_stack([_ABILITIES, curve]) for curve in shown]
    ax.add_collection(LineCollection(curves, colors=_GREY, linewidths=0.6, alpha=0.6))
    for series, (name, number) in enumerate(zip(names, numbers, strict=True)):
        # A leading space keeps matplotlib from hiding names that start with an underscore.
        ax.plot(_ABILITIES, chances[number], label=f" {name[:24]}", **style(series))
    ax.set(xlim=(-4, 4), ylim=(-0.02, 1.02))
    return _legend(ax) if names else ax


def information(bank: ItemBank, ax: Axes | None = None) -> Axes:
    """The information of all the bank's items together. The standard error is 1/√information."""
    ax, chances = _axes(ax, "Ability θ", "Information"), _chances(bank)
    ax.plot(
        _ABILITIES, np.nansum(bank.slope[:, None] ** 2 * chances * (1 - chances), 0), **style(0)
    )
    ax.set(xlim=(-4, 4), ylim=(0, None))
    return ax


def bias_corrections(
    ml: ItemBank, corrected: Mapping[str, ItemBank], ax: Axes | None = None
) -> Axes:
    """How far each corrected bank moves the slopes from ML's."""
    ax = _axes(ax, "Slope by ML", "Correction")
    ax.axhline(0, color="black", linewidth=0.8, label="ML")
    for series, (name, bank) in enumerate(corrected.items(), 1):
        marker = {
            "marker": _MARKERS[series % 5],
            "facecolors": "none",
            "edgecolors": COLOURS[series % 5],
        }
        ax.scatter(ml.slope, bank.slope - ml.slope, label=name, **marker)  # type: ignore[arg-type]
    return _legend(ax)


def _person(data: Any, kind: Any, row: int) -> Data:
    data = as_data(data, kind)
    if not 0 <= row < len(data):
        raise InputError(f"There is no row {row}: rows count from 0 to {len(data) - 1}.")
    return data.take(np.array([row]))


def person_times(
    data: Any, bank: ItemBank, row: int, method: str = "bisquare", ax: Axes | None = None
) -> Axes:
    """One person's times, against the range expected at their speed. `row` counts from 0."""
    ax, person = _axes(ax, "Position in the test", "Seconds"), _person(data, "times", row)
    cells = person.cells("times").as_sparse()
    alpha, beta = (values[cells.items] for values in bank.parameters(cells, "times"))
    alpha, positions = np.where(alpha > 0, alpha, np.nan), np.arange(len(alpha)) + 1
    centre = beta - block_speed(person, bank, method).tau[0]
    low, high = np.exp(centre - 1.96 / alpha), np.exp(centre + 1.96 / alpha)
    edges = np.arange(len(alpha) + 1) + 0.5
    band = ax.stairs(high, edges, baseline=low, fill=True, color="#d4d4d4", label="Expected (95%)")
    band.sticky_edges.y.clear()
    inside, size = (low <= cells.values) & (cells.values <= high), 18 if len(alpha) < 60 else 7
    ax.scatter(
        positions[inside], cells.values[inside], size, COLOURS[0], linewidths=0, label="Within"
    )
    ax.scatter(
        positions[~inside],
        cells.values[~inside],
        1.5 * size,
        COLOURS[2],
        marker="x",
        label="Outside",
    )
    _seconds(ax)
    return _legend(ax)


def person_weights(
    data: Any,
    bank: ItemBank,
    row: int,
    method: str = "bisquare",
    tuning: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The weight of each of one person's times in their speed."""
    ax, person = _axes(ax, "Position in the test", "Weight"), _person(data, "times", row)
    weights = block_speed(person, bank, method, tuning, details=True).details[1]
    weights = weights[person.cells("times").observed().ravel()]
    ax.stairs(
        np.nan_to_num(weights), np.arange(len(weights) + 1) + 0.5, fill=True, color=COLOURS[1]
    )
    ax.set(ylim=(0, 1.05), yticks=[0, 1])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def person_responses(data: Any, bank: ItemBank, row: int, ax: Axes | None = None) -> Axes:
    """One person's answers, against their chance of being right."""
    ax, person = (
        _axes(ax, "Item, in test order", "Chance of being right"),
        _person(data, "responses", row),
    )
    cells = person.cells("responses").as_sparse()
    chances = bank.chances(estimate_ability(person, bank).theta)[bank.match(cells, "responses")][
        cells.items, 0
    ]
    positions, right, size = (
        np.arange(len(chances)) + 1,
        cells.values == 1,
        30 if len(chances) < 60 else 9,
    )
    ax.scatter(positions[right], chances[right], size, COLOURS[0], linewidths=0, label="Right")
    ax.scatter(
        positions[~right], chances[~right], 1.5 * size, COLOURS[2], marker="x", label="Wrong"
    )
    ax.set(ylim=(-0.05, 1.05))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _legend(ax)
