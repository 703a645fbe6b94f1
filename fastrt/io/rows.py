"""A piece's rows as checked numbers, the first step for wide and long data alike."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrt import values
from fastrt.arrays import Array, Ints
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


def read_rows(piece: Piece) -> Rows:
    plan, batch, missing = piece.plan, piece.load(), piece.missing.copy()
    labels = _labels(piece, batch)
    kept = _rows_to_keep(piece, batch, labels)
    if kept is not None:
        batch, piece = batch.take(kept), _Renumbered(plan, piece, kept=kept)
        labels = _labels(piece, batch)
    numbers = {}
    for kind, group in plan.measures.items():
        columns = list(group.values())

        def place(row: int, index: int, columns: list[int] = columns) -> str:
            item = (
                ""
                if plan.item is None
                else f", item {as_text(labels[1][1][row : row + 1])[0].as_py()!r}"
            )
            return piece.place(row, columns[index]) + item

        found = read_numbers(piece, batch, columns, kind, missing)
        if plan.item is not None and plan.options.items:
            outside = ~np.isin(labels[1][0], keyed_names(plan.options.items))
            missing[f"empty {kind}"] -= int(np.isnan(found[outside]).sum())
            found[outside] = np.nan
        numbers[kind] = checked_measure(piece, found, kind, place, missing)
    if plan.positions and "times" in plan.measures:
        names = plan.measures["times"]
        positions = numbers["positions"] = read_numbers(
            piece, batch, [plan.positions[n] for n in names]
        )
        if (unplaced := ~np.isfinite(positions) & (numbers["times"] > 0)).any():
            row, index = np.argwhere(unplaced)[0]
            column = plan.positions[list(names)[index]]
            raise InputError(f"{piece.place(row, column)}: this time has no position.")
    for what, column in (("weights", plan.weight), ("counts", plan.counts)):
        if column is not None:
            found = read_numbers(piece, batch, [column])[:, 0]
            numbers[what] = values.as_weights(
                found, len(found), what, lambda r, c=column: piece.place(r, c)
            )
    return Rows(plan, labels, numbers, missing)


@dataclass
class _Renumbered(Piece):
    """Some rows of the piece in `content`, which errors still name by their old places."""

    kept: Any = None

    def row_name(self, row: int) -> str:
        return str(self.content.row_name(int(self.kept[row])))
