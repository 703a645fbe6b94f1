"""Calibration where times are censored at a limit: the rows, a start, and what such times imply.

A censored time adds log Φ(z) to the log-likelihood, where z = α(β − τ − log limit). Its first
derivative is the hazard λ = φ(z)/Φ(z), and its second is −κ = −λ(λ + z).
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from fastrt.data.cells import Cells
from fastrt.data.checks.survey import survey
from fastrt.data.core import Data
from fastrt.runtime.arrays import Bools, Floats, Ints, frozen
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.simd import LANES
from fastrt.timing.kernels.tobit import CELL_TERMS, MOST_NODES, ROW_TERMS, Details, censored_moments
from fastrt.timing.likelihood import Moments, Rows, Summary, moments, row_moments
from fastrt.timing.limits import censored_cells, usable_rows

_LEAST_SHARE, _FARTHEST = 1e-6, 6.0
_NO_DETAILS = Details(np.zeros((0, 0)), np.zeros((0, 0)))


@cache
def _rules() -> Floats:
    """See `censored_moments`. A rule's spare nodes have no weight."""
    rules = np.zeros((2, MOST_NODES, MOST_NODES + 1))
    rules[1] = -1e6
    for size in range(1, MOST_NODES + 1):
        nodes, weights = np.polynomial.hermite_e.hermegauss(size)
        rules[:, :size, size] = nodes, np.log(weights / weights.sum()) + 0.5 * nodes**2
    return frozen(rules)


def add_censored_moments(
    parts: int, arguments: tuple[Any, ...], bounds: Cells, details: Details | None
) -> None:
    censored_moments(parts, *arguments, bounds.layout(), _rules(), details or _NO_DETAILS)


def split_cells(cells: Cells, limits: Floats) -> tuple[Cells, Cells]:
    """The exact times, and sparse cells with the log limit of each censored one."""
    marked = censored_cells(cells, limits)
    places = np.flatnonzero(marked)
    items = (cells.items if cells.sparse else np.tile(cells.items, cells.rows)).take(places)
    firsts = cells.starts if cells.sparse else np.arange(cells.rows + 1) * cells.longest
    bounds = Cells(np.log(limits).take(items), cells.names, items, np.searchsorted(places, firsts))
    return cells.holding(cells.values * ~marked), bounds


def rows_of(block: Data, rows: Ints, limits: Floats, background: Any) -> Rows:
    exact, bounds = split_cells(block.cells("times").take(rows), limits)
    if background is None:
        return Rows(exact, block.mass()[rows], bounds=bounds)
    groups, regressors = background.numbers(block)[rows], background.regressors(block)[rows]
    return Rows(exact, block.mass()[rows], groups, regressors, bounds)


def summarize_censored(
    block: Data, limits: Floats, background: Any, plainly: Callable[[Data], Summary]
) -> Summary:
    """Persons with no censored time are summarized `plainly`."""
    cells = block.cells("times")
    counts = cells.row_counts(censored_cells(cells, limits))
    plain = plainly(block.take(np.flatnonzero(counts == 0)))
    rows = np.flatnonzero((counts > 0) & usable_rows(block, limits) & (block.mass() > 0))
    if not len(rows):
        return plain
    # Neighbours share a vector, which takes as long as its longest row.
    own = rows_of(
        block, rows[np.argsort(counts[rows].astype(np.uint16), stable=True)], limits, background
    )
    paired = plain.paired or bool((survey(block, False).lengths[rows] > 1).any())
    return Summary([*plain.rows, own], plain.persons + block.mass(0)[rows].sum(), paired)


def _exact_part(summary: Summary) -> Summary:
    return summary._replace(rows=[rows._replace(bounds=None) for rows in summary.rows])


def _censored_mass(summary: Summary, items: int) -> tuple[Floats]:
    mass = np.zeros(items)
    for rows in summary.rows:
        if rows.bounds is not None:
            mass += rows.bounds.item_sums(rows.bounds.by_row(rows.mass))
    return (mass,)


def _density(z: Floats) -> Floats:
    return np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)


def _information(z: Floats) -> Floats:
    """On β, on both and on log α, from one time with α = 1 whose limit lies z SDs up."""
    density, kept = _density(z), ndtr(z)
    lost = density * (density / ndtr(-z) - z)
    return np.array([kept + lost, density - z * lost, 2 * kept - z * density + z * z * lost])


class Margins(NamedTuple):
    """Each item's log times on their own, as a censored normal."""

    plain: Moments  # at α = 1 and β = 0, as if none were censored
    information: Floats  # see `_information`
    hopeless: Bools  # with too few exact times to tell β from α


def margins(summaries: Blocks[Summary], limits: Floats) -> Margins:
    items = len(limits)
    exact = moments(summaries.map(_exact_part), np.ones(items), np.zeros(items), 0.0)
    censored = summaries.total(_censored_mass, items)[0]
    seen, some = exact.seen + censored, censored > 0
    share = np.clip(censored / np.where(some, seen, 1), _LEAST_SHARE, 1 - _LEAST_SHARE)
    z = -ndtri(share)
    below, bound = _density(z) / (1 - share), np.log(np.where(some, limits, 1))
    mass = np.where(exact.seen > 0, exact.seen, 1)
    exact_mean = -exact.errors / mass
    exact_variance, gap = np.maximum(exact.squares / mass - exact_mean**2, 0), bound - exact_mean
    # The mean square distance of the exact times from the limit gives the SD.
    sd = np.sqrt((exact_variance + gap**2) / (1 + z * z + z * below))
    mean = exact_mean + sd * below
    plain = exact._replace(
        seen=seen,
        errors=np.where(some, -seen * mean, exact.errors),
        squares=np.where(some, seen * (mean**2 + sd**2), exact.squares),
    )
    return Margins(plain, _information(z), some & (exact_variance < 1e-10))


def trimming_bias(
    limits: Floats, parameters: tuple[Floats, Floats], prior: tuple[float, float], cut: float
) -> Floats:
    """To first order, what dropping residuals beyond ±`cut` adds to each β and log α.

    `prior` is the mean and SD of speed. A censored time goes if its expected residual would.
    """
    (alpha, beta), (mean, sd) = parameters, prior
    alpha, speeds = np.where(alpha > 0, alpha, 1), mean + sd * ndtri(np.arange(0.5, 64) / 64)
    z = np.clip(alpha * (np.log(limits) - beta + speeds[:, None]), -_FARTHEST, _FARTHEST)
    low, high = np.minimum(z, -cut), np.minimum(z, cut)
    upper = _density(high) * (_density(z) > cut * ndtr(-z))
    by_beta, by_alpha = np.mean([_density(low) - upper, high * upper - low * _density(low)], axis=1)
    on_beta, crossed, on_alpha = _information(z).mean(axis=1)
    steps = [
        (on_alpha * by_beta - crossed * by_alpha) / alpha,
        on_beta * by_alpha - crossed * by_beta,
    ]
    return np.array(steps) / (on_beta * on_alpha - crossed**2)


class Posterior(NamedTuple):
    """Of each row's speed, and what follows for its censored times. See `Details`."""

    pull: Floats  # the log-likelihood's derivative by the prior's mean
    precision: Floats  # the information on that mean
    loglik: float
    speed: Floats
    sd: Floats
    square: Floats  # d² on p₁ and p₂
    scores: Floats  # by degree, then of β over α and of log α, then by censored cell
    information: Floats  # on β over α², on both over α, and on log α; by censored cell


def posterior(rows: Rows, alpha: Floats, beta: Floats, mean: Any, variance: Any) -> Posterior:
    """`rows` must have bounds. The prior's `mean` and `variance` are by row or for all."""
    assert rows.bounds is not None
    size, censored = len(rows.mass), len(rows.bounds.values)
    priors = np.zeros((2, size + LANES))
    priors[0, :size], priors[1, :size] = mean, variance
    details = Details(np.empty((ROW_TERMS, size + LANES)), np.empty((CELL_TERMS, censored)))
    per_item, totals = row_moments(rows, frozen(alpha), frozen(beta), 0.0, priors, details)
    by_row, by_cell = details.by_row[:, :size], details.by_cell
    return Posterior(
        pull=priors[0, :size],
        precision=priors[1, :size],
        loglik=float(totals[0] + per_item[0].dot(np.log(np.where(alpha > 0, alpha, 1)))),
        speed=by_row[0],
        sd=by_row[1],
        square=by_row[2:],
        scores=by_cell[:6].reshape(3, 2, censored),
        information=by_cell[6:],
    )


class Completion(NamedTuple):
    """Given a person's other times, a censored log time is its expected value, plus its slope
    times one N(0, 1) for the person, plus noise of its own."""

    times: Cells  # with the censored ones at their expected logs
    slopes: Floats  # shaped like the values, as are the variances of the noise
    variances: Floats


def complete(
    block: Data,
    limits: Floats,
    parameters: tuple[Floats, Floats],
    prior: tuple[Any, Any],
    offsets: Floats | None = None,
) -> Completion:
    """`parameters` are α and β, and `prior` the mean and variance of speed, by row or for all.
    `offsets` add to β, by cell. Rows that hold a code keep it."""
    (alpha, beta), cells = parameters, block.cells("times")
    usable, limits = usable_rows(block, limits), np.where(alpha > 0, limits, np.inf)
    marked, (exact, bounds) = censored_cells(cells, limits), split_cells(cells, limits)
    times, (slopes, variances) = cells.values.copy("K"), np.zeros((2, *marked.shape))
    if not len(bounds.values):
        return Completion(cells, slopes, variances)
    expected = beta[bounds.items]
    if offsets is not None:
        exact = exact.holding((exact.values * np.exp(-offsets)).astype(times.dtype))
        bounds, expected = (
            bounds.holding(bounds.values - offsets[marked]),
            expected + offsets[marked],
        )
    found = posterior(Rows(exact, np.ones(cells.rows), bounds=bounds), alpha, beta, *prior)
    own = alpha[bounds.items]
    residual, linear, quadratic = found.scores[:, 0] / own
    expected += residual - bounds.by_row(found.speed)
    times[marked] = np.where(bounds.by_row(usable), np.exp(expected), times[marked])
    slopes[marked] = linear - bounds.by_row(found.sd)
    variances[marked] = (1 - found.information[0]) / own**2 + quadratic**2
    return Completion(cells.holding(times), slopes, variances)
