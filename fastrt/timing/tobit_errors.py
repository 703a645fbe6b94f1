"""Standard errors where times are censored, from the observed information by Louis's identity.

Every term of a person's log-likelihood is a function ℓ(z) of z = α(β − τ − log time): an exact
time, a censored one, and the prior, whose β is the mean speed and whose α is 1/σ. Each is taken as
quadratic around the posterior mean of τ, with slope λ and curvature −κ. The information is then
each term's own, less the posterior variance of the scores, which has rank two. Censoring ties β to
α, so one matrix holds (β, log α, μ, −log σ, γ). In a large pool, items are taken one by one.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastrt.choices import MAX_HESSIAN_ITEMS
from fastrt.data.core import Data
from fastrt.estimation.background import Background, membership
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks
from fastrt.timing.group_errors import check_effects, covariance_of, leaning
from fastrt.timing.groups import GroupLikelihood
from fastrt.timing.likelihood import Likelihood, Rows, Summary
from fastrt.timing.tobit import hazards, posterior, rows_of, usable_rows
from fastrt.timing.uncertainty import Errors, dense, item_errors

_LEAST_SD = 1e-3


class _Estimates(NamedTuple):
    alpha: Floats
    beta: Floats
    sd: Floats  # by group
    mean: Floats
    effects: Floats
    whole: bool  # whether the items are in the matrix


class _Terms(NamedTuple):
    """By person and item, or for the prior by person alone."""

    first: Any  # αλ, the score of β
    bend: Any  # α²κ
    second: Any  # the score of log α at the posterior mean
    crossed: Any  # α(κz − λ), its derivative by τ
    own: Any  # its own information


def _terms(alpha: Floats, z: Floats, slope: Floats, bend: Any, exact: Any) -> _Terms:
    crossed = bend * z - slope
    return _Terms(
        alpha * slope, alpha * alpha * bend, exact + z * slope, alpha * crossed, z * crossed
    )


def _item_terms(rows: Rows, at: _Estimates, speed: Floats) -> _Terms:
    cells, bounds = rows.cells, rows.bounds
    exact = cells.observed() & (at.alpha > 0)[cells.items]
    alpha = exact * at.alpha[cells.items]
    logs = np.log(np.where(exact, cells.values, 1), dtype=float)
    z = alpha * (at.beta[cells.items] - logs - cells.by_row(speed))
    terms = _Terms(*map(cells.matrix, _terms(alpha, z, -z, 1.0, exact)))
    if bounds is None:
        return terms
    alpha = at.alpha[bounds.items]
    z = alpha * (at.beta[bounds.items] - bounds.values - bounds.by_row(speed))
    censored = _terms(alpha, z, *hazards(z), 0.0)
    if cells.sparse:
        return _Terms(
            *(own + bounds.matrix(more) for own, more in zip(terms, censored, strict=True))
        )
    places = bounds.by_row(np.arange(bounds.rows)), bounds.items
    for own, more in zip(terms, censored, strict=True):
        own[places] = more
    return terms


class _Persons:
    """The terms of some rows."""

    def __init__(self, rows: Rows, at: _Estimates) -> None:
        size, self.whole = len(rows.mass), at.whole
        groups = np.zeros(size, int) if rows.groups is None else rows.groups
        self.regressors = np.zeros((size, 0)) if rows.groups is None else rows.regressors
        self.members, sd = membership(groups, len(at.sd)), at.sd[groups]
        mean = at.mean[groups] + self.regressors @ at.effects
        z = -sd * posterior(rows, at.alpha, at.beta, mean, sd * sd).pull
        self.items, self.prior = (
            _item_terms(rows, at, mean - sd * z),
            _terms(1 / sd, z, -z, 1.0, 1.0),
        )
        self.doubt = 1 / (self.items.bend @ np.ones(len(at.alpha)) + self.prior.bend)

    def loads(self, of_items: list[Any], by_mean: Floats, by_spread: Floats) -> Any:
        """By person and parameter."""
        columns = [
            *(of_items if self.whole else []),
            self.members * by_mean[:, None],
            self.members * by_spread[:, None],
            self.regressors * by_mean[:, None],
        ]
        if any(map(sparse.issparse, columns)):
            return sparse.hstack(list(map(sparse.csr_array, columns)), "csr")
        return np.hstack(columns)


def _products(loads: Any, weights: Floats) -> Floats:
    scaled = loads * np.sqrt(weights)[:, None]
    return dense(scaled.T @ scaled)


def _pairs(first: Any, second: Any, weights: Floats) -> Floats:
    """By item, the entries of its own symmetric matrix."""
    return np.array([weights @ own for own in (first * first, first * second, second * second)])


def _chunk_information(rows: Rows, at: _Estimates) -> tuple[Floats, Floats]:
    """The matrix, without the items' own information, and that by item."""
    persons, mass = _Persons(rows, at), rows.mass
    items, prior, doubt = persons.items, persons.prior, persons.doubt
    by_item = np.array([mass @ own for own in (items.bend, items.crossed, items.own)])
    by_item[2] += 2 * (mass * doubt) @ items.bend
    linear = persons.loads([items.bend, items.crossed], prior.bend, prior.crossed)
    matrix, none = -_products(linear, mass * doubt), np.zeros(len(mass))
    first = len(at.alpha) * at.whole  # No β has a quadratic score.
    quadratic = persons.loads([items.bend], none, prior.bend)
    matrix[first:, first:] -= _products(quadratic, 2 * mass * doubt**2)
    if not at.whole:
        by_item -= _pairs(items.bend, items.crossed, mass * doubt)
        by_item[2] -= (2 * mass * doubt**2) @ (items.bend * items.bend)
    persons.whole = False
    means, spreads = persons.loads([], none + 1, none), persons.loads([], none, none + 1)
    crossed = dense(means.T @ (spreads * (mass * prior.crossed)[:, None]))
    own = _products(spreads, mass * (prior.own + 2 * doubt * prior.bend))
    matrix[2 * first :, 2 * first :] += (
        _products(means, mass * prior.bend) + crossed + crossed.T + own
    )
    return matrix, by_item


def _information(summary: Summary, at: _Estimates) -> tuple[Any, ...]:
    chunks = (rows.take(own) for rows in summary.rows for own in rows.cells.chunks())
    return Blocks(chunks).total(_chunk_information, at) if summary.rows else (0.0, 0.0)


def _score_products(
    block: Data, at: _Estimates, limits: Floats, background: Background | None
) -> tuple[Any, ...]:
    """Σ weight² · score · scoreᵀ, likewise."""
    matrix = by_item = 0.0
    for chunk in map(block.take, block.cells("times").chunks()):
        rows = np.flatnonzero(usable_rows(chunk, limits))
        persons, mass = _Persons(rows_of(chunk, rows, limits, background), at), chunk.mass(2)[rows]
        items, prior, doubt = persons.items, persons.prior, persons.doubt
        scores = [items.first, items.second - items.bend * doubt[:, None]]
        loads = persons.loads(scores, prior.first, prior.second - prior.bend * doubt)
        matrix, by_item = matrix + _products(loads, mass), by_item + _pairs(*scores, mass)
    return matrix, by_item


def _own_variances(by_item: Floats, products: Floats | None) -> Floats:
    """Of β and log α, from each item's own information."""
    on_beta, crossed, on_alpha = by_item
    with np.errstate(divide="ignore", invalid="ignore"):
        inverse = np.array([[on_alpha, -crossed], [-crossed, on_beta]])
        inverse /= on_beta * on_alpha - crossed**2
        if products is None:
            return inverse.diagonal().T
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
