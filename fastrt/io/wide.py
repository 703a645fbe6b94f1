"""Blocks from wide data, which have one row for each person."""

from typing import Any

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.errors import InputError
from fastrt.io.answers import with_scores
from fastrt.io.described import described_fields
from fastrt.io.labels import as_text
from fastrt.io.pieces import Piece
from fastrt.io.readings import after_unread, durations
from fastrt.io.rows import Rows, read_rows
from fastrt.runtime.arrays import Bools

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
    """An item without a time keeps its place, unless it shares that, as a code for unseen does."""
    seen = times.observed()
    persons, items = np.nonzero(seen | (positions >= 0))
    order = np.lexsort((positions[persons, items], persons))
    persons, items = persons[order], items[order]
    tied = (np.diff(persons) == 0) & (np.diff(positions[persons, items]) == 0)
    shared = np.zeros(len(persons), bool)
    shared[1:] = tied
    shared[:-1] |= tied
    kept = seen[persons, items] | ~shared
    persons, items = persons[kept], items[kept]
    starts = np.searchsorted(persons, np.arange(times.rows + 1))
    return Cells(times.values[persons, items], times.names, times.items[items], starts)


def _mixed(rows: Rows) -> Bools:
    """`after_unread`, shaped like the readings."""
    plan, readings = rows.plan, rows.numbers["times"]
    worked, mixed = readings > 0, np.zeros(readings.shape, bool)
    answers = {name: at for at, name in enumerate(plan.measures.get("responses", ()))}
    for column, name in enumerate(plan.readings):
        if name in answers:
            worked[:, column] |= rows.numbers["responses"][:, answers[name]] >= 0
    persons, columns = np.nonzero(worked)
    positions = rows.numbers["positions"][worked] if "positions" in rows.numbers else columns
    mixed[worked] = after_unread(persons, readings[worked], positions)
    return mixed


def _from_readings(piece: Piece, rows: Rows) -> None:
    """Items that are left out still move the clock, so they are dropped only here."""
    plan, readings, positions = rows.plan, rows.numbers["times"], rows.numbers.get("positions")
    persons, items = np.nonzero(readings > 0)
    if positions is not None:
        order = np.lexsort((readings[persons, items], positions[persons, items], persons))
        persons, items = persons[order], items[order]
    names = list(plan.readings)

    def place(cell: int) -> str:
        row = int(persons[cell])
        who = repr(as_text(rows.labels[0][1])[row].as_py()) if rows.labels else piece.row_name(row)
        return f"{plan.source}, person {who}, item {names[items[cell]]!r}"

    times = np.full(readings.shape, np.nan)
    cells = persons, items
    times[cells] = durations(persons, readings[cells], _mixed(rows)[cells], place, rows.missing)
    kept = [name in plan.measures["times"] for name in names]
    rows.numbers["times"] = times[:, kept]
    if positions is not None:
        rows.numbers["positions"] = positions[:, kept]


def wide_block(piece: Piece) -> Data:
    rows, plan = read_rows(piece), piece.plan
    if plan.readings and "times" in plan.measures:
        _from_readings(piece, rows)
    cells: Any = {
        kind: Cells.dense(rows.numbers[kind], list(g)) for kind, g in plan.measures.items()
    }
    if "*" in plan.options.times and "times" in cells:
        refuse_row_numbers(cells["times"])
    if "positions" in rows.numbers:
        cells["times"] = _in_order(cells["times"], rows.numbers["positions"])
    block = Data(
        **cells,
        **described_fields(rows.described),
        by_booklet=plan.by_booklet,
        ids=as_text(rows.labels[0][1]) if rows.labels else None,
        id_column=plan.id_column,
        weights=rows.numbers.get("weights"),
        counts=rows.numbers.get("counts"),
        missing=rows.missing,
        source=plan.source,
        as_is=tuple(plan.options.as_is),
        unit=plan.options.unit,
        declared=plan.options.declared,
    )
    return with_scores(block, rows.answers, plan) if plan.as_labels else block
