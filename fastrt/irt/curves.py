"""A bank's item curves with their derivatives, and what a sample's posteriors say about them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.irt import sums
from fastrt.irt.coding import bank_scores
from fastrt.irt.likelihood import totals_of
from fastrt.irt.patterns import Patterns, kept_patterns, to_patterns
from fastrt.irt.scorers import tabulated
from fastrt.model.bank import ItemBank
from fastrt.model.items import Shape, formula
from fastrt.model.responses import Selection
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.blocks import Blocks

# Items are traced in groups, whose scores times values add up to at most this.
_LINES_AT_ONCE = 4096


class Trace(NamedTuple):
    """Items by scores by abilities."""

    chances: Floats
    rises: Floats  # of the log-chances, by slope·θ
    gradients: Floats  # of the log-chances, with a second axis for the item's values; or empty

    @property
    def information(self) -> Floats:
        """On slope·θ; items by abilities."""
        return (self.chances * self.rises**2).sum(axis=1)


class Alike(NamedTuple):
    """Some of a bank's items that have one shape."""

    shape: Shape
    rows: Ints
    values: Floats  # slope, steps and the logits of the extras

    @property
    def shift(self) -> Floats:
        return formula(self.shape).shift

    def moved(self, level: Floats, tilt: Floats, pivot: Floats) -> "Alike":
        """With level + tilt·(θ − pivot) added to slope·θ."""
        values = self.values + np.outer(level - tilt * pivot, self.shift)
        values[:, 0] += tilt
        return self._replace(values=values)

    def trace(self, theta: Floats, gradients: bool = False) -> Trace:
        own, trait = formula(self.shape), np.outer(self.values[:, 0], theta)
        offsets = own.forms[:, 1:] @ self.values[:, 1:].T
        forms = offsets[:, :, None] + own.forms[:, :1, None] * trait
        wanted = own.forms.T[: None if gradients else 1]
        # By sum of the formula: its logarithm, and then that one's derivatives.
        by_sum, first = np.empty((len(own.lengths), 1 + len(wanted), *trait.shape)), 0
        for found, length in zip(by_sum, own.lengths, strict=True):
            terms = slice(first, first + length)
            first += length
            found[0] = forms[terms].max(axis=0)
            if length == 1:
                found[1:] = wanted[:, terms, None]
                continue
            shares = own.signs[terms, None, None] * np.exp(forms[terms] - found[0])
            total = shares.sum(axis=0)
            found[0] += np.log(total)
            found[1:] = np.tensordot(wanted[:, terms], shares, 1) / total
        lines = np.tensordot(own.powers.T, by_sum, 1).transpose(2, 1, 0, 3)
        rises = lines[:, 1].copy()
        lines[:, 1] *= theta
        return Trace(np.exp(lines[:, 0]), rises, lines[:, 1:] if gradients else lines[:, :0])


def alike_items(bank: ItemBank) -> Iterator[Alike]:
    """All but those that are set aside, in groups that are small enough to trace."""
    if not bank.responses.used.any():
        return
    (items, values, _), rows = _selected(bank), np.flatnonzero(bank.responses.used)
    for shape, members in zip(items.shapes, items.members, strict=True):
        size = len(formula(shape).shift)
        own_rows, own_values = rows[members], values[members, :size]
        most = _LINES_AT_ONCE // (shape.scores * size) + 1
        for first in range(0, len(own_rows), most):
            yield Alike(shape, own_rows[first : first + most], own_values[first : first + most])


def _selected(bank: ItemBank) -> Selection:
    chosen = bank.remember("all responses", bank.responses.select)
    assert chosen is not None
    return chosen


def _patterns(block: Data, bank: ItemBank) -> Patterns:
    chosen, cells = _selected(bank), block.cells("responses")
    numbers = chosen.numbers[bank.match(cells, "responses")]
    return to_patterns(bank_scores(block, bank), chosen.items, numbers)


class Curves:
    """A sample's answers to the items of a bank."""

    def __init__(self, blocks: Blocks[Data], bank: ItemBank) -> None:
        self._items = _selected(bank).items
        self._blocks = kept_patterns(blocks.map(_patterns, bank), self._items)
        lengths = totals_of(self._blocks, self._items).lengths
        self._longest = int(np.flatnonzero(lengths).max(initial=1))

    def counts(self, bank: ItemBank, mean: float, sd: float) -> tuple[Floats, Floats]:
        """Abilities, and the expected weight of the answers by item, score and ability.

        `bank` has the same items with any parameters, and its population gives the shape.
        """
        items, shape = self._items, bank.population.shape
        outcomes, nodes, table = tabulated(_selected(bank), (mean, sd), self._longest, 1.0, shape)
        concave = items.concave and shape is None
        found = self._blocks.total(sums.counts_and_loglik, outcomes, table, concave)[0]
        found[outcomes.first[:-1]] = 0
        counts = np.zeros((len(bank), items.outcomes.shape[1], len(nodes)))
        counts[bank.responses.used] = np.maximum(found[items.outcomes], 0)
        return nodes, counts
