"""The formulas of a normal trait, for each group of persons.

Its estimated values are each group's mean and log SD.
"""

import math
from typing import NamedTuple

import numpy as np

from fastrt.runtime.arrays import Floats

MEAN, LOG_SD = range(2)


class Derivatives(NamedTuple):
    """Of the log density, by group, by one to three of its values, and by node."""

    first: Floats
    second: Floats
    third: Floats


def _standard(values: Floats, nodes: Floats) -> tuple[Floats, Floats]:
    precision = np.exp(-values[:, LOG_SD, None])
    return (nodes - values[:, MEAN, None]) * precision, precision


def log_masses(values: Floats, nodes: Floats) -> Floats:
    """The log of each group's share at each node of an even grid."""
    z, precision = _standard(values, nodes)
    return np.log(precision * ((nodes[1] - nodes[0]) / math.sqrt(2 * math.pi))) - 0.5 * z * z


def derivatives(values: Floats, nodes: Floats) -> Derivatives:
    z, precision = _standard(values, nodes)
    level, rise, bend = precision**2 + 0 * z, precision * z, z * z
    # A derivative depends only on how often it is taken by the log SD.
    second = np.stack([-level, -2 * rise, -2 * bend], 1)
    third = np.stack([0 * z, 2 * level, 4 * rise, 4 * bend], 1)
    return Derivatives(
        np.stack([rise, bend - 1], 1),
        second[:, np.indices((2, 2)).sum(axis=0)],
        third[:, np.indices((2, 2, 2)).sum(axis=0)],
    )
