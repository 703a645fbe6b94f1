"""Levels, each person's posterior chance of being in theirs, and classification accuracy.

Accuracy is the mean of those chances: the share of these persons whose true ability is expected
to lie in the level that they were given.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.irt.coding import bank_scores
from fastrt.irt.counted import Counted, counted_items, sum_answers
from fastrt.irt.kernels.levels import Posteriors, Tilts, chances_above, place_in_levels
from fastrt.model.bank import ItemBank
from fastrt.model.rules import Rules
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.compile import parts_for

_TILTS = 4096
_NO_TILTS = Tilts(-1, 0.0, 1.0, frozen(np.zeros((0, 0))))


@dataclass(frozen=True)
class Accuracy:
    """Sums over persons, by weight."""

    by_cut: Floats  # of the chances of being on the right side
    overall: float
    weight: float

    def __add__(self, other: "Accuracy") -> "Accuracy":
        return Accuracy(
            self.by_cut + other.by_cut, self.overall + other.overall, self.weight + other.weight
        )


class Classified(NamedTuple):
    levels: Ints  # from 0; −1 without an estimate
    chances: Floats
    accuracy: Accuracy


def _tilts(counted: Counted, above: Floats) -> Tilts:
    items, values, _ = counted.chosen
    reach = values[:, 0] * (items.scores - 1)
    sums = np.linspace(reach[reach < 0].sum() - 1, reach[reach > 0].sum() + 1, _TILTS)
    heights = counted.table[-1] + counted.table[items.outcomes[:, 0]].sum(axis=0)
    heights = heights + np.outer(sums, counted.nodes)
    weights = np.exp(heights - heights.max(axis=1, keepdims=True))
    chances = np.einsum("sq,cq->sc", weights, above) / weights.sum(axis=1, keepdims=True)
    return Tilts(len(items), float(sums[0]), float(sums[1] - sums[0]), frozen(chances))


def pattern_chances(data: Data, bank: ItemBank, answers: Ints) -> Floats:
    """By person and cut, the chance of lying above it, given all of their `answers` that count."""
    cells, cuts = (
        bank_scores(data, bank.without_unscored()).cells("responses"),
        bank.rules.theta_cuts,
    )
    if (counted := counted_items(cells, bank)) is None:
        return np.full((len(data), len(cuts)), np.nan)
    items, values, numbers = counted.chosen
    above, tilts = counted.above(cuts), _NO_TILTS
    sums: Floats = np.zeros(0)
    if items.linear and (answers == len(items)).any():
        slopes = np.where(numbers < 0, 0.0, values[numbers, 0])
        key = "tilts", tuple(cells.names), cells.longest
        tilts = bank.remember(key, lambda: _tilts(counted, above))
        sums = sum_answers(cells, slopes, np.zeros(len(slopes)))
    grid = Posteriors(counted.table, counted.score_zero, above, items.concave)
    out, parts = np.empty((len(data), len(cuts))), parts_for(cells.values.size, 1 << 16)
    chances_above(parts, cells.layout(), grid, tilts, frozen(answers), sums, out)
    return out


def classify(theta: Floats, above: Floats, rules: Rules, masses: Floats) -> Classified:
    """A score that equals a cut reaches it."""
    cuts, parts = np.array(list(rules.cut_scores.values())), parts_for(len(theta), 1 << 15)
    levels, chances = np.empty(len(theta), np.int8), np.empty(len(theta))
    totals = np.empty((parts, len(cuts) + 2))
    inputs = map(frozen, (rules.reported(theta), cuts, above, masses))
    place_in_levels(parts, *inputs, levels, chances, totals)
    *by_cut, overall, weight = totals.sum(axis=0).tolist()
    return Classified(levels, chances, Accuracy(np.array(by_cut), overall, weight))
