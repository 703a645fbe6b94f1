"""Where each time or answer stands in its person's test. A missing one leaves a gap.

In a fixed form an item's position is its column, so that items which a person never saw, such as
others' pilots, are gaps too. Where even the fullest row has under a third of the columns, these are
a pool, and only the items that a person reached are counted.
"""

from typing import NamedTuple

import numpy as np

from fastrt.charts.spec import Axis
from fastrt.data.cells import Cells
from fastrt.data.core import Data, Kind
from fastrt.io.selection import natural_order
from fastrt.runtime.arrays import Array, Bools, Floats, Ints

POSITION = "Position in the test"
_BY_COLUMN, _BY_NAME = "Items seen, in the order of their columns", "Items, in order of name"
_LEAST_OF_A_FORM = 1 / 3


class Placed(NamedTuple):
    """The observed cells, by row and then by position."""

    rows: Ints
    positions: Ints  # from 1
    items: Ints  # the data's numbers
    values: Array
    flat: Ints  # the index into the cells' values, flattened by rows
    axis: Axis


def _reached(cells: Cells) -> Bools:
    """A time of 0 is no time, but the person was there."""
    return cells.values >= 0


def fullest_row(data: Data) -> int:
    """The row that decides whether the columns are one form."""
    counts = [cells.row_counts(_reached(cells)) for cells in map(data.cells, data.kinds)]
    return int(np.max(counts, axis=0).argmax())


def _numbers_in(guide: Cells, cells: Cells) -> Ints:
    """By item number of `cells`, its number in `guide`, or −1."""
    numbers = {name: number for number, name in enumerate(guide.names)}
    return np.array([numbers.get(name, -1) for name in cells.names])


def _form(data: Data, kind: Kind) -> tuple[Ints, Bools]:
    """The form's column for each of this measure's, and which of them each person reached.

    Times and answers share the form where the items of one are among those of the other.
    """
    cells = data.cells(kind)
    dense = [own for own in map(data.cells, data.kinds) if not own.sparse]
    guide = max(dense, key=lambda own: len(own.items))
    if not all(set(own.names) <= set(guide.names) for own in dense):
        guide, dense = cells, [cells]
    column_of = np.zeros(len(guide.names), int)
    column_of[guide.items] = np.arange(len(guide.items))
    reached = _reached(guide)
    for own in dense:
        if own is not guide:
            reached[:, column_of[_numbers_in(guide, own)[own.items]]] |= _reached(own)
    return column_of[_numbers_in(guide, cells)[cells.items]], reached


def _is_pool(reached: Bools) -> bool:
    return bool(reached.sum(axis=1).max(initial=0) < _LEAST_OF_A_FORM * reached.shape[1])


def _turns(rows: Ints) -> Ints:
    """From 1 within each run of the sorted `rows`."""
    counts = np.bincount(rows)
    return np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts) + 1


def _as_timed(times: Cells, responses: Cells, rows: Ints, items: Ints) -> Ints:
    """Answers stand where their times do, and after the last of those if they have none."""
    timed_rows, width = times.by_row(np.arange(times.rows)), len(times.names) + 1
    keys = np.append(timed_rows * width + times.items, times.rows * width)
    wanted, order = rows * width + _numbers_in(times, responses)[items], np.argsort(keys)
    found = order[np.searchsorted(keys, wanted, sorter=order)]
    positions, untimed = found - times.starts[rows] + 1, keys[found] != wanted
    positions[untimed] = np.diff(times.starts)[rows[untimed]] + _turns(rows[untimed])
    return positions


def _ranks_by_name(names: list[str]) -> Ints:
    return np.argsort(sorted(range(len(names)), key=lambda item: natural_order(names[item])))


def placed(data: Data, kind: Kind) -> Placed:
    cells = data.cells(kind)
    index = np.flatnonzero(cells.observed())
    title, length = POSITION if data.order_known else _BY_NAME, None
    if cells.sparse:
        rows, items = cells.by_row(np.arange(cells.rows))[index], cells.items[index]
        positions = index - cells.starts[rows] + 1
        if data.order == "names":
            positions, length = _ranks_by_name(cells.names)[items] + 1, len(cells.names)
    else:
        rows, columns = np.divmod(index, cells.values.shape[1])
        items = cells.items[columns]
        if data.times is not None and data.times.sparse:
            positions = _as_timed(data.times, cells, rows, items)
        else:
            in_form, reached = _form(data, kind)
            positions, length = in_form[columns] + 1, reached.shape[1]
            if _is_pool(reached):
                slots = np.flatnonzero(reached)
                own = np.searchsorted(slots, rows * length + in_form[columns])
                positions, length = _turns(slots // length)[own], None
                title = _BY_COLUMN if data.order == "given" else _BY_NAME
    order = np.argsort(rows * (positions.max(initial=0) + 1) + positions, kind="stable")
    axis = Axis(title, whole=True, limits=(0, length and length + 1))
    flat = index[order]
    return Placed(
        rows[order], positions[order], items[order], cells.values.ravel()[flat], flat, axis
    )


def times_by_position(data: Data) -> tuple[Floats, Axis]:
    """Persons by positions, with NaN for missing."""
    cells = data.cells("times")
    if data.order_known and not cells.sparse and not _is_pool(_reached(cells)):
        return cells.in_order(), Axis(POSITION, whole=True)  # usual, and much faster
    found = placed(data, "times")
    table = np.full((len(data), found.positions.max(initial=1)), np.nan)
    table[found.rows, found.positions - 1] = found.values
    return table, Axis(found.axis.title, whole=True)
