"""How far apart the takers of booklets are, by their common items or by anchors. No model is
fitted: a score, or minus a log time, is the sum of an item, a booklet, a person and noise."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.kernels.booklets import booklet_sums, residual_sums
from fastrt.estimation.anchors import Anchoring
from fastrt.estimation.booklets import Booklets, Measure
from fastrt.estimation.diagnosis import joined_items
from fastrt.estimation.tails import chi_square_tail
from fastrt.runtime.arrays import Bools, Floats, Ints, frozen

_LEVEL = 0.001  # the chance of finding a difference where there is none
# A gap that matters, in SDs of the trait; and times the share of items that it can misplace.
_LEAST_GAP, _LEAST_EFFECT = 0.2, 0.1
_LEAST_COMMUNALITY = 0.02
_OWN_ITEM_WEIGHT = 0.01  # in the variances, beside a common item's
_ANCHOR_ERROR = 0.1  # in SDs of the trait, at the least
_SD_RATIOS = (0.7, 1.0, 1.4)  # of the sitting's ability to that in the anchors' bank
_GRID = np.linspace(-6, 6, 49)


class Gaps(NamedTuple):
    """Booklets' means, in SDs of the trait. Only their differences count."""

    booklets: Ints
    means: Floats
    covariance: Floats

    def clear(self, least: float) -> tuple[int, int, float] | None:
        """The lowest and the highest booklet and their gap, if they differ clearly."""
        if (size := len(self.means)) < 2:
            return None
        precision = np.linalg.inv(self.covariance)
        sums = precision.sum(axis=0)
        centred = self.means - sums.dot(self.means) / sums.sum()
        errors = np.sqrt(np.maximum(self.covariance.diagonal() - 1 / sums.sum(), 1e-12))
        low, high = (centred + errors).argmin(), (centred - errors).argmax()
        if (gap := centred[high] - centred[low]) - errors[high] - errors[low] < least:
            return None
        # Many booklets may differ a little, or one a lot.
        statistics = [centred @ precision @ centred, ((centred / errors) ** 2).max()]
        overall, single = chi_square_tail(statistics, [size - 1, 1])
        if min(overall, size * single) > _LEVEL / 2:
            return None
        return int(self.booklets[low]), int(self.booklets[high]), float(gap)


def least_gap(items: Bools) -> float:
    """From booklets by items. A few pilot items beside a long common test need a wide gap."""
    own = 1 - items.all(axis=0).sum() / items.sum(axis=1).max()
    return max(_LEAST_GAP, _LEAST_EFFECT / max(float(own), 1e-9))


class Takers:
    """The probe's sums by booklet and item, and the share of their variance that is persons'."""

    def __init__(self, found: Booklets, measure: Measure) -> None:
        self._found, self._kind, cells = found, measure.kind, found.probe.cells(measure.kind)
        values = np.where(measure.seen(found.probe).values, cells.values, np.nan).astype(
            float, copy=False
        )
        layout = cells.holding(-np.log(values) if measure.kind == "times" else values).layout()
        self._weigh()
        sums = np.zeros((len(found.sets), len(measure.usable), 3))
        booklet_sums(layout, found.numbers, frozen(self.masses), sums)
        self.counts, totals, squares = sums.transpose(2, 0, 1)
        self.means = totals / np.maximum(self.counts, 1e-300)
        of_item = np.maximum(self.counts.sum(axis=0), 1e-300)
        kept = 1 - min(len(found.sets) / self.persons.sum(), 0.5)  # of the degrees of freedom
        self.variances = (squares - totals * self.means).sum(axis=0) / of_item / kept
        self.varied = self.variances > 1e-9
        self._scales = self.varied / np.sqrt(np.maximum(self.variances, 1e-9))
        self._shares = self.counts / of_item
        weights = (1 + _OWN_ITEM_WEIGHT - (self._shares**2).sum(axis=0)) * self.varied
        factors = np.array([weights, weights * self._scales])
        total, square, weight, weight_square = residual_sums(
            layout, found.numbers, self.means, factors
        )
        pairs = max(self.masses.dot(weight**2 - weight_square), 1e-300)
        communality = self.masses.dot(total**2 - square) / pairs / kept
        self.communality = min(max(communality, _LEAST_COMMUNALITY), 1 - _LEAST_COMMUNALITY)
        self._residuals = total / np.maximum(weight, 1e-300) / math.sqrt(self.communality)

    def _weigh(self) -> None:
        """Masses that sum, in each booklet, to its effective number of persons."""
        found = self._found
        self._numbers = np.maximum(found.numbers, 0)
        masses = found.probe.mass() * (found.numbers >= 0)
        # Frequencies act as weights where only some rows are probed.
        squares = np.where(found.shares < 1, masses**2, found.probe.mass(2) * (masses > 0))
        factors = self._by_booklet(masses) / np.maximum(self._by_booklet(squares), 1e-300)
        self.masses = masses * factors[self._numbers]
        self.persons = np.maximum(self._by_booklet(self.masses), 1e-9)

    def _by_booklet(self, values: Floats) -> Floats:
        return np.bincount(self._numbers, values, len(self._found.sets)).astype(float)

    def by_common_items(self) -> Iterator[Gaps]:
        """One for each set of booklets that common items link."""
        counts = self.counts * self.varied
        departures = (self.means - (self._shares * self.means).sum(axis=0)) * self._scales
        totals = (counts * departures).sum(axis=1) / math.sqrt(self.communality)
        links = np.diag(counts.sum(axis=1)) - counts @ self._shares.T
        parts = joined_items(Cells.dense(counts.T > 0))
        for part in np.flatnonzero(np.bincount(parts) > 1):
            own = np.flatnonzero(parts == part)
            # Adding a constant fixes the origin, and changes no difference.
            inverse = np.linalg.inv(links[np.ix_(own, own)] + 1)
            covariance = (1 / self.communality - 1) * inverse + np.diag(1 / self.persons[own])
            yield Gaps(own, inverse @ totals[own], covariance)

    def unexplained(self, gaps: Gaps, regressors: Floats) -> Gaps:
        """What is left of the gaps after a regression on the probe's covariates."""
        means = np.zeros(len(self.persons))
        means[gaps.booklets] = gaps.means
        roots = np.sqrt(self.masses * np.isin(self._numbers, gaps.booklets))
        design = np.column_stack([np.ones(len(roots)), regressors])
        traits = means[self._numbers] + self._residuals
        fitted = design @ np.linalg.lstsq(design * roots[:, None], traits * roots, rcond=None)[0]
        explained = self._by_booklet(self.masses * fitted) / self.persons
        return gaps._replace(means=gaps.means - explained[gaps.booklets])

    def by_anchors(self, anchoring: Anchoring) -> list[Gaps]:
        """One for each plausible SD of the trait."""
        items = np.flatnonzero((anchoring.rows >= 0) & self.varied)
        if not len(items):
            return []
        if self._kind == "times":
            sd = math.sqrt(self.communality * self.variances[items].mean())
            return [self._read_off(items, sd * _GRID - anchoring.values("beta")[0, items, None])]
        (mean, sd), found = anchoring.bank.population.prior, []
        chances = anchoring.bank.responses.chances(mean + sd * _GRID)[anchoring.rows[items]]
        expected = np.einsum("ist,s->it", chances, np.arange(chances.shape[1]))
        for ratio in _SD_RATIOS:
            normal = np.exp(-0.5 * ((_GRID[:, None] - _GRID) / ratio) ** 2)
            found.append(self._read_off(items, expected @ (normal / normal.sum(axis=0))))
        return found

    def _read_off(self, items: Ints, curves: Floats) -> Gaps:
        """`curves` give each item's mean, were its takers' mean trait at each point of the grid.

        Anchors that disagree within a booklet widen the errors, so that drift is not a gap.
        """
        booklets = np.flatnonzero(self.counts[:, items].any(axis=1))
        counts, means = (own[np.ix_(booklets, items)] for own in (self.counts, self.means))
        signs = np.sign(curves[:, -1] - curves[:, 0])
        readings = np.transpose(
            [
                np.interp(sign * own, sign * curve, _GRID)
                for sign, own, curve in zip(signs, means.T, curves, strict=True)
            ]
        ).clip(-3, 3)
        slopes = np.gradient(curves, _GRID, axis=1)[:, len(_GRID) // 2]
        information = counts * slopes**2 / self.variances[items]
        weights = information / (1 + _ANCHOR_ERROR**2 * information)
        totals = np.maximum(weights.sum(axis=1), 1e-9)
        levels = (weights * readings).sum(axis=1) / totals
        degrees = max(np.count_nonzero(counts) - len(booklets), 1)
        misfit = max((weights * (readings - levels[:, None]) ** 2).sum() / degrees, 1)
        return Gaps(booklets, levels, np.diag(misfit / totals + 1 / self.persons[booklets]))
