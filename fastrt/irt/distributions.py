"""The formulas that the likelihood needs of a trait's distribution, over its rows of values."""

import numpy as np

from fastrt.irt.kernels.grid import Extent
from fastrt.model import normal
from fastrt.model.normal import LOG_SD, MEAN, Derivatives
from fastrt.runtime.arrays import Floats


def extent_of(means: Floats, sds: Floats) -> Extent:
    centres, spreads = means.ravel().tolist(), sds.ravel().tolist()
    return Extent(min(centres), max(centres), min(spreads), max(spreads))


class Distribution:
    """The normal. Any other also starts its values with the mean and the log SD."""

    width = 2  # its number of values
    concave = True  # whether its log density is

    def extent(self, values: Floats) -> Extent:
        return extent_of(values[:, MEAN], np.exp(values[:, LOG_SD]))

    def log_masses(self, values: Floats, nodes: Floats) -> Floats:
        return normal.log_masses(values, nodes)

    def derivatives(self, values: Floats, nodes: Floats, order: int) -> Derivatives:
        """Up to this `order` at least."""
        return normal.derivatives(values, nodes)

    def mirror(self, values: Floats) -> None:
        """Turn the shape round, in place, as when every slope changes its sign."""


NORMAL = Distribution()
