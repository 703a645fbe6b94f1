"""The marginal likelihood of log times: N(β − μ, σ²·11ᵀ + diag(1/α²)) on each person's items.

Parameters are packed as x = (β, log α, σ, μ). The mean speed μ is 0 unless anchors fix the
scale. σ may take either sign, which makes a variance of zero an ordinary maximum.
"""

from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.checks.survey import survey
from fastrt.data.core import Data
from fastrt.data.statuses import ONE_TIME
from fastrt.estimation.optimize import Point
from fastrt.runtime.arrays import Bools, Floats, Ints, frozen
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.compile import parts_for
from fastrt.timing.kernels import lognormal

_NO_PRIORS = np.zeros((2, 0))
_UNCENSORED = 1, 0, 2  # what an exact time tells of β, of both and of log α, for α = 1


class Rows(NamedTuple):
    """Groups and regressors are None where all persons come from one population."""

    cells: Cells
    mass: Floats
    groups: Any = None
    regressors: Any = None
    bounds: Cells | None = None  # the log limits of censored times, which `cells` lack

    def take(self, rows: Ints) -> "Rows":
        columns = (None if own is None else own[rows] for own in (self.groups, self.regressors))
        bounds = None if self.bounds is None else self.bounds.take(rows)
        return Rows(self.cells.take(rows), self.mass[rows], *columns)._replace(bounds=bounds)


class Priors(Protocol):
    def of(self, block: Data) -> tuple[Any, Any]:
        """The mean and variance of speed, by row or for all."""


class _OnePrior(NamedTuple):
    mean: float
    sd: float

    def of(self, block: Data) -> tuple[float, float]:
        return self.mean, self.sd**2


class Summary(NamedTuple):
    """Weighted rows that have the same likelihood as a block."""

    rows: list[Rows]
    persons: float
    paired: bool  # whether anyone has two times


class Moments(NamedTuple):
    """Sums over persons; see `kernels.lognormal.moments`."""

    seen: Floats
    errors: Floats
    squares: Floats
    value: float
    by_variance: float
    on_variance: float
    on_mean: float


def spanning_offsets(covariance: Floats) -> Floats:
    """Two rows for each column, with mean 0 and this covariance."""
    variances, axes = np.linalg.eigh(covariance)
    offsets = (axes * np.sqrt(len(covariance) * np.maximum(variances, 0))).T
    return np.concatenate([offsets, -offsets])


def _stand_ins(cells: Cells, products: Floats) -> Rows:
    """Two rows for each item, with the means and covariances of all the complete rows."""
    mass, width = products[-1, -1], len(products) - 1
    mean = products[-1, :-1] / mass
    offsets = spanning_offsets(products[:-1, :-1] / mass - np.outer(mean, mean))
    times = np.exp(1 - mean + offsets, order="C")
    return Rows(replace(cells, values=times), np.full(2 * width, mass / (2 * width)))


def summarize(block: Data) -> Summary:
    cells, mass = block.cells("times"), block.mass()
    status, count, _, _, products = survey(block)
    rows, width = cells.rows, cells.longest
    usable = (status <= ONE_TIME) & (mass > 0)
    persons = usable.sum() if block.counts is None else block.counts[usable].sum()
    complete = usable & (count == width)
    if products is not None and 4 * np.count_nonzero(complete) > rows:
        rest = np.flatnonzero(usable & ~complete)
        kept = [_stand_ins(cells, products), Rows(cells, mass).take(rest)]
    else:
        kept = [Rows(cells, np.where(usable, mass, 0.0))]
    paired = bool((usable & (count > 1)).any())
    return Summary([part for part in kept if len(part.mass)], float(persons), paired)


def row_moments(
    rows: Rows, alpha: Floats, beta: Floats, variance: float, priors: Floats, details: Any = None
) -> tuple[Floats, Floats]:
    """See `kernels.lognormal.moments`, and for `details` `kernels.tobit`."""
    parts = parts_for(rows.cells.values.size, max(1 << 15, 20 * len(alpha)), 64)
    per_item, totals = np.zeros((parts, 3, len(alpha))), np.empty((parts, 4))
    layout, mass = rows.cells.layout(), frozen(rows.mass)
    arguments = layout, mass, alpha, beta, variance, priors, per_item, totals
    if rows.bounds is None:
        lognormal.moments(parts, *arguments)
    else:
        from fastrt.timing.tobit import add_censored_moments

        add_censored_moments(parts, arguments, rows.bounds, details)
    return per_item.sum(axis=0), totals.sum(axis=0)


def _moments(summary: Summary, alpha: Floats, beta: Floats, variance: float) -> tuple[Floats, ...]:
    per_item, totals = np.zeros((3, len(alpha))), np.zeros(4)
    for rows in summary.rows:
        sums = row_moments(rows, frozen(alpha), frozen(beta), variance, _NO_PRIORS)
        per_item += sums[0]
        totals += sums[1]
    return per_item, totals


def moments(summaries: Blocks[Summary], alpha: Floats, beta: Floats, variance: float) -> Moments:
    per_item, totals = summaries.total(_moments, alpha, beta, float(variance))
    return Moments(*per_item, *totals)


class Likelihood:
    """`used` items enter; of those, the `free` ones are estimated and the rest are anchors."""

    def __init__(
        self, summaries: Blocks[Summary], used: Bools, free: Bools, groups: int = 1
    ) -> None:
        self.summaries, self.used, self.free = summaries, used, free & used
        self.anchored = bool((used & ~free).any())
        self.movable = np.concatenate([self.free, self.free, [True, self.anchored]])
        # A residual variance to add to each item's data, as if from one more person.
        self.ridge = np.zeros(len(used))
        # Where times are censored: by item, what one time tells of β, of both and of log α.
        self.censoring: Floats | None = None
        self.alphas = slice(len(used), 2 * len(used))
        self.sds = slice(self.alphas.stop, self.alphas.stop + groups)
        self.means = slice(self.sds.stop, self.sds.stop + groups)

    def unpack(self, x: Floats) -> tuple[Floats, Floats, Any, Any]:
        """α (0 for unused items), β, σ and μ."""
        items = len(self.used)
        return np.exp(x[items:-2]) * self.used, x[:items], x[-2], x[-1]

    def start(self, x: Floats) -> Floats:
        """Prepare for a climb, which begins where this returns."""
        return x

    def centred(self, x: Floats) -> Floats:
        """On the scale where the mean speed of all is 0, unless anchors fix another."""
        return x

    def priors(self, x: Floats) -> Priors:
        return _OnePrior(x[-1], x[-2])

    def pooled(self, x: Floats) -> tuple[float, float]:
        """The mean and SD of everyone's speed."""
        return x[-1], abs(x[-2])

    def by_items(self, precision: Floats, sums: Moments) -> tuple[Floats, Floats]:
        """The gradient by β and by log α."""
        return -precision * sums.errors, sums.seen - precision * (sums.squares + self.ridge)

    @property
    def efficiency(self) -> Any:
        """By item, the share of its information that censoring leaves."""
        on_beta, crossed, on_alpha = _UNCENSORED if self.censoring is None else self.censoring
        return (on_beta * on_alpha - crossed**2) / (2 * np.maximum(on_beta, on_alpha / 2))

    def on_items(self, precision: Floats, sums: Moments) -> tuple[Floats, Floats]:
        """Roughly the information on β and on log α."""
        on_beta, _, on_alpha = _UNCENSORED if self.censoring is None else self.censoring
        return on_beta * precision * sums.seen, on_alpha * sums.seen

    def untangled(self, step: Floats, alpha: Floats) -> Floats:
        """A step by `on_items`, corrected for how censoring ties each β to its α."""
        if self.censoring is None:
            return step
        on_beta, crossed, on_alpha = self.censoring
        alpha, items = np.where(self.used, alpha, 1), len(alpha)
        in_beta, in_alpha = step[:items].copy(), step[self.alphas].copy()
        apart = 1 - crossed**2 / (on_beta * on_alpha)
        step[:items] = (in_beta - crossed / (on_beta * alpha) * in_alpha) / apart
        step[self.alphas] = (in_alpha - crossed * alpha / on_alpha * in_beta) / apart
        return step

    def loglik(self, x: Floats, sums: Moments) -> float:
        return float(sums.value + sums.seen.dot(x[self.alphas]))

    def __call__(self, x: Floats) -> Point:
        alpha, beta, sd, mean = self.unpack(x)
        sums = moments(self.summaries, alpha, beta - mean, sd * sd)
        precision = alpha * alpha
        by_beta, by_alpha = self.by_items(precision, sums)
        by_speed = [2 * sd * sums.by_variance, -by_beta.sum()]
        gradient = np.concatenate([by_beta, by_alpha, by_speed]) * self.movable

        def solve(vector: Floats) -> Floats:
            on_beta, on_alpha = self.on_items(precision, sums)
            on_sd = 4 * sd * sd * sums.on_variance + 2 * abs(sums.by_variance)
            diagonal = np.concatenate([on_beta, on_alpha, [on_sd, sums.on_mean]])
            step = self.untangled(vector / np.where(self.movable, diagonal, 1), alpha)
            if not self.anchored:  # All β move together far more freely than one does alone.
                common = max(1 / sums.on_mean - 1 / on_beta.sum(), 0)
                step[: len(beta)] += self.free * (common * vector[: len(beta)].sum())
            return step

        value = self.loglik(x, sums) - 0.5 * precision.dot(self.ridge)
        return Point(x, value, gradient, solve, sums)
