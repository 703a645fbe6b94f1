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
from fastrt.irt.kernels.bundles import Bundles
from fastrt.irt.kernels.levels import (
    Posteriors,
    Tilts,
    bundled_chances_above,
    chances_above,
    place_in_levels,
)
from fastrt.irt.kernels.means import Grid
from fastrt.irt.scorers import bundles_of
from fastrt.model.bank import ItemBank
from fastrt.model.rules import Rules
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.compile import parts_for

_TILTS = 4096
_MOSTLY = 0.8  # With this share of rows complete, tilts are quicker than bundles.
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


def _bundles(counted: Counted, columns: Ints) -> Bundles | None:
    chosen, table = counted.chosen, counted.table
    grid = Grid(counted.nodes, table[-1], table, counted.score_zero, np.zeros(0), counted.concave)
    return bundles_of(chosen, grid, columns)


def pattern_chances(data: Data, bank: ItemBank, answers: Ints) -> Floats:
    """By person and cut, the chance of lying above it, given all of their `answers` that count."""
    cells, cuts = (
        bank_scores(data, bank.without_unscored()).cells("responses"),
        bank.rules.theta_cuts,
    )
    if (counted := counted_items(cells, bank)) is None:
        return np.full((len(data), len(cuts)), np.nan)
    items, values, numbers = counted.chosen
    above, tilts, layout = counted.above(cuts), _NO_TILTS, cells.layout()
    out, parts = np.empty((len(data), len(cuts))), parts_for(cells.values.size, 1 << 16)
    key = tuple(cells.names), cells.longest
    complete = np.count_nonzero(answers == len(items)) if items.linear else 0
    if not cells.sparse and complete < _MOSTLY * len(data):
        [bundles] = bank.remember(
            ("level bundles", key, cells.items.tobytes()), lambda: [_bundles(counted, cells.items)]
        )
        if bundles is not None:
            bundled_chances_above(parts, layout, bundles, above, out)
            return out
    sums: Floats = np.zeros(0)
    if complete:
        slopes = np.where(numbers < 0, 0.0, values[numbers, 0])
        tilts = bank.remember(("tilts", key), lambda: _tilts(counted, above))
        sums = sum_answers(cells, slopes, np.zeros(len(slopes)))
    grid = Posteriors(counted.table, counted.score_zero, above, counted.concave)
    chances_above(parts, layout, grid, tilts, frozen(answers), sums, out)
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
