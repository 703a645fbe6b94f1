"""Plots of many persons' speeds and times."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from fastrt.charts import speed as charts
from fastrt.data.core import Data
from fastrt.model.bank import ItemBank
from fastrt.plot.drawing import draw
from fastrt.security.persons import Screening
from fastrt.timing.speed import Speed


def weight_functions(huber: float = 1.0, bisquare: float = 4.0, ax: Axes | None = None) -> Axes:
    """The weight that each estimator gives a standardised residual, at these tunings."""
    return draw(charts.weight_functions(huber, bisquare), ax)


def speed_by_estimator(
    data: Any, bank: ItemBank, ax: Axes | None = None, *, huber: float = 1.0, bisquare: float = 4.0
) -> Axes:
    """The distribution of speed under ML, and under Huber and bisquare at these tunings."""
    return draw(charts.speed_by_estimator(data, bank, huber, bisquare), ax)


def ml_against_robust(speed: Speed, ax: Axes | None = None, *, binned: bool = False) -> Axes:
    """Each person's robust speed against their ML speed. Crowded parts are thinned to 2,000 dots.

    With `binned`, each dot stands for ten persons or more.
    """
    return draw(charts.ml_against_robust(speed, binned), ax)


def residuals(data: Any, bank: ItemBank, ax: Axes | None = None) -> Axes:
    """Standardised residuals of the log times, against the model's normal curve."""
    return draw(charts.residuals(data, bank), ax)


def median_times(groups: Mapping[str, Data], ax: Axes | None = None) -> Axes:
    """Each group's median time at each position in the test."""
    return draw(charts.median_times(groups), ax)


def group_times(screening: Screening, ax: Axes | None = None) -> Axes:
    """Median times of the warm-up group, the speeded group and everyone else."""
    return draw(charts.group_times(screening), ax)
