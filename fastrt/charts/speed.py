"""Figures of many persons' speeds and times."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastrt.charts.clouds import cloud
from fastrt.charts.lines import line
from fastrt.charts.positions import POSITION, times_by_position
from fastrt.charts.spec import Axis, Chart, Frame, Mark
from fastrt.data.core import Data
from fastrt.data.tally import Count, weighted_quantile
from fastrt.errors import InputError
from fastrt.estimation.weights import check_tuning, weight
from fastrt.io.inputs import as_data
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.numerics import BISQUARE, HUBER
from fastrt.security.persons import Screening
from fastrt.timing.speed import Speed, estimate_speed

_DENSITY = Axis("Density")
_RULES = {"huber": HUBER, "bisquare": BISQUARE}


def _tunings(huber: float | None, bisquare: float | None) -> dict[str, float]:
    given = {"huber": huber, "bisquare": bisquare}
    return {method: check_tuning(given[method], rule) for method, rule in _RULES.items()}


def _label(method: str, tuning: float) -> str:
    return f"{method.capitalize()} ({tuning:g})"


def _density(values: Floats, weights: Floats, edges: Floats) -> tuple[Floats, Floats]:
    known = np.isfinite(values)
    masses = np.histogram(values[known], edges, weights=weights[known])[0]
    return (edges[1:] + edges[:-1]) / 2, masses / (weights[known].sum() or 1) / np.diff(edges)


def weight_functions(huber: float | None = 1.0, bisquare: float | None = 4.0) -> Chart:
    x, y, tunings = Axis("Standardised residual"), Axis("Weight"), _tunings(huber, bisquare)
    reach = float(np.clip(1.2 * max(tunings.values()), 6, 20))
    marks = [line(x, y, np.array([-reach, reach]), np.ones(2), "ML")]
    for look, (method, tuning) in enumerate(tunings.items(), 1):
        corners = np.clip([-tuning, tuning], -reach, reach)
        nodes = np.union1d(np.linspace(-reach, reach, 97), corners)
        weights = weight(nodes, _RULES[method], tuning)
        marks.append(line(x, y, nodes, weights, _label(method, tuning), look))
    return Chart(x, y, marks)


def speed_by_estimator(
    data: Any, bank: ItemBank, huber: float | None = 1.0, bisquare: float | None = 4.0
) -> Chart:
    x, data = Axis("Speed τ (higher is faster)"), as_data(data, "times")
    speeds = {"ML": estimate_speed(data, bank, "ml").tau}
    for method, tuning in _tunings(huber, bisquare).items():
        speeds[_label(method, tuning)] = estimate_speed(data, bank, method, tuning=tuning).tau
    mass, persons = data.mass(), Count.of(data, np.isfinite(speeds["ML"])).persons
    low, high = np.nan_to_num([weighted_quantile(speeds["ML"], mass, q) for q in (0.002, 0.998)])
    edges = np.linspace(low - 0.1, high + 0.1, int(np.clip(persons**0.5, 10, 60)))
    marks = [
        line(x, _DENSITY, *_density(tau, mass, edges), label, look)
        for look, (label, tau) in enumerate(speeds.items())
    ]
    return Chart(x, _DENSITY, marks)


def ml_against_robust(speed: Speed, binned: bool = False) -> Chart:
    x, y, data = "Speed by ML", f"Speed by {speed.method}", speed.data
    persons = cloud(speed.tau_ml, speed.tau, data.mass(), x, y, binned, data.counts)
    return Chart(Axis(x), Axis(y), [persons, Mark("diagonal", Frame({}), label="Equal speeds")])


def residuals(data: Any, bank: ItemBank) -> Chart:
    x, edges = Axis("Residual (positive is slow)"), np.linspace(-6, 6, 49)
    speed = estimate_speed(data, bank, details=True)
    cells = speed.data.cells("times")
    found = cells.holding(speed.details[0]).values
    weights = np.broadcast_to(cells.by_row(speed.data.mass()), found.shape)
    model = line(x, _DENSITY, edges, np.exp(-0.5 * edges**2) / np.sqrt(2 * np.pi), "Model")
    observed = line(x, _DENSITY, *_density(found, weights, edges), "Observed", 1)
    return Chart(x, _DENSITY, [model, observed])


def median_times(groups: Mapping[str, Data]) -> Chart:
    x, y, marks = Axis(POSITION, whole=True), Axis("Median seconds", log=True), []
    for look, (name, group) in enumerate(groups.items()):
        times, own = times_by_position(group)
        x = own if len(group) else x
        medians = weighted_quantile(times, group.mass(), 0.5)
        marks.append(line(Axis("Position"), y, np.arange(len(medians)) + 1, medians, name, look))
    return Chart(x, y, marks)


def group_times(screening: Screening) -> Chart:
    if screening.warm_up is None:
        raise InputError("This plot needs a screening of times.")
    members = {
        "Others": ~(screening.warm_up | screening.speeded),
        "Warm-up": screening.warm_up,
        "Speeded": screening.speeded,
    }
    data = screening.data
    return median_times(
        {
            f"{name} ({Count.of(data, own).persons:,})": data.take(np.flatnonzero(own))
            for name, own in members.items()
        }
    )
