"""Standard errors of lognormal item parameters.

With q = α², k = 1/(1 + σ²Σq) and v = σ²k, a person's precision matrix is P = diag(q) − v·qqᵀ.
The expected information is P for the means and ½ tr(P ∂Σ P ∂Σ) for the variances; the two are
orthogonal. Sampling weights put it in a sandwich around the cross-products of the scores.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastrt.choices import MAX_HESSIAN_ITEMS
from fastrt.data.core import Data
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks
from fastrt.timing.likelihood import Likelihood, Summary, summarize
from fastrt.timing.speed import block_speed


class Errors(NamedTuple):
    """Of the items, each group's SD and mean, and the covariates' coefficients."""

    alpha: Floats
    beta: Floats
    sd: Any
    mean: Any
    coefficients: Any = ()


class Scores(NamedTuple):
    """Each person's derivatives; the first two by item."""

    by_beta: Any
    by_alpha: Any
    by_variance: Floats
    by_mean: Floats


def dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _sums(summary: Summary, precision: Floats, variances: Any, full: bool) -> tuple[Any, ...]:
    """`variances` are by group, where the rows have groups."""
    items = len(precision)
    singles, on_variance = np.zeros((items, 4)), 0.0
    pairs = np.zeros((2, items, items) if full else 0)
    for rows in summary.rows:
        for cells, mass, groups, *_ in map(rows.take, rows.cells.chunks()):
            seen = cells.matrix(cells.observed())
            total, variance = seen @ precision, variances if groups is None else variances[groups]
            shrink = 1 / (1 + variance * total)
            doubt = variance * shrink
            factors = mass * np.array([np.ones(len(mass)), doubt, doubt**2, shrink**2])
            singles += seen.T @ factors.T
            on_variance += 0.5 * factors[3] @ total**2
            for pair, factor in zip(pairs, factors[1:], strict=False):
                pair += dense(seen.T @ (seen * factor[:, None]))
    return singles.T, pairs, on_variance


def item_information(
    model: Likelihood, alpha: Floats, variances: Any
) -> tuple[Floats, Floats, Floats, float]:
    """On β and on log α; and for one population, on log α with σ², and on σ²."""
    precision = alpha**2
    singles, pairs, on_variance = model.summaries.total(_sums, precision, variances, True)
    products = np.outer(precision, precision)
    on_beta = np.diag(precision * singles[0]) - products * pairs[0]
    own = singles[0] - 2 * precision * singles[1] + precision * model.ridge
    return on_beta, 2 * (np.diag(own) + products * pairs[1]), -precision * singles[3], on_variance


def _information(model: Likelihood, alpha: Floats, variance: float) -> Floats:
    """On (β, log α, σ², μ)."""
    on_beta, on_alpha, crossed, on_variance = item_information(model, alpha, variance)
    items = len(alpha)
    information = np.zeros((2 * items + 2, 2 * items + 2))
    information[:items, :items], information[items:-2, items:-2] = on_beta, on_alpha
    information[items:-2, -2] = information[-2, items:-2] = crossed
    information[:items, -1] = information[-1, :items] = -on_beta.sum(axis=0)
    information[-2, -2], information[-1, -1] = on_variance, on_beta.sum()
    return information


def bank_at(names: list[str], alpha: Floats, beta: Floats) -> ItemBank:
    blank, never = np.where(alpha > 0, 0, np.nan), np.full(len(names), np.inf)
    return ItemBank(names=names, alpha=alpha + blank, beta=beta + blank, time_limit=never)


def person_scores(block: Data, bank: ItemBank, mean: Any, variance: Any) -> Scores:
    """`mean` and `variance` are those of speed, by row or for all."""
    cells, speed = block.cells("times"), block_speed(block, bank, "ml", details=True)
    total, lead = np.nan_to_num(speed.se**-2), np.nan_to_num(speed.tau - mean)
    shrink = 1 / (1 + variance * total)
    own = bank.parameters(cells, "times")[0][cells.items]
    errors = own * cells.by_row(lead * shrink) - cells.holding(speed.details[0]).values
    by_alpha = 1 - errors**2 - own**2 * cells.by_row(variance * shrink)
    by_beta, by_alpha = (cells.matrix(np.nan_to_num(part)) for part in (-own * errors, by_alpha))
    pull = total * lead * shrink
    return Scores(by_beta, by_alpha, 0.5 * (pull**2 - total * shrink), pull)


def _score_products(block: Data, bank: ItemBank, mean: float, variance: float) -> tuple[Floats]:
    """Σ weight² · score · scoreᵀ."""
    products = np.zeros((2 * len(bank) + 2,) * 2)
    for chunk in map(block.take, block.cells("times").chunks()):
        scores = np.column_stack(list(map(dense, person_scores(chunk, bank, mean, variance))))
        products += scores.T @ (scores * chunk.mass(2)[:, None])
    return (products,)


def _squared_weights(block: Data) -> Data:
    return replace(block, weights=None if block.weights is None else block.weights**2)


def own_variances(
    model: Likelihood, alpha: Floats, variances: Any, weighted: Blocks[Data] | None, common: float
) -> Floats:
    """Of β and log α, from each item's own information. `common` is that of the origin."""
    precision = alpha**2
    (seen, doubt, doubt2, _), _, _ = model.summaries.total(_sums, precision, variances, False)
    on_beta = precision * (seen - precision * doubt)
    on_alpha = 2 * (seen - 2 * precision * doubt + precision**2 * doubt2 + precision * model.ridge)
    inflation: Any = 1.0
    with np.errstate(divide="ignore", invalid="ignore"):
        if weighted is not None:
            squared = weighted.map(_squared_weights).map(summarize)
            inflation = squared.total(_sums, precision, 0.0, False)[0][0] / seen
        return np.array([inflation / on_beta + common, inflation / on_alpha])


def item_errors(model: Likelihood, alpha: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Of α and β, from the variances of β and log α: 0 for anchors."""
    variances = np.where(model.free, variances, 0)
    errors = np.sqrt(np.where(model.used & (variances >= 0), variances, np.nan))
    return alpha * errors[1], errors[0]


def standard_errors(
    model: Likelihood, x: Floats, names: list[str], weighted: Blocks[Data] | None
) -> Errors:
    """For one population. `weighted` are the blocks, if they have sampling weights."""
    alpha, beta, sd, mean = model.unpack(x)
    variance, variances = sd * sd, np.full(len(x), np.nan)
    if len(names) > MAX_HESSIAN_ITEMS:
        common = variance / model.summaries.total(lambda summary: (summary.persons,))[0]
        variances[:-2] = own_variances(model, alpha, variance, weighted, common).ravel()
    else:
        moved = np.ix_(model.movable, model.movable)
        information = _information(model, alpha, variance)[moved]
        try:
            covariance = np.linalg.inv(information)
        except np.linalg.LinAlgError:
            covariance = np.full_like(information, np.nan)
        if weighted is not None:
            bank = bank_at(names, alpha, beta)
            products = weighted.total(_score_products, bank, mean, variance)[0]
            covariance = covariance @ products[moved] @ covariance
        variances[model.movable] = np.diag(covariance)
    of_variance, of_mean = np.sqrt(np.abs(variances[-2:]))
    of_sd = of_variance / abs(2 * sd) if abs(sd) >= 1e-5 else np.nan
    return Errors(*item_errors(model, alpha, variances[:-2].reshape(2, -1)), of_sd, of_mean)
