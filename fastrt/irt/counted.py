"""The items that count among a block's, their raw score, and their chances on a grid."""

from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.irt.kernels.levels import answer_sums
from fastrt.irt.scorers import tabulated
from fastrt.model.bank import ItemBank
from fastrt.model.responses import Selection
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.compile import parts_for

_FINENESS = 1.6  # The chance of passing a cut is then within 1e-5.


class Marking(NamedTuple):
    """By item: an answer adds sign·code + offset to the raw score. All 0 if it does not count."""

    signs: Floats
    offsets: Floats
    lowest: Floats  # the least that it adds
    points: Ints  # by score, what it adds beyond that


class Counted(NamedTuple):
    """Arrays by item follow the names of the cells."""

    chosen: Selection
    marking: Marking
    score_zero: Ints  # by item, the outcome of score 0; −1 if it does not count
    nodes: Floats
    table: Floats  # log-chances by outcome and node; the last row is the prior's
    concave: bool  # whether every log posterior is

    def above(self, cuts: Floats) -> Floats:
        return weights_above(self.nodes, cuts)


def weights_above(nodes: Floats, cuts: Floats) -> Floats:
    """By cut and node, the weights that integrate a density from that cut upwards.

    They integrate its sinc interpolant, which is all but exact on a grid as fine as this.
    """
    from scipy.special import sici

    distances = (nodes - cuts[:, None]) / (nodes[1] - nodes[0])
    return frozen(0.5 + sici(np.pi * distances)[0] / np.pi)


def _marking(bank: ItemBank, matched: Ints | slice) -> Marking:
    """A rating with a negative slope is reversed. A wrong answer never earns a point."""
    model, rows = bank.responses, np.arange(len(bank))[matched]
    signs, offsets, lowest = np.zeros((3, len(rows)))
    points = np.zeros((len(rows), model.scores.max()), np.int64)
    for item in np.flatnonzero(model.used[rows]):
        codes = np.array(model.categories[rows[item]])
        turned = len(codes) > 2 and model.slope[rows[item]] < 0
        signs[item], offsets[item] = (-1, codes[0] + codes[-1]) if turned else (1, 0)
        lowest[item] = codes[0]
        points[item, : len(codes)] = signs[item] * codes + offsets[item] - codes[0]
    return Marking(*map(frozen, (signs, offsets, lowest, points)))


def counted_items(cells: Cells, bank: ItemBank) -> Counted | None:
    """None if no item counts."""
    bank = bank.without_unscored()
    matched, longest = bank.match(cells, "responses"), cells.longest

    def make() -> Counted | None:
        if (chosen := bank.responses.select(matched)) is None:
            return None
        prior, shape = bank.population.prior, bank.population.shape
        _, nodes, table = tabulated(chosen, prior, longest, _FINENESS, shape)
        zero = np.where(chosen.numbers < 0, -1, chosen.items.outcomes[chosen.numbers, 0])
        concave = chosen.items.concave and shape is None
        return Counted(chosen, _marking(bank, matched), frozen(zero), nodes, table, concave)

    key = None if isinstance(matched, slice) else matched.tobytes()
    return bank.remember(("counted", key, longest), make)


def sum_answers(cells: Cells, factors: Floats, offsets: Floats) -> Floats:
    """Σ factor·value + offset over each row's answers. Both are by item."""
    out, parts = np.empty(cells.rows), parts_for(cells.values.size, 1 << 18)
    answer_sums(parts, cells.layout(), frozen(factors), frozen(offsets), out)
    return out


def raw_scores(codes: Cells, bank: ItemBank) -> Floats:
    """The sum of each person's codes, as typed, over the items that count."""
    if (counted := counted_items(codes, bank)) is None:
        return np.zeros(codes.rows)
    return sum_answers(codes, counted.marking.signs, counted.marking.offsets)
