"""A mixture of normal distributions: the shape of a trait that is skewed or heavy-tailed."""

import math
from typing import NamedTuple

import numpy as np

from fastrt.runtime.arrays import Floats


class Mixture(NamedTuple):
    """By component."""

    shares: Floats
    means: Floats
    sds: Floats

    @property
    def mean(self) -> float:
        return float(self.shares.dot(self.means))

    @property
    def sd(self) -> float:
        return math.sqrt(self.shares.dot(self.sds**2 + (self.means - self.mean) ** 2))

    @property
    def skewness(self) -> float:
        shares, means, sds = self.rescaled(0.0, 1.0)
        return float(shares.dot(means**3 + 3 * means * sds**2))

    @property
    def excess_kurtosis(self) -> float:
        shares, means, sds = self.rescaled(0.0, 1.0)
        return float(shares.dot(means**4 + 6 * (means * sds) ** 2 + 3 * sds**4)) - 3

    def rescaled(self, mean: float, sd: float) -> "Mixture":
        """The same shape, with this mean and SD."""
        stretch = sd / self.sd
        return Mixture(self.shares, mean + stretch * (self.means - self.mean), stretch * self.sds)

    def log_density(self, nodes: Floats) -> Floats:
        z = (np.asarray(nodes)[..., None] - self.means) / self.sds
        with np.errstate(divide="ignore"):
            heights = np.log(self.shares / (self.sds * math.sqrt(2 * math.pi))) - 0.5 * z * z
        return np.logaddexp.reduce(heights, axis=-1)

    def draw(self, size: int, rng: np.random.Generator) -> Floats:
        drawn = rng.choice(len(self.shares), size, p=self.shares / self.shares.sum())
        return rng.normal(self.means[drawn], self.sds[drawn])
