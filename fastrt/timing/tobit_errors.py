"""Standard errors where times are censored, from the observed information by Louis's identity.

That is the posterior mean of the information given τ, less the posterior variance of the scores.
The scores are expanded in orthonormal polynomials of τ up to the second degree, which is exact but
for those of censored times. The prior counts as one more exact time, whose β is the mean speed and
whose α is 1/σ. Censoring ties β to α, so one matrix holds (β, log α, μ, −log σ, γ). In a large
pool, items are taken one by one.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastrt.choices import MAX_HESSIAN_ITEMS
from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.estimation.background import Background, membership
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.blocks import Blocks
from fastrt.timing.group_errors import check_effects, covariance_of, leaning
from fastrt.timing.groups import GroupLikelihood
from fastrt.timing.likelihood import Likelihood, Rows, Summary
from fastrt.timing.limits import usable_rows
from fastrt.timing.tobit import posterior, rows_of
from fastrt.timing.uncertainty import Errors, dense, item_errors

_LEAST_SD = 1e-3


class _Estimates(NamedTuple):
    alpha: Floats
    beta: Floats
    sd: Floats  # by group
    mean: Floats
    effects: Floats
    whole: bool  # whether the items are in the matrix


class _Persons:
    """Some rows, with z = α(β − τ − log time) at the posterior mean of τ."""

    def __init__(self, rows: Rows, at: _Estimates) -> None:
        size, cells = len(rows.mass), rows.cells
        none = Cells(np.zeros(0), cells.names, cells.items[:0], np.zeros(size + 1, np.int64))
        self.cells, self.bounds, self.at = cells, rows.bounds or none, at
        groups = np.zeros(size, int) if rows.groups is None else rows.groups
        self.regressors = np.zeros((size, 0)) if rows.groups is None else rows.regressors
        self.members, sd = membership(groups, len(at.sd)), at.sd[groups]
        mean = at.mean[groups] + self.regressors @ at.effects
        self.found = posterior(rows._replace(bounds=self.bounds), at.alpha, at.beta, mean, sd * sd)
        seen = cells.observed()
        alpha, gaps = (
            seen * at.alpha[cells.items],
            np.log(np.fmax(cells.values, ~seen), dtype=float),
        )
        gaps -= at.beta[cells.items]
        gaps += cells.by_row(self.found.speed)
        self.precision = alpha * alpha
        self.pull = gaps * self.precision  # −αz
        self.squares = gaps * self.pull
        self.prior_precision, self.prior_pull = 1 / (sd * sd), self.found.pull
        self.prior_squares = (sd * self.found.pull) ** 2

    def _scores(self, degree: int, exact: tuple[Any, Any, Any], spread: Any) -> tuple[Any, Any]:
        """Of β and log α. `exact` are α², −αz and z², and `spread` fits a row's value to them."""
        (precision, pull, squares), found = exact, self.found
        if degree == 0:
            return pull, (precision > 0) - squares - precision * spread(found.sd**2)
        by_alpha = precision * spread(-found.square[degree - 1])
        if degree == 2:
            return np.zeros(pull.shape), by_alpha
        by_alpha -= pull * spread(2 * found.sd)
        return precision * spread(found.sd), by_alpha

    def item_scores(self, degree: int) -> list[Any]:
        """Their coefficients of this degree: for β and for log α, by person and item."""
        cells, bounds, (of_beta, of_alpha) = self.cells, self.bounds, self.found.scores[degree]
        exact = self._scores(degree, (self.precision, self.pull, self.squares), cells.by_row)
        scores, censored = (
            list(map(cells.matrix, exact)),
            (of_beta * self.at.alpha[bounds.items], of_alpha),
        )
        if cells.sparse:
            return [own + bounds.matrix(more) for own, more in zip(scores, censored, strict=True)]
        places = bounds.by_row(np.arange(bounds.rows) * len(cells.names)) + bounds.items
        for own, more in zip(scores, censored, strict=True):
            own.put(places, more)
        return scores

    def prior_scores(self, degree: int) -> tuple[Floats, Floats]:
        exact = self.prior_precision, self.prior_pull, self.prior_squares
        return self._scores(degree, exact, np.asarray)

    def item_information(self, mass: Floats) -> Floats:
        """Given τ: on β, on both and on log α."""
        cells, bounds, alpha = self.cells, self.bounds, self.at.alpha
        precision, pull, squares = map(cells.matrix, (self.precision, self.pull, self.squares))
        on_alpha = mass @ squares + (mass * self.found.sd**2) @ precision
        exact = np.array([mass @ precision, -2 * (mass @ pull), 2 * on_alpha])
        censored = list(map(bounds.item_sums, self.found.information * bounds.by_row(mass)))
        return exact + np.array([alpha * alpha, alpha, alpha > 0]) * censored

    def prior_information(self, mass: Floats) -> Floats:
        """Given τ: on (μ, −log σ, γ)."""
        ones, zeros = np.ones(len(mass)), np.zeros(len(mass))
        means, spreads = self.loads([], ones, zeros), self.loads([], zeros, ones)
        crossed = dense(means.T @ (spreads * (-2 * mass * self.prior_pull)[:, None]))
        squares = self.prior_squares + self.prior_precision * self.found.sd**2
        own = _products(means, mass * self.prior_precision) + _products(spreads, 2 * mass * squares)
        return own + crossed + crossed.T

    def loads(self, of_items: list[Any], by_mean: Floats, by_spread: Floats) -> Any:
        """By person and parameter."""
        columns = [
            *(of_items if self.at.whole else []),
            self.members * by_mean[:, None],
            self.members * by_spread[:, None],
            self.regressors * by_mean[:, None],
        ]
        if any(map(sparse.issparse, columns)):
            return sparse.hstack(list(map(sparse.csr_array, columns)), "csr")
        return np.hstack(columns)

    def score_products(self, degree: int, weights: Floats) -> tuple[Floats, Floats]:
        """The matrix; and by item, the entries that it lacks in a large pool."""
        by_beta, by_alpha = self.item_scores(degree)
        matrix = _products(self.loads([by_beta, by_alpha], *self.prior_scores(degree)), weights)
        if self.at.whole:
            return matrix, np.zeros((3, len(self.at.alpha)))
        pairs = by_beta * by_beta, by_beta * by_alpha, by_alpha * by_alpha
        return matrix, np.array([weights @ own for own in pairs])


def _products(loads: Any, weights: Floats) -> Floats:
    scaled = loads if (weights == 1).all() else loads * np.sqrt(weights)[:, None]
    return dense(scaled.T @ scaled)


def _chunk_information(chunk: tuple[Rows, Ints], at: _Estimates) -> tuple[Floats, Floats]:
    """The matrix, and by item what is still to be added to it."""
    rows = chunk[0].take(chunk[1])
    persons, mass = _Persons(rows, at), rows.mass
    linear, quadratic = persons.score_products(1, mass), persons.score_products(2, mass)
    matrix, of_prior = -linear[0] - quadratic[0], persons.prior_information(mass)
    matrix[-len(of_prior) :, -len(of_prior) :] += of_prior
    return matrix, persons.item_information(mass) - linear[1] - quadratic[1]


def _information(summary: Summary, at: _Estimates) -> tuple[Any, ...]:
    chunks = [(rows, own) for rows in summary.rows for own in rows.cells.chunks()]
    return Blocks(chunks).total(_chunk_information, at) if chunks else (0.0, 0.0)


def _score_products(
    block: Data, at: _Estimates, limits: Floats, background: Background | None
) -> tuple[Any, ...]:
    """Σ weight² · score · scoreᵀ, likewise."""
    matrix: Any = 0.0
    by_item: Any = 0.0
    for chunk in map(block.take, block.cells("times").chunks()):
        rows = np.flatnonzero(usable_rows(chunk, limits))
        persons = _Persons(rows_of(chunk, rows, limits, background), at)
        products = persons.score_products(0, chunk.mass(2)[rows])
        matrix, by_item = matrix + products[0], by_item + products[1]
    return matrix, by_item


def _own_variances(by_item: Floats, products: Floats | None) -> Floats:
    """Of β and log α, from each item's own information."""
    on_beta, crossed, on_alpha = by_item
    with np.errstate(divide="ignore", invalid="ignore"):
        inverse = np.array([[on_alpha, -crossed], [-crossed, on_beta]])
        inverse /= on_beta * on_alpha - crossed**2
        if products is None:
            return inverse[[0, 1], [0, 1]]
        return np.einsum("aji,jki,aki->ai", inverse, products[[[0, 1], [1, 2]]], inverse)


def _add_group_priors(model: GroupLikelihood, matrices: list[Any], means: Any, sds: Any) -> None:
    """As in `group_errors`."""
    information, products = matrices
    for own, hold in ((means, model.holds[1]), (sds, model.holds[0])):
        if products is not None:
            lost = np.abs(information[own, own]) / np.maximum(model.background.persons, 1)
            products[own, own] += model.units * (lost + hold)
    information[np.ix_(means, means)] += leaning(model)
    information[sds, sds] += model.holds[0]


def censored_errors(
    model: Likelihood, x: Floats, limits: Floats, weighted: Blocks[Data] | None, origin: Floats
) -> Errors:
    """`origin` weights the groups in the mean speed that is 0, unless anchors fix the scale."""
    alpha, beta, *_ = model.unpack(x)
    background = model.background if isinstance(model, GroupLikelihood) else None
    sd, groups, whole = np.abs(x[model.sds]), len(origin), len(alpha) <= MAX_HESSIAN_ITEMS
    effects, items = x[model.means.stop :], np.arange(len(alpha) * whole)
    at = _Estimates(alpha, beta, np.maximum(sd, _LEAST_SD), x[model.means], effects, whole)
    information, by_item = model.summaries.total(_information, at)
    by_item[2] += 2 * alpha**2 * model.ridge
    products = of_items = None
    if weighted is not None:
        products, of_items = weighted.total(_score_products, at, limits, background)
    alphas, means = len(items) + items, 2 * len(items) + np.arange(groups)
    for row, column, entry in (
        (items, items, 0),
        (items, alphas, 1),
        (alphas, items, 1),
        (alphas, alphas, 2),
    ):
        information[row, column] += by_item[entry, items]
    if isinstance(model, GroupLikelihood):
        _add_group_priors(model, [information, products], means, means + groups)
    if whole and not model.anchored:  # Any one constraint will do, as `origin` then replaces it.
        information[np.ix_(means, means)] += (
            np.outer(origin, origin) * information[means, means].sum()
        )
    free = np.ones(len(information), bool)
    free[items] = free[alphas] = model.free[items]
    free[means + groups] = sd > _LEAST_SD
    covariance = covariance_of(information, products, free)
    whitening = np.zeros((0, 0)) if background is None else background.whitening
    if background is not None:
        check_effects(background, covariance)
    with_origin = covariance[:, means] @ origin * (not model.anchored)
    of_origin = with_origin[means].dot(origin)
    variances = covariance.diagonal()
    located = variances - 2 * with_origin + of_origin
    if whole:
        own = np.array([located[items], variances[alphas]])
    else:
        own = _own_variances(by_item, of_items)
        own[0] += of_origin
    terms = slice(len(covariance) - len(effects), None)
    return Errors(
        *item_errors(model, alpha, own),
        sd=np.where(sd > _LEAST_SD, sd * np.sqrt(variances[means + groups]), np.nan),
        mean=np.sqrt(np.maximum(located[means], 0)),
        coefficients=np.sqrt((whitening @ covariance[terms, terms] * whitening).sum(axis=1)),
    )
