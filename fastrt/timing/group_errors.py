"""Standard errors where speed has groups or covariates.

The information on the means (β, γ, μ) is orthogonal to that on the variances (log α, σ²), so each
has its own matrix; see `uncertainty`. In a large pool, the population's errors take the items as
known.
"""

from typing import Any

import numpy as np

from fastrt.choices import MAX_HESSIAN_ITEMS
from fastrt.data.core import Data
from fastrt.errors import InputError, listing
from fastrt.estimation.background import Background, membership
from fastrt.estimation.inverse import positive_inverse
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks
from fastrt.timing.groups import GroupLikelihood, GroupPriors
from fastrt.timing.likelihood import Summary
from fastrt.timing.uncertainty import (
    Errors,
    bank_at,
    dense,
    item_errors,
    item_information,
    own_variances,
    person_scores,
)

_CONFOUNDED = 1e9  # a variance this many times what it would be with all else known


def _bordered(corner: Floats, border: Floats, diagonal: Floats) -> Floats:
    """The symmetric matrix whose last rows, one for each group, are `border` and `diagonal`."""
    return np.block([[corner, border.T], [border, np.diag(diagonal)]])


def _speed_sums(
    summary: Summary, precision: Floats, variances: Floats, terms: int, items: int
) -> tuple[Floats, ...]:
    """The information's rows for γ, μ and σ². `items` is 0 where theirs is not wanted."""
    groups = len(variances)
    on_effects, on_means = np.zeros((terms, items + terms)), np.zeros((groups, items + terms))
    on_variances, diagonals = np.zeros((groups, items)), np.zeros((2, groups))
    for rows in summary.rows:
        for chunk in map(rows.take, rows.cells.chunks()):
            seen, mass = chunk.cells.matrix(chunk.cells.observed()), chunk.mass
            total, members = seen @ precision, membership(chunk.groups, groups)
            shrink = 1 / (1 + variances[chunk.groups] * total)
            weighted = chunk.regressors * (mass * shrink * total)[:, None]
            on_effects[:, items:] += weighted.T @ chunk.regressors
            on_means[:, items:] += members.T @ weighted
            diagonals += (mass * np.array([shrink * total, 0.5 * (shrink * total) ** 2])) @ members
            if items:
                loads = seen * precision * (mass * shrink)[:, None]
                on_effects[:, :items] -= chunk.regressors.T @ loads
                on_means[:, :items] -= dense(members.T @ loads)
                on_variances -= dense(members.T @ (loads * shrink[:, None]))
    return on_effects, on_means, on_variances, diagonals


def _information(model: GroupLikelihood, alpha: Floats, sd: Floats, items: int) -> list[Floats]:
    """On (β, γ, μ) and on (log α, σ²), without the priors of small groups."""
    on_effects, on_means, on_variances, diagonals = model.summaries.total(
        _speed_sums, alpha**2, sd**2, len(model.background.terms), items
    )
    none = np.zeros((0, 0))
    on_beta, on_alpha = item_information(model, alpha, sd**2)[:2] if items else (none, none)
    corner = np.block([[on_beta, on_effects[:, :items].T], [on_effects]])
    return [
        _bordered(corner, on_means, diagonals[0]),
        _bordered(on_alpha, on_variances, diagonals[1]),
    ]


def _score_products(
    block: Data, bank: ItemBank, priors: GroupPriors, items: int
) -> tuple[Any, ...]:
    """Σ weight² · score · scoreᵀ, as the arguments of `_bordered` for each matrix in turn."""
    background = priors.background
    sums: list[Any] = [0.0] * 6
    for chunk in map(block.take, block.cells("times").chunks()):
        scores, root = person_scores(chunk, bank, *priors.of(chunk)), np.sqrt(chunk.mass(2))
        members = membership(background.numbers(chunk), len(background.groups))
        by_effects = background.regressors(chunk) * scores.by_mean[:, None]
        of_means = np.column_stack([dense(scores.by_beta[:, :items]), by_effects])
        of_variances, found = dense(scores.by_alpha[:, :items]), []
        for shared, own in ((of_means, scores.by_mean), (of_variances, scores.by_variance)):
            shared, own = shared * root[:, None], own * root
            found += [shared.T @ shared, members.T @ (shared * own[:, None]), own**2 @ members]
        sums = [before + more for before, more in zip(sums, found, strict=True)]
    return tuple(sums)


def covariance_of(information: Floats, products: Floats | None, free: Any) -> Floats:
    """0 for what is not free, and NaN if the information is singular."""
    moved, covariance = np.ix_(free, free), np.zeros(information.shape)
    inverse = positive_inverse(information[moved])
    if inverse is None or (inverse.diagonal() * information.diagonal()[free] > _CONFOUNDED).any():
        return covariance + np.nan
    covariance[moved] = inverse if products is None else inverse @ products[moved] @ inverse
    return covariance


def leaning(model: GroupLikelihood) -> Floats:
    """The information on the groups' means from the priors of the small ones."""
    holds = model.holds[1]
    towards_all = np.outer(holds - 0.5 * holds.sum() * model.shares, model.shares)
    return np.diag(holds) - towards_all - towards_all.T


def check_effects(background: Background, covariance: Floats) -> None:
    if background.terms and np.isnan(covariance[0, 0]):
        raise InputError(
            f"The effects on speed of {listing(background.terms)} cannot all be told from the "
            "length of the items. Leave out any covariate that decides which items a person saw."
        )


def group_errors(
    model: GroupLikelihood,
    x: Floats,
    weighted: Blocks[Data] | None,
    names: list[str],
    origin: Floats,
) -> Errors:
    """`origin` weights the groups in the mean speed that is 0, unless anchors fix the scale."""
    alpha, beta, sd, _ = model.unpack(x)
    background, groups, sd = model.background, len(sd), np.maximum(np.abs(sd), 1e-5)
    items = len(names) if len(names) <= MAX_HESSIAN_ITEMS else 0
    informations, own = _information(model, alpha, sd, items), np.arange(-groups, 0)
    holds = model.holds[1], model.holds[0] / (2 * sd**2) ** 2
    products: list[Any] = [None, None]
    if weighted is not None:
        sums = weighted.total(_score_products, bank_at(names, alpha, beta), model.priors(x), items)
        products = [_bordered(*sums[:3]), _bordered(*sums[3:])]
        for matrix, information, hold in zip(products, informations, holds, strict=True):
            # A group's scores sum to 0, which takes one person's worth from their squares.
            lost = information[own, own] / np.maximum(background.persons, 1)
            matrix[own, own] += model.units * (lost + hold)
    on_means, on_variances = informations[0][-groups:, -groups:], informations[1]
    on_variances[own, own] += holds[1]
    on_means += leaning(model)
    if items and not model.anchored:  # Any one constraint will do, as `origin` then replaces it.
        on_means += np.outer(model.shares, model.shares) * on_means.trace()
    of_means, of_variances = (
        covariance_of(matrix, sums, np.r_[model.free[:items], np.ones(len(matrix) - items, bool)])
        for matrix, sums in zip(informations, products, strict=True)
    )
    check_effects(background, of_means)
    with_origin = of_means[:, -groups:] @ origin * (not model.anchored)
    of_origin = with_origin[-groups:].dot(origin)
    located = of_means.diagonal() - 2 * with_origin + of_origin
    if items:
        of_items = np.array([located[:items], of_variances.diagonal()[:items]])
    else:
        of_items = own_variances(model, alpha, sd**2, weighted, of_origin)
    whitening, of_effects = background.whitening, of_means[items:-groups, items:-groups]
    return Errors(
        *item_errors(model, alpha, of_items),
        sd=np.where(sd > 1e-5, np.sqrt(of_variances.diagonal()[own]) / (2 * sd), np.nan),
        mean=np.sqrt(np.maximum(located[own], 0)),
        coefficients=np.sqrt((whitening @ of_effects * whitening).sum(axis=1)),
    )
