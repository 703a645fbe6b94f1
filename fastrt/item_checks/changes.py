"""Changes in items' parameters, apart from what all items share.

A sitting is compared with a working copy of the bank, in rounds. Items that have clearly moved take
their own values in that copy, so that they do not distort the persons' estimates and, through
those, the sound items.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from fastrt.data.tally import weighted_quantile
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats

SIGNIFICANT = 3.3
LEVEL = 2 * ndtr(-SIGNIFICANT)
ROUNDS, SETTLED = 8, 0.01
_AGREEING = 2.5  # standard errors


class Change(NamedTuple):
    """By item. Large samples make anything significant, so a flag also needs the `least` size."""

    size: Floats
    variance: Floats  # from the sitting and the bank
    least: Floats | float
    critical: float = SIGNIFICANT

    @property
    def z(self) -> Floats:
        return self.size / np.sqrt(self.variance)

    @property
    def significant(self) -> Bools:
        return np.abs(self.z) > self.critical

    @property
    def flag(self) -> Bools:
        return self.significant & (np.abs(self.size) > self.least)

    @property
    def suspect(self) -> Bools:
        """A first estimate falls short of the change, so half the size earns another round."""
        return self.significant & (np.abs(self.size) > 0.5 * self.least)

    def linked(self, unit: Floats | float = 1.0) -> tuple["Change", float]:
        """Less the change that most items share, and that change, of which each takes `unit`."""
        sizes, precision = self.size / unit, unit**2 / self.variance
        known = np.isfinite(sizes) & np.isfinite(precision) & (precision > 0)
        if not known.any():
            return self, 0.0
        sizes, precision = sizes[known], precision[known]
        # Weights of 1/SE suit a median. The cap keeps a few items from outvoting the rest.
        weights = np.sqrt(precision)
        weights = np.minimum(weights, weighted_quantile(weights, weights, 0.5))
        shared = float(weighted_quantile(sizes, weights, 0.5))
        # Items that moved one way still pull the median, but not the mean of those near it.
        total = precision.sum()
        for _ in range(3):
            if (near := (sizes - shared) ** 2 * precision < _AGREEING**2).any():
                total = precision[near].sum()
                shared = float(precision[near] @ sizes[near] / total)
        doubt = 2 / total  # Choosing the items adds to a mean's error, most on short tests.
        linked = self._replace(
            size=self.size - shared * unit, variance=self.variance + doubt * unit**2
        )
        return linked, shared


def bank_error(bank: ItemBank, parameter: str) -> Floats:
    """A parameter without a standard error is exact."""
    errors = getattr(bank, f"{parameter}_se")
    return np.zeros(getattr(bank, parameter).shape) if errors is None else np.nan_to_num(errors)
