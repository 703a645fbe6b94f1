"""Which of a model's values are estimated, which are held fixed, and what their prior is."""

from typing import NamedTuple

import numpy as np

from fastrt.runtime.arrays import Array, Bools, Floats


class Prior(NamedTuple):
    """Independent normal distributions on the parameters; flat at a precision of 0."""

    centre: Floats
    precision: Floats

    def value(self, x: Floats) -> float:
        return -0.5 * float(self.precision.dot((x - self.centre) ** 2))

    def gradient(self, x: Floats) -> Floats:
        return self.precision * (self.centre - x)

    def filled(self, other: "Prior") -> "Prior":
        """This prior, and the other where this one is flat."""
        return Prior(*np.where(self.precision > 0, self, other))


class ParameterMap:
    """Between the parameters x and a matrix of values, with a row for each item and then for each
    group. Anchors, unit slopes and the scale of the trait are values that are not `free`."""

    def __init__(self, initial: Floats, free: Bools) -> None:
        self.initial, self.free = initial, free
        self._at = np.flatnonzero(free)

    def __len__(self) -> int:
        return len(self._at)

    def values(self, x: Floats) -> Floats:
        values = self.initial.copy()
        values.put(self._at, x)
        return values

    def select(self, by_value: Floats) -> Floats:
        return by_value.take(self._at)

    def spread(self, by_parameter: Array) -> Array:
        """As a matrix like the values, with zeros for those that are fixed."""
        by_value = np.zeros(self.free.shape, by_parameter.dtype)
        by_value.put(self._at, by_parameter)
        return by_value
