"""A test's reliability: Cronbach's alpha, and the marginal reliability of its abilities."""

from typing import NamedTuple

import numpy as np

from fastrt.choices import MAX_HESSIAN_ITEMS
from fastrt.data.core import Data
from fastrt.errors import InputError
from fastrt.irt.ability import estimate_ability
from fastrt.irt.fit import fit_irt
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.blocks import Blocks

_FEWEST_TOGETHER = 10


class Figure(NamedTuple):
    """A value and how it was found, or None and why."""

    value: float | None
    note: str

    def line(self, name: str) -> str:
        if self.value is None:
            return f"{name} is not given: {self.note.rstrip('.')}."
        return f"{name} is {self.value:.3f}{self.note}."


def _alpha(items: int, variances: float, total: float, note: str) -> Figure:
    if not total > 1e-12:
        return Figure(None, "the total scores do not vary")
    return Figure(float(items / (items - 1) * (1 - variances / total)), note)


def _total_moments(block: Data) -> tuple[Floats]:
    cells = block.cells("responses")
    totals = cells.matrix(np.maximum(cells.values, 0)).sum(axis=1)
    mass = block.mass() * (cells.row_counts(cells.observed()) > 0)
    return (np.array([mass @ totals**power for power in range(3)]),)


def complete_alpha(blocks: Blocks[Data], variances: Floats) -> Figure:
    """For persons who answered every item or none."""
    weight, first, second = blocks.total(_total_moments)[0]
    return _alpha(len(variances), variances.sum(), second / weight - (first / weight) ** 2, "")


def _pair_sums(block: Data, numbers: dict[str, int]) -> tuple[Floats]:
    cells, sums = block.cells("responses"), np.zeros((4, len(numbers), len(numbers)))
    own = np.array([numbers[name] for name in cells.names])
    for rows in cells.chunks():
        chunk = cells.take(rows)
        seen, scores = chunk.matrix(chunk.observed()), chunk.matrix(np.maximum(chunk.values, 0))
        mass, count = block.mass()[rows, None], block.mass(0)[rows, None]
        factors = (seen * count, seen), (seen * mass, seen), (scores * mass, seen)
        for total, (left, right) in zip(sums, [*factors, (scores * mass, scores)], strict=True):
            product = left.T @ right
            total[np.ix_(own, own)] += product.toarray() if chunk.sparse else product
    return (sums,)


def pairwise_alpha(blocks: Blocks[Data], numbers: dict[str, int], used: Ints) -> Figure:
    """Each covariance comes from those who answered both items. `used` numbers the items."""
    if len(numbers) > MAX_HESSIAN_ITEMS:
        return Figure(None, f"with missing answers it takes at most {MAX_HESSIAN_ITEMS} items")
    count, weight, first, second = blocks.total(_pair_sums, numbers)[0][:, used][:, :, used]
    if count.min() < min(_FEWEST_TOGETHER, max(2, count.max() / 2)) or not weight.min() > 0:
        return Figure(None, "some pairs of items were seldom or never answered together")
    covariances = (second - first * first.T / weight) / weight * count / (count - 1)
    note = ", from the persons who answered each pair of items"
    return _alpha(len(used), covariances.trace(), covariances.sum(), note)


def _ability_moments(block: Data, bank: ItemBank) -> tuple[Floats]:
    ability = estimate_ability(block, bank)
    scored = ability.n_items > 0
    theta, se = ability.theta[scored], ability.se[scored]
    return (np.array([theta**0, theta, theta**2, se**2]) @ block.mass()[scored],)


def marginal_reliability(blocks: Blocks[Data], bank: ItemBank | None, model: str) -> Figure:
    """The variance of the EAP abilities, over that and their mean squared error."""
    note = ", under the bank"
    if bank is None:
        try:
            fit = fit_irt(blocks, model, as_is="booklets")
        except InputError as error:
            return Figure(None, f"the {model} model cannot be fitted. {error}")
        if not fit.converged:
            return Figure(None, fit.message)
        bank, note = fit.bank, f", under the {model} model"
    weight, *sums = blocks.total(_ability_moments, bank)[0]
    mean, square, noise = np.array(sums) / weight
    if not square - mean**2 > 1e-12:
        return Figure(None, "the abilities do not vary")
    return Figure(float((square - mean**2) / (square - mean**2 + noise)), note)
