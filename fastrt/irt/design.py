"""A test's items and groups, and the tables that they give on a grid of abilities."""

from functools import cached_property, lru_cache

import numpy as np

from fastrt.irt.distributions import NORMAL, Distribution
from fastrt.irt.kernels import items as item_kernels
from fastrt.irt.kernels.grid import Extent, grid_bounds
from fastrt.irt.kernels.items import Slots
from fastrt.irt.kernels.posterior import STRETCH
from fastrt.irt.patterns import outcomes_of
from fastrt.irt.tables import table_of_zeros
from fastrt.model import normal
from fastrt.model.items import Items
from fastrt.model.normal import LOG_SD, MEAN
from fastrt.runtime.arrays import Bools, Floats, frozen
from fastrt.runtime.compile import parts_for
from fastrt.runtime.simd import LANES

_STANDARD = Extent(0.0, 0.0, 1.0, 1.0)
_NO_TABLE = frozen(np.zeros((0, 0)))


@lru_cache(maxsize=64)
def _grid(low: float, high: float, spacing: float) -> tuple[Floats, Floats]:
    """The nodes, and the standard normal's log mass at each."""
    count = max(int((high - low) / spacing) // LANES * LANES + LANES, STRETCH)
    nodes = (np.arange(count) - 0.5 * (count - 1)) * spacing + 0.5 * (low + high)
    return frozen(nodes), normal.log_masses(np.zeros((1, 2)), nodes)


class Design:
    """`free` marks the estimated values; see `ParameterMap`. Use `design_of`, which remembers."""

    def __init__(self, items: Items, free: Bools, trait: Distribution) -> None:
        self.trait, self.concave = trait, items.concave and trait.concave
        self.items, self.formulas, self.size = items, items.formulas, len(items)
        self.outcomes = outcomes_of(items, len(free) - len(items))
        self.of_groups = slice(self.outcomes.first[self.size] + 1, None, 2)
        self._own = slice(self.size, None), slice(trait.width)  # the trait's values
        self._own_blocks = *self._own, slice(trait.width)
        self.group_free = free[self._own]
        self.standardised = not self.group_free[:, [MEAN, LOG_SD]].any()
        self.standard = not self.group_free.any()  # and normal
        rows, columns = np.nonzero(free)
        self.parameters, counts = len(rows), free.sum(axis=1)
        widths = counts[self.outcomes.items]
        first_line, self.lines = widths.cumsum() - widths, int(widths.sum())
        arrays = np.append(0, counts.cumsum()), columns.copy(), np.arange(len(rows)), first_line
        self.slots = Slots(*map(frozen, arrays))
        self._group_lines = (first_line[self.of_groups, None] + self.group_free.cumsum(1) - 1)[
            self.group_free
        ]
        # Where each item's own block lies among the blocks of all values, and in a whole matrix.
        places, pairs = free.cumsum().reshape(free.shape) - 1, free[:, :, None] & free[:, None]
        self.places = np.where(free, places, -1)
        self.shape_places = self.places[self.size :, LOG_SD + 1 : trait.width].ravel()
        self.in_blocks = np.flatnonzero(pairs)
        self.in_matrix = (places[:, :, None] * len(rows) + places[:, None])[pairs]

    def _parts(self, nodes: Floats) -> int:
        return parts_for(len(self.outcomes.items) * len(nodes), 1 << 16, 16)

    def grid(
        self, values: Floats, longest: int, fineness: float, extent: Extent = _STANDARD
    ) -> tuple[Floats, Floats]:
        """Nodes for persons with up to `longest` answers, and each group's log mass at them.

        `extent` is that of the persons' own priors, where they replace the standard one.
        """
        own = values[self.size :]
        if not self.standard:
            extent = self.trait.extent(own)
        nodes, masses = _grid(*grid_bounds(self.formulas, values, extent, longest, fineness))
        return nodes, masses if self.standard else self.trait.log_masses(own, nodes)

    def tabulate(
        self, values: Floats, longest: int, fineness: float, extent: Extent = _STANDARD
    ) -> tuple[Floats, Floats]:
        """The `grid`'s nodes, and the log-chances by outcome."""
        nodes, masses = self.grid(values, longest, fineness, extent)
        table = table_of_zeros(len(self.outcomes.items), len(nodes))
        item_kernels.log_chances(self._parts(nodes), self.formulas, values, nodes, table)
        table[self.of_groups] = masses
        return nodes, frozen(table)

    def differentiate(
        self, values: Floats, nodes: Floats, counts: Floats, table: Floats = _NO_TABLE
    ) -> tuple[Floats, Floats]:
        """By value, the gradient of Σ counts·log-chance; and by row of values, its negative
        Hessian. Given the `table`, the latter is the expected one."""
        gradient, blocks = np.zeros(values.shape), np.zeros((*values.shape, values.shape[1]))
        item_kernels.differentiate(
            self._parts(nodes), self.formulas, values, nodes, counts, table, gradient, blocks
        )
        own, present = values[self.size :], counts[self.of_groups]
        if self.standard:
            mass = present.sum()
            blocks[-1, MEAN, MEAN], blocks[-1, LOG_SD, LOG_SD] = mass, 2 * mass
            return gradient, blocks
        found = self.trait.derivatives(own, nodes, 2)
        gradient[self._own] = np.einsum("gaq,gq->ga", found.first, present)
        if table.size:
            present = np.exp(table[self.of_groups]) * present.sum(axis=1, keepdims=True)
        blocks[self._own_blocks] = -np.einsum("gabq,gq->gab", found.second, present)
        return gradient, blocks

    def moves(self, values: Floats) -> Floats:
        """How the values change when the trait shifts, and when it stretches, to no effect."""
        moves, size = np.zeros((2, *values.shape)), self.size
        np.multiply(self.items.shifts, values[:size, :1], moves[0, :size])
        moves[1, :, 0], moves[0, size:, MEAN], moves[1, size:, LOG_SD] = values[:, 0], -1.0, -1.0
        if not self.standard:
            moves[1, size:, MEAN] *= -1
        return moves

    @cached_property
    def unit_moves(self) -> Floats:
        return self.moves(np.ones(self.places.shape))

    def score_lines(self, values: Floats, nodes: Floats) -> Floats:
        lines = table_of_zeros(self.lines, len(nodes))
        item_kernels.score_lines(self.formulas, self.slots, values, nodes, lines)
        if not self.standard:
            first = self.trait.derivatives(values[self.size :], nodes, 1).first
            lines[self._group_lines] = first[self.group_free]
        return frozen(lines)

    def own_blocks(self, matrix: Floats) -> Floats:
        """From a matrix over the parameters, each row of values' own block; 0 where fixed."""
        blocks = np.zeros((*self.places.shape, self.places.shape[1]))
        blocks.put(self.in_blocks, matrix.take(self.in_matrix))
        return blocks

    def hessian_traces(self, values: Floats, nodes: Floats, matrix: Floats) -> Floats:
        table = table_of_zeros(len(self.outcomes.items), len(nodes))
        item_kernels.hessian_traces(self.formulas, self.slots, values, nodes, matrix, table)
        if not self.standard:
            second = self.trait.derivatives(values[self.size :], nodes, 2).second
            own = self.own_blocks(matrix)[self._own_blocks]
            table[self.of_groups] = np.einsum("gab,gabq->gq", own, second)
        return frozen(table)

    def third_order(
        self,
        values: Floats,
        nodes: Floats,
        matrix: Floats,
        counts: Floats,
        pushes: Floats,
        pulls: Floats,
    ) -> Floats:
        """By value, the gradient of Σ counts·tr(matrix·H) + pushes·log-chance + 2·pulls·g."""
        gradient = np.zeros(values.shape)
        item_kernels.third_order(
            self.formulas, self.slots, values, nodes, matrix, counts, pushes, pulls, gradient
        )
        if not self.standard:
            found = self.trait.derivatives(values[self.size :], nodes, 3)
            own, pulled = self.own_blocks(matrix)[self._own_blocks], np.zeros(found.first.shape)
            pulled[self.group_free] = pulls[self._group_lines]
            gradient[self._own] = (
                np.einsum("gab,gabcq,gq->gc", own, found.third, counts[self.of_groups])
                + np.einsum("gcq,gq->gc", found.first, pushes[self.of_groups])
                + 2 * np.einsum("gacq,gaq->gc", found.second, pulled)
            )
        return gradient


@lru_cache(maxsize=8)
def _design(items: Items, free: bytes, trait: Distribution) -> Design:
    return Design(items, np.frombuffer(free, bool).reshape(-1, items.shifts.shape[1]), trait)


def design_of(items: Items, free: Bools, trait: Distribution = NORMAL) -> Design:
    return _design(items, free.tobytes(), trait)
