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
from fastrt.irt.coding import bank_scores
from fastrt.irt.curves import alike_items
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.numerics import BISQUARE, HUBER
from fastrt.security.persons import Screening
from fastrt.timing.speed import Speed, block_speed, estimate_speed

# Okabe and Ito's palette.
COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7")
_LINES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dv"
_GREY = "#9a9a9a"
_STANDARD_ABILITIES = np.linspace(-4, 4, 81)
_UNLIKELY = 0.05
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


def _legend(ax: Axes, columns: int = 3) -> Axes:
    """Above the plot, where it hides nothing. Users' names are not mathematics."""
    handles = ax.get_legend_handles_labels()[0]
    legend = ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=min(len(handles), columns),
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


def _abilities(bank: ItemBank) -> Floats:
    """Four SDs each way in the bank's population."""
    if bank.slope is None:
        raise InputError("This plot needs a bank with slopes and intercepts.")
    mean, sd = bank.population.prior
    return mean + sd * _STANDARD_ABILITIES


def _numbers(bank: ItemBank, names: list[str]) -> Ints:
    numbers = bank.numbers(names)
    if (numbers < 0).any():
        raise InputError(f"The bank lacks some of {listing(names)}.")
    return numbers


def _is_binary(bank: ItemBank) -> bool:
    return set(bank.responses.categories) == {(0, 1)}


def item_curves(bank: ItemBank, items: Sequence[Any] = (), ax: Axes | None = None) -> Axes:
    """Each item's chance of a right answer, or its expected score as a share of its top one.

    `items` are picked out by name.
    """
    theta, names = _abilities(bank), list(map(str, items))
    what = "Chance of a right answer" if _is_binary(bank) else "Expected share of the top score"
    numbers, chances = _numbers(bank, names), bank.chances(theta)
    ax, shown = _axes(ax, "Ability θ", what), chances[:: len(bank) // _MOST_CURVES + 1]
    curves = [np.column_stack([theta, curve]) for curve in shown]
    ax.add_collection(LineCollection(curves, colors=_GREY, linewidths=0.6, alpha=0.6))
    for series, (name, number) in enumerate(zip(names, numbers, strict=True)):
        # A leading space keeps matplotlib from hiding names that start with an underscore.
        ax.plot(theta, chances[number], label=f" {name[:24]}", **style(series))
    ax.set(xlim=theta[[0, -1]], ylim=(-0.02, 1.02))
    return _legend(ax) if names else ax


def category_curves(bank: ItemBank, item: Any, ax: Axes | None = None) -> Axes:
    """The chance of each of one item's answers, which are named by their codes."""
    theta, [number] = _abilities(bank), _numbers(bank, [str(item)])
    if not bank.responses.used[number]:
        raise InputError(f"The bank sets item {str(item)!r} aside, so it has no curves.")
    ax, chances = _axes(ax, "Ability θ", "Chance of the answer"), bank.responses.chances(theta)
    for score, code in enumerate(bank.responses.categories[number]):
        # Styles come round again after five, so later curves get markers.
        marker = _MARKERS[score // 5 - 1] if score >= 5 else None
        look: dict[str, Any] = style(score) | {"marker": marker, "markevery": 8, "markersize": 4}
        ax.plot(theta, chances[number, score], label=str(code), **look)
    ax.set(xlim=theta[[0, -1]], ylim=(-0.02, 1.02))
    return _legend(ax, columns=6)


def information(bank: ItemBank, ax: Axes | None = None) -> Axes:
    """The information of the bank's scored items together. The standard error is 1/√information."""
    theta, ax = _abilities(bank), _axes(ax, "Ability θ", "Information")
    total = np.zeros(len(theta))
    for items in alike_items(bank.without_unscored()):
        total += bank.slope[items.rows] ** 2 @ items.trace(theta).information
    ax.plot(theta, total, **style(0))
    ax.set(xlim=theta[[0, -1]], ylim=(0, None))
    return ax


def bias_corrections(
    ml: ItemBank, corrected: Mapping[str, ItemBank], ax: Axes | None = None
) -> Axes:
    """How far each corrected bank moves the slopes from ML's; for Rasch items, the intercepts."""
    parameter = "intercept" if set(ml.responses.models) == {"rasch"} else "slope"
    ax, by_ml = _axes(ax, f"{parameter.capitalize()} by ML", "Correction"), getattr(ml, parameter)
    ax.axhline(0, color="black", linewidth=0.8, label="ML")
    for series, (name, bank) in enumerate(corrected.items(), 1):
        marker = {
            "marker": _MARKERS[series % 5],
            "facecolors": "none",
            "edgecolors": COLOURS[series % 5],
        }
        ax.scatter(by_ml, getattr(bank, parameter) - by_ml, label=name, **marker)  # type: ignore[arg-type]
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


def _right_and_wrong(ax: Axes, scores: Ints, chances: Floats, size: int) -> None:
    positions, right, wrong = np.arange(len(scores)) + 1, scores == 1, scores == 0
    ax.scatter(positions[right], chances[right], size, COLOURS[0], linewidths=0, label="Right")
    ax.scatter(positions[wrong], chances[wrong], 1.5 * size, COLOURS[2], marker="x", label="Wrong")
    ax.set(ylabel="Chance of being right", ylim=(-0.05, 1.05))


def _given_and_expected(ax: Axes, scores: Ints, chances: Floats, codes: Floats, size: int) -> None:
    """`chances` and `codes` are by answer and score."""
    answers = np.arange(len(scores))
    positions, given, expected = answers + 1, codes[answers, scores], (chances * codes).sum(axis=1)
    own = chances[answers, scores]
    likely, unlikely = own >= _UNLIKELY, own < _UNLIKELY
    ax.vlines(positions, expected, given, _GREY, linewidth=0.8, zorder=0)
    ax.scatter(positions, expected, 2 * size, COLOURS[1], marker="_", label="Expected")
    ax.scatter(positions[likely], given[likely], size, COLOURS[0], linewidths=0, label="Given")
    label = f"Chance under {_UNLIKELY:.0%}"
    ax.scatter(
        positions[unlikely], given[unlikely], 1.5 * size, COLOURS[2], marker="x", label=label
    )
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))


def person_responses(data: Any, bank: ItemBank, row: int, ax: Axes | None = None) -> Axes:
    """One person's answers, against their chance of being right or their expected codes."""
    person = _person(data, "responses", row)
    cells = person.cells("responses").as_sparse()
    rows = np.arange(len(bank))[bank.match(cells, "responses")][cells.items]
    used = bank.responses.used[rows]
    scores = np.full(len(rows), -1)
    scores[used] = bank_scores(person, bank).cells("responses").as_sparse().values
    chances = bank.responses.chances(estimate_ability(person, bank).theta)[rows, :, 0]
    ax, size = _axes(ax, "Item, in test order", "Answer"), 30 if len(rows) < 60 else 9
    if _is_binary(bank):
        _right_and_wrong(ax, scores, chances[:, 1], size)
    else:
        codes = np.zeros(chances.shape)
        for answer in np.flatnonzero(used):
            own = bank.responses.categories[rows[answer]]
            codes[answer, : len(own)] = own
        _given_and_expected(ax, scores, chances, codes, size)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _legend(ax)
