"""Blocks from wide data, which have one row for each person."""

from typing import Any

import numpy as np

from fastrt.cells import Cells
from fastrt.data import Data
from fastrt.errors import InputError
from fastrt.io.labels import as_text
from fastrt.io.pieces import Piece
from fastrt.io.rows import read_rows

_RUN = 20


def refuse_row_numbers(times: Cells) -> None:
    """A column that counts up by one is an ID under some other name."""
    if times.rows >= _RUN:
        counting = (np.diff(times.values[:_RUN], axis=0) == 1).all(axis=0)
        if counting.any():
            raise InputError(
                f"Column {times.names[np.argmax(counting)]!r} counts up row by row, so it holds "
                "IDs and not times. Name it with --person (person in read), or leave it out."
            )


def _in_order(times: Cells, positions: Any) -> Cells:
    seen, sparse = times.observed(), times.as_sparse()
    order = np.lexsort((positions[seen], sparse.by_row(np.arange(times.rows))))
    return Cells(sparse.values[order], times.names, sparse.items[order], sparse.starts)


def wide_block(piece: Piece) -> Data:
    rows, plan = read_rows(piece), piece.plan
    cells: Any = {
        kind: Cells.dense(rows.numbers[kind], list(g)) for kind, g in plan.measures.items()
    }
    if "*" in plan.options.times and "times" in cells:
        refuse_row_numbers(cells["times"])
    if "positions" in rows.numbers:
        cells["times"] = _in_order(cells["times"], rows.numbers["positions"])
    return Data(
        **cells,
        ids=as_text(rows.labels[0][1]) if rows.labels else None,
        id_column=plan.id_column,
        weights=rows.numbers.get("weights"),
        counts=rows.numbers.get("counts"),
        missing=rows.missing,
        source=plan.source,
        as_is=tuple(plan.options.as_is),
    )
