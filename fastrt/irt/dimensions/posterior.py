"""Persons' posteriors: on the whole grid by matrix products, and on a window around each."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastrt.irt.dimensions.grid import Grid
from fastrt.irt.dimensions.kernels.heights import Chunk, fill_heights
from fastrt.irt.dimensions.prior import pairs, polynomial, products
from fastrt.irt.patterns import Patterns
from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.blocks import Blocks

_NEGLIGIBLE = 1e-9  # a node's share of a posterior
# Persons in a chunk, by the number of traits.
WHOLE_ROWS, WINDOW_ROWS = {2: 1024, 3: 128}, {2: 192, 3: 24}
_CHUNK_POINTS = 1 << 22


def window_rows(grid: Grid) -> int:
    """Fewer on a fine grid, whose windows are large."""
    return min(WINDOW_ROWS[grid.prior.ndim], max(_CHUNK_POINTS // grid.prior.size, 2))


def chunks_of(block: Patterns, size: int) -> Blocks[Chunk]:
    rows, runs = len(block.counts), block.packed.first_row
    firsts = np.arange(0, rows, size)
    lasts = np.minimum(firsts + size, rows)
    edges = firsts, lasts, runs.searchsorted(firsts, "right") - 1, runs.searchsorted(lasts)
    return Blocks([Chunk(*own) for own in np.transpose(edges).tolist()])


class Posterior(NamedTuple):
    heights: Floats  # likelihoods, by trait, person and node
    marginals: Floats  # likewise
    logliks: Floats
    moments: Floats  # by person, the means of the `products` of traits, and 1


def _between(prior: Floats, heights: Floats, one: int, other: int) -> Floats:
    """The prior of two traits. Where there is a third, it is by person, given those answers."""
    if prior.ndim == 2:
        return prior.transpose(one, other)
    third, size = 3 - one - other, len(prior)
    turned = prior.transpose(third, one, other).reshape(size, -1)
    return (heights[third] @ turned).reshape(-1, size, size)


def _through(vectors: Floats, between: Floats) -> Floats:
    return vectors @ between if between.ndim == 2 else (vectors[:, None] @ between)[:, 0]


def posterior_of(chunk: Chunk, block: Patterns, grid: Grid) -> Posterior:
    count, size, nodes = grid.prior.ndim, chunk.last - chunk.first, grid.nodes
    lines, shifts = np.empty((count * size, len(nodes))), np.full(size, grid.shift)
    given = block.packed, grid.outcomes, grid.traits, chunk
    fill_heights(*given, grid.table, grid.headroom, lines, shifts)
    heights = lines.reshape(count, size, -1)
    marginals, means = np.empty(heights.shape), dict[tuple[int, int], Floats]()
    for other in range(count):
        one = (other - 1) % count
        between = _between(grid.prior, heights, one, other)
        np.multiply(_through(heights[one], between), heights[other], marginals[other])
        means[other, other] = marginals[other] @ nodes**2
        if (pair := (min(one, other), max(one, other))) not in means:
            means[pair] = (_through(heights[one] * nodes, between) * heights[other]) @ nodes
    total = marginals[0] @ np.ones(len(nodes))
    marginals *= 1 / total[:, None]
    moments = np.array([*(means[at] for at in products(count)), total]) / total
    return Posterior(heights, marginals, np.log(total) + shifts, moments.T)


class Window:
    """Each person's posterior where it matters. A tensor is by person, and then by trait."""

    def __init__(self, chunk: Chunk, block: Patterns, grid: Grid) -> None:
        found, size = posterior_of(chunk, block, grid), len(grid.nodes)
        self.count, inside = grid.prior.ndim, found.marginals > _NEGLIGIBLE
        low, high = inside.argmax(axis=2), size - inside[:, :, ::-1].argmax(axis=2)
        self.widths = tuple((high - low).max(axis=1).tolist())
        self._starts = np.minimum(low, size - np.array(self.widths)[:, None])
        self.at = [
            starts[:, None] + np.arange(width)
            for starts, width in zip(self._starts, self.widths, strict=True)
        ]
        self.theta = [grid.nodes[at] for at in self.at]
        self.chances = sliding_window_view(grid.prior, self.widths)[tuple(self._starts)]
        for trait, at in enumerate(self.at):
            self.chances *= self.spread(np.take_along_axis(found.heights[trait], at, 1), trait)
        self.chances *= self.spread(1 / self.onto(self.chances))

    def spread(self, array: Floats, *traits: int) -> Floats:
        """From an array by person and these traits, one that broadcasts against tensors."""
        widths = (width if trait in traits else 1 for trait, width in enumerate(self.widths))
        return array.reshape(-1, *widths)

    def onto(self, tensor: Floats, *traits: int) -> Floats:
        """Summed over the other traits."""
        axes = "abc"[: self.count]
        return np.einsum(f"n{axes}->n{''.join(axes[trait] for trait in traits)}", tensor)

    def polynomial(self, coefficients: Floats) -> Floats:
        axes = [self.spread(theta, trait) for trait, theta in enumerate(self.theta)]
        return polynomial(coefficients, axes)

    def moments(self, tensor: Floats) -> Floats:
        """The sums of the tensor times the `products` of traits, and times 1."""
        sums = {}
        for one, other in pairs(self.count):
            both, left, right = self.onto(tensor, one, other), self.theta[one], self.theta[other]
            first = both @ right[:, :, None] ** np.arange(3)
            sums[one, one] = np.vdot(first[:, :, 0], left**2)
            sums[one, other] = np.vdot(first[:, :, 1], left)
            sums[other, other] = first[:, :, 2].sum()
        return np.array([*(sums[at] for at in products(self.count)), first[:, :, 0].sum()])

    def gather(self, table: Floats, rows: Ints, trait: int) -> Floats:
        """From a table by node, the `rows` (whose last axis is by person) within the windows."""
        return sliding_window_view(table, self.widths[trait], 1)[rows, self._starts[trait]]

    def scatter(self, table: Floats, rows: Ints, trait: int, amounts: Floats) -> None:
        """Add to what `gather` takes."""
        at = rows[:, :, None] * table.shape[1] + self.at[trait]
        amounts = np.broadcast_to(amounts, at.shape).ravel()
        table += np.bincount(at.ravel(), amounts, table.size).reshape(table.shape)
