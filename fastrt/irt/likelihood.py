"""The marginal likelihood of the 2PL, logit P = intercept + slope·z with z ~ N(0, 1).

θ holds all intercepts and then all slopes.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.irt.old import patterns
from fastrt.irt.old.estep import expectations, item_products
from fastrt.irt.old.information import products
from fastrt.irt.old.quadrature import NODES, grid_table
from fastrt.irt.old.trace import trace_gradient
from fastrt.runtime.arrays import Array, Floats, Ints, frozen
from fastrt.runtime.blocks import Blocks
from fastrt.runtime.compile import parts_for
from fastrt.runtime.simd import LANES

_NO_CURVES = np.zeros((0, 0, 0, 0))


class Patterns(NamedTuple):
    """A block's distinct rows, grouped by the items answered."""

    packed: patterns.Packed
    counts: Floats
    weights: Floats
    tallies: Floats  # by item, the weight of wrong and of right answers


class Totals(NamedTuple):
    tallies: Floats
    persons: float
    mass: float
    answers: float
    lengths: Floats  # how many rows have each number of answers


@lru_cache(maxsize=8)
def _item_keys(items: int) -> Array:
    """High bits tell sets of items apart, middle ones count right answers, low ones tell which.

    Neighbours then have similar posteriors, so a chunk of them needs few nodes.
    """
    keys = np.random.default_rng(0).integers(0, 1 << 63, (items, 3), np.uint64)
    keys[:, 0] = 0
    keys[:, 1] <<= np.uint64(36)
    keys[:, 2] = keys[:, 1] + np.uint64(1 << 26) + (keys[:, 2] >> np.uint64(44))
    return frozen(keys)


def to_patterns(block: Data, numbers: Ints) -> Patterns:
    """`numbers` renumbers the items; -1 leaves one out."""
    cells = block.cells("responses")
    layout, size = cells.layout(), cells.values.size
    rows = layout.rows
    keys, given, kept = np.empty(rows, np.uint64), np.ones((rows, 2)), np.empty((rows, 2))
    for column, values in enumerate((block.counts, block.weights)):
        if values is not None:
            given[:, column] = values
    patterns.sort_keys(layout, _item_keys(len(numbers)), keys)
    answers, items = np.zeros(size + LANES, np.int8), np.empty(size, np.int32)
    index, tallies = np.zeros((rows + 1, 3), np.int64), np.zeros((numbers.max() + 1, 2))
    order = np.argsort(keys)
    rows = patterns.pack(
        layout, frozen(numbers), order, given, (answers, items, index), kept, tallies
    )
    last_answer, last_item, length = index[max(rows - 1, 0)].tolist()
    answers, items = answers[: last_answer + length + LANES], items[: last_item + length]
    counts, weights = kept[:rows].T.copy()
    packed = frozen(answers.copy()), frozen(items.copy()), frozen(index[:rows].copy())
    return Patterns(packed, counts, weights, tallies)


def _totals(block: Patterns) -> tuple[Any, ...]:
    sizes = block.packed[2][:, patterns.SIZE]
    lengths = np.bincount(sizes, minlength=len(block.tallies) + 1)
    counts = block.counts
    return block.tallies, counts.sum(), counts.dot(block.weights), counts.dot(sizes), lengths


def _summed(parts: Floats) -> Floats:
    return parts[0] if len(parts) == 1 else parts.sum(axis=0)


def _expectations(block: Patterns, theta: Floats, table: Floats, curves: bool) -> tuple[Floats]:
    items, nodes = len(theta) // 2, table.shape[1]
    parts = parts_for(len(block.counts), max(2048, items), 4 if curves else 64)
    out = np.zeros((parts, 6, items))
    drawn = np.zeros((parts, 2, items, nodes)) if curves else _NO_CURVES
    expectations(parts, block.packed, block.counts * block.weights, theta, table, out, drawn)
    return (_summed(drawn if curves else out),)


def _item_products(block: Patterns, slope: Floats, table: Floats) -> tuple[Floats]:
    parts = parts_for(len(block.counts), max(2048, len(slope)), 64)
    out = np.zeros((parts, 3, len(slope)))
    item_products(parts, block.packed, block.counts * block.weights, slope, table, out)
    return (_summed(out),)


def _matrix_parts(block: Patterns, items: int) -> int:
    """Each part has its own 2p × 2p sums, so long tests get fewer."""
    return parts_for(len(block.packed[0]), 1 << 15, 32 if items < 100 else 16 if items < 300 else 4)


def _products(
    block: Patterns, slope: Floats, table: Floats, longest: int, weighted: bool
) -> tuple[Floats]:
    masses = (block.counts * block.weights)[None]
    if weighted:
        masses = np.concatenate([masses, masses * block.weights])
    parts, size = _matrix_parts(block, len(slope)), 2 * len(slope)
    out = np.zeros((parts, 1 + len(masses), size, size))
    products(parts, block.packed, masses, slope, table, longest, out)
    return (_summed(out),)


def _trace_gradient(
    block: Patterns, slope: Floats, table: Floats, longest: int, matrices: Floats
) -> tuple[Floats]:
    masses = np.array([block.counts * block.weights, block.weights])
    parts = _matrix_parts(block, len(slope))
    out = np.zeros((parts, 2, len(slope)))
    trace_gradient(parts, block.packed, masses, slope, table, longest, matrices, out)
    return (_summed(out),)


class Terms(NamedTuple):
    """The log-likelihood at θ, its gradient, and each item's complete-data information."""

    theta: Floats
    table: Floats
    loglik: float
    gradient: Floats
    blocks: Floats  # on the intercept, on both, and on the slope


class Likelihood:
    def __init__(self, blocks: Blocks[Patterns], weighted: bool, fineness: float = 1.0) -> None:
        self.blocks, self.weighted, self.fineness = blocks, weighted, fineness
        self.totals = Totals(*blocks.total(_totals))
        self.items = len(self.totals.tallies)
        self.longest = int(np.flatnonzero(self.totals.lengths).max(initial=0))

    def _table(self, theta: Floats) -> Floats:
        return grid_table(theta[: self.items], theta[self.items :], self.longest, self.fineness)

    def terms(self, theta: Floats) -> Terms:
        theta = frozen(theta)
        table = self._table(theta)
        sums = self.blocks.total(_expectations, theta, table, False)[0]
        return Terms(theta, table, math.fsum(sums[5].tolist()), sums[:2].ravel(), sums[2:5])

    def curves(self, theta: Floats) -> tuple[Floats, Floats]:
        """The nodes, and by item and node the expected answers and right answers."""
        table = self._table(frozen(theta))
        return table[NODES], self.blocks.total(_expectations, frozen(theta), table, True)[0]

    def information(self, terms: Terms) -> tuple[Floats, Floats]:
        """The observed information j, and e, the sum of the scores' outer products."""
        items, slope = self.items, terms.theta[self.items :]
        sums = self.blocks.total(_products, slope, terms.table, self.longest, self.weighted)[0]
        sums[0] = sums[1] - sums[0]
        flat = sums.reshape(len(sums), -1)
        diagonals = flat[:, :: 2 * items + 1]
        diagonals[0, :items] += terms.blocks[0]
        diagonals[0, items:] += terms.blocks[2]
        diagonals *= 0.5
        flat[0, items :: 2 * items + 1][:items] += terms.blocks[1]
        sums = sums + sums.transpose(0, 2, 1)
        return sums[0], sums[-1]

    def item_information(self, theta: Floats) -> Floats:
        """Each item's own block of the information, from the products of the scores."""
        theta = frozen(theta)
        return self.blocks.total(_item_products, theta[self.items :], self._table(theta))[0]

    def trace_gradient(self, terms: Terms, sandwich: Floats, inverse: Floats) -> Floats:
        """The gradient of tr(j⁻¹e), given j⁻¹ej⁻¹ and j⁻¹."""
        slope, matrices = terms.theta[self.items :], np.array([sandwich, inverse])
        return self.blocks.total(_trace_gradient, slope, terms.table, self.longest, matrices)[
            0
        ].ravel()
