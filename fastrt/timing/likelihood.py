"""The marginal likelihood of log times: N(β − μ, σ²·11ᵀ + diag(1/α²)) on each person's items.

Parameters are packed as x = (β, log α, σ, μ). The mean speed μ is 0 unless anchors fix the
scale. σ may take either sign, which makes a variance of zero an ordinary maximum.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.checks.survey import survey
from fastrt.data.core import Data
from fastrt.data.statuses import ONE_TIME
from fastrt.estimation.optimize import Point
from fastrt.runtime.arrays import Bools, Floats, frozen
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.compile import parts_for
from fastrt.timing.kernels import lognormal


class Summary(NamedTuple):
    """Weighted rows that have the same likelihood as a block."""

    rows: list[tuple[Cells, Floats]]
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


def _stand_ins(cells: Cells, products: Floats) -> tuple[Cells, Floats]:
    """Two rows for each item, with the means and covariances of all the complete rows."""
    mass, width = products[-1, -1], len(products) - 1
    mean = products[-1, :-1] / mass
    variances, axes = np.linalg.eigh(products[:-1, :-1] / mass - np.outer(mean, mean))
    offsets = (axes * np.sqrt(width * np.maximum(variances, 0))).T
    times = np.exp(1 - mean + np.concatenate([offsets, -offsets]), order="C")
    return replace(cells, values=times), np.full(2 * width, mass / (2 * width))


def summarize(block: Data) -> Summary:
    cells, mass = block.cells("times"), block.mass()
    status, count, _, _, products = survey(block)
    rows, width = cells.rows, cells.longest
    usable = (status <= ONE_TIME) & (mass > 0)
    persons = usable.sum() if block.counts is None else block.counts[usable].sum()
    complete = usable & (count == width)
    if products is not None and 4 * np.count_nonzero(complete) > rows:
        rest = np.flatnonzero(usable & ~complete)
        kept = [_stand_ins(cells, products), (cells.take(rest), mass[rest])]
    else:
        kept = [(cells, np.where(usable, mass, 0.0))]
    paired = bool((usable & (count > 1)).any())
    return Summary([part for part in kept if len(part[1])], float(persons), paired)


def _moments(summary: Summary, alpha: Floats, beta: Floats, variance: float) -> tuple[Floats, ...]:
    per_item, totals = np.zeros((3, len(alpha))), np.zeros(4)
    for cells, mass in summary.rows:
        parts = parts_for(cells.values.size, max(1 << 15, 20 * len(alpha)), 64)
        sums = np.zeros((parts, 3, len(alpha))), np.empty((parts, 4))
        lognormal.moments(parts, cells.layout(), frozen(mass), alpha, beta, variance, *sums)
        per_item += sums[0].sum(axis=0)
        totals += sums[1].sum(axis=0)
    return per_item, totals


def moments(summaries: Blocks[Summary], alpha: Floats, beta: Floats, variance: float) -> Moments:
    per_item, totals = summaries.total(_moments, frozen(alpha), frozen(beta), float(variance))
    return Moments(*per_item, *totals)


class Likelihood:
    """`used` items enter; of those, the `free` ones are estimated and the rest are anchors."""

    def __init__(self, summaries: Blocks[Summary], used: Bools, free: Bools) -> None:
        self.summaries, self.used, self.free = summaries, used, free & used
        self.anchored = bool((used & ~free).any())
        self.movable = np.concatenate([self.free, self.free, [True, self.anchored]])
        # A residual variance to add to each item's data, as if from one more person.
        self.ridge = np.zeros(len(used))

    def unpack(self, x: Floats) -> tuple[Floats, Floats, float, float]:
        """α (0 for unused items), β, σ and μ."""
        items = len(self.used)
        return np.exp(x[items:-2]) * self.used, x[:items], x[-2], x[-1]

    def loglik(self, x: Floats, sums: Moments) -> float:
        return float(sums.value + sums.seen.dot(x[len(self.used) : -2]))

    def __call__(self, x: Floats) -> Point:
        alpha, beta, sd, mean = self.unpack(x)
        sums = moments(self.summaries, alpha, beta - mean, sd * sd)
        precision = alpha * alpha
        by_beta = -precision * sums.errors
        by_alpha = sums.seen - precision * (sums.squares + self.ridge)
        by_speed = [2 * sd * sums.by_variance, -by_beta.sum()]
        gradient = np.concatenate([by_beta, by_alpha, by_speed]) * self.movable

        def solve(vector: Floats) -> Floats:
            on_beta = precision * sums.seen
            on_sd = 4 * sd * sd * sums.on_variance + 2 * abs(sums.by_variance)
            diagonal = np.concatenate([on_beta, 2 * sums.seen, [on_sd, sums.on_mean]])
            step = vector / np.where(self.movable, diagonal, 1)
            if not self.anchored:  # All β move together far more freely than one does alone.
                common = max(1 / sums.on_mean - 1 / on_beta.sum(), 0)
                step[: len(beta)] += self.free * (common * vector[: len(beta)].sum())
            return step

        value = self.loglik(x, sums) - 0.5 * precision.dot(self.ridge)
        return Point(x, value, gradient, solve, sums)
