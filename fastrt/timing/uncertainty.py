"""Standard errors of lognormal item parameters.

With q = α², k = 1/(1 + σ²Σq) and v = σ²k, a person's precision matrix is P = diag(q) − v·qqᵀ.
The expected information is P for the means and ½ tr(P ∂Σ P ∂Σ) for the variances; the two are
orthogonal. Sampling weights put it in a sandwich around the cross-products of the scores.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fastrt.choices import MAX_HESSIAN_ITEMS
from fastrt.data.core import Data
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks
from fastrt.timing.likelihood import Likelihood, Summary, summarize
from fastrt.timing.speed import block_speed


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _sums(summary: Summary, precision: Floats, variance: float, full: bool) -> tuple[Any, ...]:
    items = len(precision)
    singles, on_variance = np.zeros((items, 4)), 0.0
    pairs = np.zeros((2, items, items) if full else 0)
    for cells, masses in summary.rows:
        for rows in cells.chunks():
            chunk, mass = cells.take(rows), masses[rows]
            seen = chunk.matrix(chunk.observed())
            total = seen @ precision
            shrink = 1 / (1 + variance * total)
            doubt = variance * shrink
            factors = mass * np.array([np.ones(len(rows)), doubt, doubt**2, shrink**2])
            singles += seen.T @ factors.T
            on_variance += 0.5 * factors[3] @ total**2
            for pair, factor in zip(pairs, factors[1:], strict=False):
                pair += _dense(seen.T @ (seen * factor[:, None]))
    return singles.T, pairs, on_variance


def _information(model: Likelihood, alpha: Floats, variance: float) -> Floats:
    """On (β, log α, σ², μ)."""
    precision, items = alpha**2, len(alpha)
    singles, pairs, on_variance = model.summaries.total(_sums, precision, variance, True)
    products = np.outer(precision, precision)
    on_beta = np.diag(precision * singles[0]) - products * pairs[0]
    on_alpha = 2 * (np.diag(singles[0] - 2 * precision * singles[1]) + products * pairs[1])
    information = np.zeros((2 * items + 2, 2 * items + 2))
    information[:items, :items], information[items:-2, items:-2] = on_beta, on_alpha
    information[items:-2, -2] = information[-2, items:-2] = -precision * singles[3]
    information[:items, -1] = information[-1, :items] = -on_beta.sum(axis=0)
    information[-2, -2], information[-1, -1] = on_variance, on_beta.sum()
    return information + np.diag(np.r_[np.zeros(items), 2 * precision * model.ridge, 0, 0])


def _score_products(block: Data, bank: ItemBank, variance: float) -> tuple[Floats]:
    """Σ weight² · score · scoreᵀ. The bank's β have μ taken off."""
    alpha = bank.parameters(block.cells("times"), "times")[0]
    products = np.zeros((2 * len(alpha) + 2,) * 2)
    for rows in block.cells("times").chunks():
        chunk = block.take(rows)
        cells, speed = chunk.cells("times"), block_speed(chunk, bank, "ml", details=True)
        total, tau = np.nan_to_num(speed.se**-2), np.nan_to_num(speed.tau)
        shrink = 1 / (1 + variance * total)
        own = alpha[cells.items]
        errors = own * cells.by_row(tau * shrink) - cells.holding(speed.details[0]).values
        by_alpha = 1 - errors**2 - own**2 * cells.by_row(variance * shrink)
        by_item = [_dense(cells.matrix(np.nan_to_num(part))) for part in (-own * errors, by_alpha)]
        pull = total * tau * shrink
        scores = np.column_stack([*by_item, 0.5 * (pull**2 - total * shrink), pull])
        products += scores.T @ (scores * chunk.mass(2)[:, None])
    return (products,)


def _squared_weights(block: Data) -> Summary:
    return summarize(replace(block, weights=None if block.weights is None else block.weights**2))


def _diagonal_variances(
    model: Likelihood, alpha: Floats, variance: float, weighted: Blocks[Data] | None
) -> Floats:
    """Each item's own information, plus the doubt about the sample's mean speed."""
    precision = alpha**2
    (seen, doubt, doubt2, _), _, _ = model.summaries.total(_sums, precision, variance, False)
    on_beta = precision * (seen - precision * doubt)
    on_alpha = 2 * (seen - 2 * precision * doubt + precision**2 * doubt2 + precision * model.ridge)
    persons = model.summaries.total(lambda summary: (summary.persons,))[0]
    inflation: Any = 1.0
    with np.errstate(divide="ignore", invalid="ignore"):
        if weighted is not None:
            squared = weighted.map(_squared_weights).total(_sums, precision, variance, False)
            inflation = squared[0][0] / seen
        return np.concatenate([inflation / on_beta + variance / persons, inflation / on_alpha])


def standard_errors(
    model: Likelihood, x: Floats, names: list[str], weighted: Blocks[Data] | None
) -> tuple[Floats, Floats]:
    """Of α and β: 0 for anchors. `weighted` are the blocks, if they have sampling weights."""
    alpha, beta, sd, mean = model.unpack(x)
    variance, items = sd * sd, len(names)
    if items > MAX_HESSIAN_ITEMS:
        variances = _diagonal_variances(model, alpha, variance, weighted)
    else:
        moved = np.ix_(model.movable, model.movable)
        information = _information(model, alpha, variance)[moved]
        try:
            covariance = np.linalg.inv(information)
        except np.linalg.LinAlgError:
            covariance = np.full_like(information, np.nan)
        if weighted is not None:
            blank = np.where(model.used, 0, np.nan)
            bank = ItemBank(names=names, alpha=alpha + blank, beta=beta - mean + blank)
            products = weighted.total(_score_products, bank, variance)[0]
            covariance = covariance @ products[moved] @ covariance
        variances = np.zeros(len(x))
        variances[model.movable] = np.diag(covariance)
    variances = np.where(model.free, variances[: 2 * items].reshape(2, items), 0)
    errors = np.sqrt(np.where(model.used & (variances >= 0), variances, np.nan))
    return alpha * errors[1], errors[0]
