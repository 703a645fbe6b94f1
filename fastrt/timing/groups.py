"""The likelihood of log times where τ ~ N(μ[group] + regressors·γ, σ[group]²).

Parameters are packed as x = (β, log α, σ, μ, γ). Every μ moves in the climb, which keeps it well
conditioned; without anchors, the mean speed of all persons is then set to 0.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastrt.data.checks.survey import survey
from fastrt.data.core import Data
from fastrt.data.statuses import ONE_TIME
from fastrt.estimation.background import Background
from fastrt.estimation.optimize import Point, maximize
from fastrt.runtime.arrays import Bools, Floats, frozen
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.simd import LANES
from fastrt.timing.likelihood import (
    Likelihood,
    Moments,
    Rows,
    Summary,
    row_moments,
    spanning_offsets,
)

# The least spreads, among small groups, of means in units of the SD, and of log SDs.
_MEAN_SPREAD, _LOG_SD_SPREAD = 1.5, 0.25
_LEAST_SD = 0.02  # from which a climb starts, since 0 is stationary
_WIDEST_STAND_INS = 512


def _stand_ins(rows: Rows) -> Rows:
    """A few rows with the means and covariances of these, which are complete and of one group."""
    width, mass = rows.cells.longest, rows.mass.sum()
    columns = np.log(rows.cells.values, dtype=float)
    if rows.regressors.size:
        columns = np.column_stack([columns, rows.regressors])
    shares = rows.mass / mass
    mean = shares @ columns
    columns *= np.sqrt(shares)[:, None]
    points = mean + spanning_offsets(columns.T @ columns - np.outer(mean, mean))
    return Rows(
        replace(rows.cells, values=np.exp(points[:, :width], order="C")),
        np.full(len(points), mass / len(points)),
        np.full(len(points), rows.groups[0]),
        points[:, width:],
    )


def _stacked(parts: list[Rows]) -> Rows:
    cells, mass, groups, regressors, _ = zip(*parts, strict=True)
    values = np.concatenate([own.values for own in cells])
    stacked = replace(cells[0], values=values)
    return Rows(stacked, np.concatenate(mass), np.concatenate(groups), np.concatenate(regressors))


def summarize_groups(block: Data, background: Background) -> Summary:
    cells, found = block.cells("times"), survey(block, with_products=False)
    usable = (found.status <= ONE_TIME) & (block.mass() > 0)
    groups, regressors = background.numbers(block), background.regressors(block)
    rows = Rows(cells, block.mass() * usable, groups, regressors)
    kept, width = [rows], cells.longest + len(background.terms)
    if not cells.sparse and width <= _WIDEST_STAND_INS:
        complete = usable & (found.lengths == cells.longest)
        large = np.bincount(groups[complete], minlength=len(background.groups)) > 8 * width
        complete &= large[groups]
        if 4 * np.count_nonzero(complete) > len(block):
            members = (np.flatnonzero(complete & (groups == own)) for own in np.flatnonzero(large))
            stand_ins = _stacked([_stand_ins(rows.take(own)) for own in members])
            kept = [stand_ins, rows.take(np.flatnonzero(usable & ~complete))]
    persons, paired = block.mass(0)[usable].sum(), (usable & (found.lengths > 1)).any()
    return Summary([part for part in kept if len(part.mass)], float(persons), bool(paired))


def _moments(
    summary: Summary, alpha: Floats, beta: Floats, sd: Floats, mean: Floats, effects: Floats
) -> tuple[Floats, float, Floats, Floats]:
    """The sums of `Moments`, with its last three by group; then the gradients by μ and by γ."""
    per_item, value = np.zeros((3, len(alpha))), 0.0
    per_group, by_effect = np.zeros((4, len(sd))), np.zeros(len(effects))
    for rows in summary.rows:
        priors = np.zeros((2, len(rows.mass) + LANES))
        priors[0, :-LANES] = mean[rows.groups] + rows.regressors @ effects
        priors[1, :-LANES] = (sd * sd)[rows.groups]
        sums, totals = row_moments(rows, frozen(alpha), frozen(beta), 0.0, priors)
        pull, precision = priors[:, :-LANES]
        terms = 0.5 * (pull * pull - precision), 0.5 * precision * precision, precision, pull
        per_group += [np.bincount(rows.groups, rows.mass * own, len(sd)) for own in terms]
        by_effect += (rows.mass * pull) @ rows.regressors
        per_item, value = per_item + sums, value + totals[0]
    return per_item, value, per_group, by_effect


def _masses(summary: Summary, groups: int) -> tuple[Floats]:
    masses = np.zeros(groups)
    for rows in summary.rows:
        masses += np.bincount(rows.groups, rows.mass, groups)
    return (masses,)


class GroupLikelihood(Likelihood):
    """Small groups' log σ lean on `usual_log_sd`, and their μ on the mean of all, with the
    precisions in `holds`. `units` is the weight of one person in each group."""

    def __init__(
        self, summaries: Blocks[Summary], used: Bools, free: Bools, background: Background
    ) -> None:
        size, masses = len(background.groups), background.masses
        super().__init__(summaries, used, free, size)
        self.background, self.effects = background, slice(self.means.stop, None)
        of_speed = np.ones(2 * size + len(background.terms), bool)
        self.movable = np.concatenate([self.free, self.free, of_speed])
        self.shares, self.present = masses / masses.sum(), summaries.total(_masses, size)[0] > 0
        self.units = np.full(size, masses.sum() / background.persons.sum())
        np.divide(masses, background.persons, out=self.units, where=masses > 0)
        self.holds, self.usual_log_sd = np.zeros((2, size)), 0.0

    def unpack(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        return np.exp(x[self.alphas]) * self.used, x[: len(self.used)], x[self.sds], x[self.means]

    def start(self, x: Floats) -> Floats:
        """Two rough climbs find the distribution of all groups."""
        if len(x) < len(self.movable):  # It is that of one group.
            of_groups = np.repeat(x[-2:], len(self.shares))
            x = np.concatenate([x[:-2], of_groups, np.zeros(len(self.background.terms))])
        small = self.background.small | ~self.present
        for rounds_left in (2, 1, 0) if small.any() else ():
            x = x.copy()
            x[self.sds] = np.maximum(np.abs(x[self.sds]), _LEAST_SD)
            found = np.array([np.log(x[self.sds]), x[self.means]])
            middle = found @ self.shares
            self.usual_log_sd = middle[0]
            least = np.array([_LOG_SD_SPREAD, _MEAN_SPREAD * np.exp(middle[0])])
            variances = np.maximum((found - middle[:, None]) ** 2 @ self.shares, least**2)
            self.holds = np.outer(1 / variances, small * self.units)
            if rounds_left:
                x = maximize(self, self(x), 1e-3, 15).x
        return x

    def centred(self, x: Floats, origin: Floats | None = None) -> Floats:
        """With a mean speed of 0, where `origin` weights the groups."""
        if self.anchored:
            return x
        x, shift = x.copy(), (self.shares if origin is None else origin).dot(x[self.means])
        x[: len(self.used)] -= shift
        x[self.means] -= shift
        return x

    def priors(self, x: Floats) -> "GroupPriors":
        return GroupPriors(self.background, x[self.means], x[self.sds], x[self.effects])

    def pooled(self, x: Floats) -> tuple[float, float]:
        mean, effects = self.shares.dot(x[self.means]), x[self.effects]
        variance = self.shares.dot(x[self.sds] ** 2 + (x[self.means] - mean) ** 2)
        return mean, np.sqrt(variance + effects.dot(effects))

    def __call__(self, x: Floats) -> Point:
        alpha, beta, sd, mean = self.unpack(x)
        per_item, value, per_group, by_effect = self.summaries.total(
            _moments, alpha, beta, sd, mean, x[self.effects]
        )
        sums, precision = Moments._make([*per_item, value, *per_group[:3]]), alpha * alpha
        held_sd = np.where(self.holds[0] > 0, sd, 1.0)  # The others' may be 0.
        log_sd = np.log(np.abs(held_sd))
        offsets = np.array([log_sd - self.usual_log_sd, mean - self.shares.dot(mean)])
        pulls = self.holds * offsets
        by_beta, by_alpha = self.by_items(precision, sums)
        if self.censoring is not None:
            # Shifting all β and μ changes nothing, which quadrature must not be allowed to blur.
            per_group[3] -= self.shares * (per_group[3].sum() + by_beta.sum())
        gradient = np.concatenate(
            [
                by_beta,
                by_alpha,
                2 * sd * sums.by_variance - pulls[0] / held_sd,
                per_group[3] - pulls[1] + self.shares * pulls[1].sum(),
                by_effect,
            ]
        )
        on_sd = 4 * sd * sd * sums.on_variance + 2 * np.abs(sums.by_variance)
        diagonal = np.concatenate(
            [
                *self.on_items(precision, sums),
                on_sd + self.holds[0] / held_sd**2,
                sums.on_mean + self.holds[1],
                np.full(len(by_effect), np.sum(sums.on_mean)),
            ]
        )
        scales = np.divide(1, diagonal, out=np.zeros(len(x)), where=self.movable & (diagonal > 0))
        value = self.loglik(x, sums) - 0.5 * (precision.dot(self.ridge) + (pulls * offsets).sum())

        def solve(vector: Floats) -> Floats:
            return self.untangled(scales * vector, alpha)

        return Point(x, value, gradient * self.movable, solve, sums)


class GroupPriors(NamedTuple):
    background: Background
    mean: Floats
    sd: Floats
    effects: Floats

    def of(self, block: Data) -> tuple[Floats, Floats]:
        groups = self.background.numbers(block)
        explained = self.background.regressors(block) @ self.effects
        return self.mean[groups] + explained, self.sd[groups] ** 2
