"""What a sample's posteriors say about each item's curves, under given parameters."""

import numpy as np

from fastrt.data.core import Data
from fastrt.irt import sums
from fastrt.irt.coding import bank_scores
from fastrt.irt.likelihood import totals_of
from fastrt.irt.patterns import Patterns, kept_patterns, to_patterns
from fastrt.irt.scorers import tabulated
from fastrt.model.bank import ItemBank
from fastrt.model.responses import Selection
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks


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

        `bank` has the same items with any parameters, and abilities are N(mean, sd²).
        """
        items = self._items
        outcomes, nodes, table = tabulated(_selected(bank), (mean, sd), self._longest, 1.0)
        found = self._blocks.total(sums.counts_and_loglik, outcomes, table, items.concave)[0]
        found[outcomes.first[:-1]] = 0
        counts = np.zeros((len(bank), items.outcomes.shape[1], len(nodes)))
        counts[bank.responses.used] = np.maximum(found[items.outcomes], 0)
        return nodes, counts
