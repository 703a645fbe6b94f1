"""A piece's rows as checked numbers, the first step for wide and long data alike."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastrt import values
from fastrt.arrays import Array, Ints
from fastrt.data import Kind
from fastrt.errors import InputError
from fastrt.io.columns import Plan
from fastrt.io.labels import as_text, keyed, keyed_names
from fastrt.io.numbers import checked_measure, read_numbers
from fastrt.io.pieces import Piece
from fastrt.statuses import BLANK_KEY


@dataclass
class Rows:
    plan: Plan
    labels: list[tuple[Ints, Any]]  # keys and IDs: of the persons, then in long form the items
    numbers: dict[str, Array]  # times, responses, positions (rows by columns); weights, counts
    missing: Counter[str]


def _labels(piece: Piece, batch: Any) -> list[tuple[Ints, Any]]:
    return [keyed(batch.column(str(column))) for column in piece.plan.labels]


def _rows_to_keep(piece: Piece, batch: Any, labels: list[tuple[Ints, Any]]) -> Ints | None:
    """The rows that are not empty, or None if that is all of them."""
    plan, blanks = piece.plan, [keys == BLANK_KEY for keys, _ in labels]
    if not any(blank.any() for blank in blanks):
        return None
    found = [
        read_numbers(piece, batch, list(g.values()), kind) for kind, g in plan.measures.items()
    ]
    filled = ~np.isnan(np.hstack(found)).all(axis=1)
    for column, blank in zip(plan.labels, blanks, strict=True):
        if (orphans := blank & filled).any():
            place = piece.place(int(np.argmax(orphans)), column)
            raise InputError(
                f"{place}: this row has data but no ID. Fill it in, or remove the row."
            )
    return np.flatnonzero(~blanks[0])


def _refuse_totals(piece: Piece, persons: Any) -> None:
    last = max(len(persons) - 3, 0)
    for row, name in enumerate(as_text(persons[last:]).to_pylist(), last):
        if name.casefold().rstrip(":") in ("total", "totals", "grand total", "mean", "average"):
            place = piece.place(row, piece.plan.labels[0])
            raise InputError(f"{place}: {name!r} is a summary and not a person. Remove the row.")


def _measure(piece: Piece, batch: Any, kind: Kind, rows: Rows) -> Array:
    plan, columns = piece.plan, list(piece.plan.measures[kind].values())
    numbers = read_numbers(piece, batch, columns, kind, rows.missing)
    if plan.item is not None and plan.options.items:  # Other items' values are no concern.
        outside = ~np.isin(rows.labels[1][0], keyed_names(plan.options.items))
        rows.missing[f"empty {kind}"] -= int(np.isnan(numbers[outside]).sum())
        numbers[outside] = np.nan

    def place(row: int, index: int) -> str:
        names = [as_text(items[row : row + 1])[0].as_py() for _, items in rows.labels[1:]]
        return ", item ".join([piece.place(row, columns[index]), *map(repr, names)])

    return checked_measure(piece, numbers, kind, place, rows.missing)


def _positions(piece: Piece, batch: Any, times: Array) -> Array:
    columns = [piece.plan.positions[name] for name in piece.plan.measures["times"]]
    positions = read_numbers(piece, batch, columns)
    if (unplaced := ~np.isfinite(positions) & (times > 0)).any():
        row, index = np.argwhere(unplaced)[0]
        raise InputError(f"{piece.place(row, columns[index])}: this time has no position.")
    return positions


def read_rows(piece: Piece) -> Rows:
    plan, batch, missing = piece.plan, piece.load(), piece.missing.copy()
    labels = _labels(piece, batch)
    if (kept := _rows_to_keep(piece, batch, labels)) is not None:
        batch, piece = batch.take(kept), _Renumbered(plan, piece, kept=kept)
        labels = _labels(piece, batch)
    rows = Rows(plan, labels, {}, missing)
    if labels:
        _refuse_totals(piece, labels[0][1])
    for kind in plan.measures:
        rows.numbers[kind] = _measure(piece, batch, kind, rows)
    if plan.positions and "times" in plan.measures:
        rows.numbers["positions"] = _positions(piece, batch, rows.numbers["times"])
    elif plan.positions and plan.item is not None:
        rows.numbers["positions"] = read_numbers(piece, batch, [plan.positions[""]])
    for what, column in (("weights", plan.weight), ("counts", plan.counts)):
        if column is not None:
            found, place = read_numbers(piece, batch, [column]), partial(piece.place, column=column)
            rows.numbers[what] = values.as_weights(found[:, 0], len(found), what, place)
    return rows


@dataclass
class _Renumbered(Piece):
    """Some rows of the piece in `content`, which errors still name by their old places."""

    kept: Any = None

    def row_name(self, row: int) -> str:
        return str(self.content.row_name(int(self.kept[row])))
