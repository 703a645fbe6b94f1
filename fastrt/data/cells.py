"""One measure, times or responses, for a block of persons: dense or sparse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastrt.runtime.arrays import Array, Bools, Floats, Ints, frozen


class Layout(NamedTuple):
    """Cells as kernels take them."""

    values: Array  # flat
    items: Ints
    starts: Ints  # of the rows; empty if dense
    rows: int
    longest: int  # the most cells in a row
    row_step: int
    cell_step: int


_DENSE: Ints = frozen(np.zeros(0, np.int64))
_CHUNK_CELLS = 1 << 18


@lru_cache(maxsize=32)
def _numbering(width: int) -> tuple[Ints, list[str]]:
    return frozen(np.arange(width, dtype=np.int32)), [str(item + 1) for item in range(width)]


@dataclass(eq=False, slots=True)
class Cells:
    """Each person's values, in the order in which they saw the items.

    Dense: `values` is persons by columns, and `items` numbers the columns. Sparse: `values` is
    flat, `items` numbers each value, and row r owns `starts[r]:starts[r + 1]`. Item numbers
    index `names`. Times are seconds, with NaN or 0 for missing; responses are int8, with -1.
    """

    values: Array
    names: list[str]
    items: Ints
    starts: Ints = field(default_factory=lambda: _DENSE)
    named: bool = True

    @classmethod
    def dense(cls, values: Array, names: Sequence[str] | None = None) -> "Cells":
        items, numbers = _numbering(values.shape[1])
        if not values.flags.forc or not values.flags.aligned:
            values = values.copy()
        return cls(values, list(names) if names else numbers, items, _DENSE, bool(names))

    @property
    def sparse(self) -> bool:
        return self.values.ndim == 1

    @property
    def rows(self) -> int:
        return len(self.starts) - 1 if self.sparse else len(self.values)

    @property
    def longest(self) -> int:
        return int(np.diff(self.starts).max(initial=0)) if self.sparse else self.values.shape[1]

    @property
    def blank(self) -> float:
        return -1 if self.values.dtype == np.int8 else np.nan

    def layout(self) -> Layout:
        flat = frozen(self.values.ravel("K"))
        if self.sparse:
            items, starts = frozen(self.items), frozen(self.starts)
            return Layout(flat, items, starts, self.rows, self.longest, 0, 1)
        rows, width = self.values.shape
        row_step, cell_step = (width, 1) if self.values.flags.c_contiguous else (1, rows)
        return Layout(flat, frozen(self.items), _DENSE, rows, width, row_step, cell_step)

    def observed(self) -> Bools:
        return self.values >= 0 if self.values.dtype == np.int8 else self.values > 0

    def holding(self, values: Array) -> "Cells":
        """Other values in the same places. Flat ones are in the order of `layout`."""
        if values.ndim < self.values.ndim:
            order: Any = "C" if self.values.flags.c_contiguous else "F"
            values = values.reshape(self.values.shape, order=order)
        return replace(self, values=values)

    def take(self, rows: Ints) -> "Cells":
        if not self.sparse:
            return replace(self, values=self.values[rows])
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], np.cumsum(counts)])
        picked = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], counts)
        return replace(self, values=self.values[picked], items=self.items[picked], starts=starts)

    def chunks(self) -> Iterator[Ints]:
        """Runs of rows small enough for NumPy's temporary arrays to stay in the cache."""
        step = max(256, _CHUNK_CELLS * self.rows // max(self.values.size, 1))
        for first in range(0, self.rows, step):
            yield np.arange(first, min(first + step, self.rows))

    def renumbered(self, names: list[str]) -> "Cells":
        """The same cells, with item numbers that index `names`."""
        if names == self.names:
            return self
        numbers = {name: number for number, name in enumerate(names)}
        mapping = np.array([numbers[name] for name in self.names], np.int32)
        return replace(self, names=names, items=mapping[self.items])

    def by_row(self, per_row: Array) -> Array:
        """One value for each person, spread so that it broadcasts against `values`."""
        return np.repeat(per_row, np.diff(self.starts)) if self.sparse else per_row[:, None]

    def matrix(self, values: Array) -> Any:
        """Values shaped like `values` as a persons-by-items matrix, with zeros elsewhere."""
        shape = (self.rows, len(self.names))
        if self.sparse:
            from scipy.sparse import csr_array

            return csr_array((values.astype(float), self.items.copy(), self.starts), shape)
        if np.array_equal(self.items, np.arange(shape[1])):
            return values.astype(float, copy=False)
        matrix = np.zeros(shape)
        matrix[:, self.items] = values
        return matrix

    def item_sums(self, values: Array) -> Floats:
        amounts = values if self.sparse else values.sum(axis=0)
        return np.bincount(self.items, amounts, len(self.names)).astype(float)

    def row_counts(self, marked: Bools) -> Ints:
        """How many of each row's cells are marked."""
        if self.sparse:
            return np.diff(np.append(0, marked.cumsum())[self.starts])
        return marked.sum(axis=1)

    def place(self, wrong: Bools) -> tuple[int, int, Any]:
        """The row, item number and value of the first cell that `wrong` marks."""
        index = np.unravel_index(np.argmax(wrong), wrong.shape)
        row = np.searchsorted(self.starts, index[0], "right") - 1 if self.sparse else index[0]
        return int(row), int(self.items[index[-1]]), self.values[index]

    def scattered(self, values: Array) -> Floats:
        """Values shaped like `values` as a persons-by-items array, with NaN elsewhere."""
        array = np.full((self.rows, len(self.names)), np.nan)
        array[self.by_row(np.arange(self.rows)), self.items] = values
        return array

    def in_order(self) -> Floats:
        """Persons by positions in the test, with NaN for missing."""
        values = np.where(self.observed(), self.values, np.nan)
        if not self.sparse:
            return values
        array = np.full((self.rows, self.longest), np.nan)
        array[np.arange(self.longest) < np.diff(self.starts)[:, None]] = values
        return array

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        array = self.scattered(np.where(self.observed(), self.values, np.nan))
        return array.astype(dtype or float, copy=False)

    def as_sparse(self) -> "Cells":
        """The observed cells alone."""
        seen = self.observed()
        if self.sparse:
            starts = np.append(0, seen.cumsum())[self.starts]
        else:
            starts = np.append(0, seen.sum(axis=1).cumsum())
        items = np.broadcast_to(self.items, seen.shape)[seen]
        return replace(self, values=self.values[seen], items=items, starts=starts)

    @staticmethod
    def stack(blocks: Sequence["Cells"]) -> "Cells":
        """Blocks one below the other. Each row keeps its own order of items."""
        if len(blocks) == 1:
            return blocks[0]
        names = list(dict.fromkeys(name for block in blocks for name in block.names))
        blocks = [block.renumbered(names) for block in blocks]
        first = blocks[0]
        if all(not block.sparse and np.array_equal(block.items, first.items) for block in blocks):
            return replace(first, values=np.concatenate([block.values for block in blocks]))
        blocks = [block.as_sparse() for block in blocks]
        counts = np.concatenate([[0], *(np.diff(block.starts) for block in blocks)])
        values = np.concatenate([block.values for block in blocks])
        items = np.concatenate([block.items for block in blocks])
        return Cells(values, names, items, np.cumsum(counts))
