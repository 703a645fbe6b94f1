"""The formulas of a flexible trait: for each group of persons, a mixture of two normals.

Its estimated values are the mixture's mean and log SD, and three of shape. These are the logit of
the second component's share; its gap from the first, in the geometric mean of their SDs; and the
log ratio of their SDs, before that is bounded.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastrt.model.normal import Derivatives
from fastrt.model.taylor import Series, variables
from fastrt.runtime.arrays import Floats

WIDTH = 5
SHAPE, GAP = slice(2, WIDTH), 3
# The prior on the shape. Were it centred on a normal, the search would start on a saddle.
CENTRE, SPREAD = np.array([-0.7, 0.0, 0.5]), np.array([1.0, 1.5, 0.6])
_LARGEST_LOG_RATIO = 2.0  # so that no component becomes a spike
_USUAL_ORDER = 2


class Component(NamedTuple):
    log_share: Series
    mean: Series
    log_sd: Series


def _key(values: Floats) -> bytes:
    """One evaluation of the likelihood asks for the same series several times."""
    return values[:, :WIDTH].tobytes()


@lru_cache(maxsize=2)
def _components(values: bytes, order: int) -> tuple[Component, Component]:
    """Each series is a column, by group."""
    mean, log_sd, odds, gap, unbounded = variables(
        np.frombuffer(values).reshape(-1, 1, WIDTH), order
    )
    log_ratio = ((unbounded * (2 / _LARGEST_LOG_RATIO)).expit() * 2 - 1) * _LARGEST_LOG_RATIO
    log_first = -odds.softplus()
    second = odds.expit()
    first = -second + 1
    variance = first * (-log_ratio).exp() + second * (log_ratio.exp() + first * gap * gap)
    log_unit = log_sd - variance.log() * 0.5
    distance = gap * log_unit.exp()
    return (
        Component(log_first, mean - second * distance, log_unit - log_ratio * 0.5),
        Component(log_first + odds, mean + first * distance, log_unit + log_ratio * 0.5),
    )


def components(values: Floats) -> Floats:
    """By group and component: its share, mean and SD."""
    return np.stack(
        [
            np.hstack([np.exp(own.log_share.value), own.mean.value, np.exp(own.log_sd.value)])
            for own in _components(_key(values), _USUAL_ORDER)
        ],
        axis=1,
    )


@lru_cache(maxsize=2)
def _log_density(values: bytes, grid: bytes, order: int) -> Series:
    """By group and node, up to a constant."""
    nodes, heights = np.frombuffer(grid), []
    for own in _components(values, order):
        # A quadratic in θ, so that only its three coefficients need products of series.
        bend = (own.log_sd * -2).exp() * -0.5
        rise = bend * own.mean * -2
        level = own.log_share - own.log_sd - rise * own.mean * 0.5
        heights.append((bend * nodes + rise) * nodes + level)
    return heights[0] + (heights[1] - heights[0]).softplus()


def log_masses(values: Floats, nodes: Floats) -> Floats:
    """The log of each group's share at each node of an even grid."""
    cell = (nodes[1] - nodes[0]) / math.sqrt(2 * math.pi)
    return _log_density(_key(values), nodes.tobytes(), _USUAL_ORDER).value + math.log(cell)


def derivatives(values: Floats, nodes: Floats, order: int) -> Derivatives:
    """Those beyond `order` are empty."""
    series = _log_density(_key(values), nodes.tobytes(), max(order, _USUAL_ORDER))
    found = [np.moveaxis(series.derivatives(own), 1, -1) for own in range(1, order + 1)]
    return Derivatives(*found, *[np.zeros(0)] * (3 - order))
