"""From the groups' contrasts to one p-value, size and flag for each item."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from fastrt.item_checks.dif.contrasts import Agreement, Contrast, contrasts
from fastrt.runtime.arrays import Array, Bools, Floats, Ints

LEVEL = 0.01
_UNIFORM_SHARE = 0.8  # of the level, as uniform DIF is the commoner
_ONE_SIDED = 1.645


class Finding(NamedTuple):
    """By item, about the group that stands out most."""

    group: Ints
    size: Floats
    error: Floats
    p: Floats  # over all groups
    flag: Bools
    share: float  # of the level
    cells: Contrast  # of every group


def compared(found: Agreement, reference: int | None) -> tuple[Contrast, Contrast]:
    """Each group against the reference, or else against the others that agree."""
    if reference is None:
        return contrasts(found.linked, ~found.free)
    return contrasts(found.linked, (np.arange(len(found.free)) == reference)[:, None])


def _any_group(cells: Contrast, tests: Ints, reference: int | None) -> tuple[Floats, Floats]:
    """The p-value for small differences among many groups, and the variance of those.

    Contrasts with one reference share its error, which centring them takes out.
    """
    weights = np.where(np.isnan(cells.z), 0, 1 / cells.variance)
    sizes, total = np.nan_to_num(cells.size), weights.sum(axis=0)
    squares = (weights * (sizes - (weights * sizes).sum(axis=0) / total) ** 2).sum(axis=0)
    # Against the others, each of a few groups counts its neighbours' errors again.
    degrees = tests - 1 if reference is not None else tests
    return chdtrc(degrees, squares), np.maximum(squares - degrees, 0) / total


def judge(cells: Contrast, least: Floats | float, share: float, reference: int | None) -> Finding:
    z, items = np.abs(cells.z), np.arange(cells.size.shape[1])
    tests = np.isfinite(z).sum(axis=0)
    many = tests > 2
    chances = 2 * ndtr(-z) * tests * (1 + 0.25 * many)
    spread_p, between = _any_group(cells, tests, reference)
    p = np.fmin(np.fmin.reduce(chances), np.where(many, 5 * spread_p, np.nan))
    clear = chances < LEVEL * share
    largest = np.where(clear, np.abs(cells.size), -1).argmax(axis=0)
    group = np.where(clear.any(axis=0), largest, np.nan_to_num(z, nan=-1).argmax(axis=0))
    size, variance = cells.size[group, items], cells.variance[group, items]
    # The extreme of many groups is partly luck, unless it is clear by itself.
    size = size * np.where(many & ~clear.any(axis=0), between / (between + variance), 1)
    flag = (p < LEVEL * share) & (np.abs(size) >= least)
    error = np.where(np.isnan(size), np.nan, np.sqrt(variance))
    return Finding(group, size, error, np.minimum(p, 1), flag, share, cells)


class Verdict(NamedTuple):
    uniform: Finding
    nonuniform: Finding
    least: Floats | float

    @classmethod
    def of(
        cls,
        both: tuple[Contrast, Contrast],
        least: tuple[Floats | float, Floats | float],
        reference: int | None,
    ) -> "Verdict":
        uniform = judge(both[0], least[0], _UNIFORM_SHARE, reference)
        return cls(uniform, judge(both[1], least[1], 1 - _UNIFORM_SHARE, reference), least[0])

    @property
    def p(self) -> Floats:
        return np.minimum(np.fmin(*(own.p / own.share for own in self[:2])), 1)

    @property
    def flag(self) -> Bools:
        return self.uniform.flag | self.nonuniform.flag

    @property
    def classes(self) -> Array:
        """As at ETS, C is large (1.5 deltas for right and wrong), and clearly past negligible."""
        size = np.abs(self.uniform.size)
        large = size >= self.least * (1.5 / 2.35) / 0.3
        large &= self.uniform.flag & (size - _ONE_SIDED * self.uniform.error > self.least)
        return np.select([np.isnan(self.p), large, self.flag], ["", "C", "B"], "A").astype(object)
