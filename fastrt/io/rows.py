"""A piece's rows as checked numbers, the first step for wide and long data alike."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fastrt.data import values
from fastrt.data.core import Kind
from fastrt.data.statuses import BLANK_KEY
from fastrt.errors import InputError
from fastrt.io.answers import read_answers
from fastrt.io.columns import Described, Plan
from fastrt.io.described import read_described
from fastrt.io.labels import as_text, keyed
from fastrt.io.numbers import checked_measure, read_numbers
from fastrt.io.pieces import Piece
from fastrt.io.selection import selected
from fastrt.runtime.arrays import Array, Bools, Ints


@dataclass
class Rows:
    plan: Plan
    labels: list[tuple[Ints, Any]]  # keys and IDs: of the persons, then in long form the items
    numbers: dict[str, Array]  # times, responses, positions (rows by columns); weights, counts
    missing: Counter[str]
    left_out: set[str] = field(default_factory=set)  # long form's items that were not selected
    described: dict[Described, Any] = field(default_factory=dict)
    answers: list[str] = field(default_factory=list)  # the labels that responses number, if any


def _labels(piece: Piece, batch: Any) -> list[tuple[Ints, Any]]:
    return [keyed(batch.column(str(column))) for column in piece.plan.labels]


def _emptied(plan: Plan, batch: Any, outside: Bools, missing: Counter[str]) -> Any:
    """The batch with nothing in the rows that are no items, but their persons and their clock."""
    kinds = [kind for kind in plan.measures if kind != "times" or not plan.options.cumulative]
    columns = [plan.item, *(plan.measures[kind][""] for kind in kinds)]
    if not plan.options.cumulative:
        columns += plan.positions.values()
    indices = pa.array(np.arange(len(batch)), mask=outside)
    for name in map(str, columns):
        batch = batch.set_column(batch.column_names.index(name), name, batch[name].take(indices))
    for kind in kinds:
        missing[f"empty {kind}"] -= int(np.count_nonzero(outside))
    return batch


def _filled(piece: Piece, batch: Any, kinds: list[Kind]) -> Bools:
    filled = np.zeros(len(batch), bool)
    for kind in kinds:
        if kind == "responses" and piece.plan.as_labels:
            filled |= (read_answers(piece.plan, batch)[0] >= 0).any(axis=1)
            continue
        numbers = read_numbers(piece, batch, list(piece.plan.measures[kind].values()), kind)
        filled |= ~np.isnan(numbers).all(axis=1)
    return filled


def _unselected(piece: Piece, batch: Any) -> tuple[Bools, set[str]]:
    """Which rows of long data `items` and `exclude` leave out, and their items."""
    options, items = piece.plan.options, as_text(batch[str(piece.plan.item)]).dictionary_encode()
    names = [name.strip() for name in items.dictionary.to_pylist()]
    left_out = set(names) - selected(names, options) - (set() if options.items else {""})
    outside = np.array([name in left_out for name in names], bool)
    return outside[items.indices.to_numpy()], left_out


def _check_nameless(piece: Piece, batch: Any, nameless: Bools) -> None:
    """A row with neither an item nor a response, such as a page of instructions, is no item."""
    plan = piece.plan
    telling: Kind = "responses" if "responses" in plan.measures else "times"
    if (orphans := nameless & _filled(piece, batch, [telling])).any():
        raise InputError(
            f"{piece.place(int(np.argmax(orphans)), plan.labels[1])}: this row has data but no "
            "ID. Fill it in, or pass --items '*' if such rows are no items."
        )


def _rows_to_keep(piece: Piece, batch: Any, persons: Ints) -> Ints | None:
    """The rows that are not empty, or None if that is all of them."""
    if not (blank := persons == BLANK_KEY).any():
        return None
    if (orphans := blank & _filled(piece, batch, list(piece.plan.measures))).any():
        place = piece.place(int(np.argmax(orphans)), piece.plan.labels[0])
        raise InputError(f"{place}: this row has data but no ID. Fill it in, or remove the row.")
    return np.flatnonzero(~blank)


def is_summary(name: str) -> bool:
    return name.casefold().rstrip(":") in ("total", "totals", "grand total", "mean", "average")


def _refuse_totals(piece: Piece, persons: Any) -> None:
    last = max(len(persons) - 3, 0)
    for row, name in enumerate(as_text(persons[last:]).to_pylist(), last):
        if is_summary(name):
            place = piece.place(row, piece.plan.labels[0])
            raise InputError(f"{place}: {name!r} is a summary and not a person. Remove the row.")


def _columns(plan: Plan, kind: Kind) -> dict[str, int]:
    return plan.readings if kind == "times" and plan.readings else plan.measures[kind]


def _measure(piece: Piece, batch: Any, kind: Kind, rows: Rows) -> Array:
    if kind == "responses" and piece.plan.as_labels:
        numbered, rows.answers = read_answers(piece.plan, batch, rows.missing)
        return numbered
    columns = list(_columns(piece.plan, kind).values())
    numbers = read_numbers(piece, batch, columns, kind, rows.missing)

    def place(row: int, index: int) -> str:
        names = [as_text(items[row : row + 1])[0].as_py() for _, items in rows.labels[1:]]
        return ", item ".join([piece.place(row, columns[index]), *map(repr, names)])

    return checked_measure(piece, numbers, kind, place, rows.missing)


def _positions(piece: Piece, batch: Any, times: Array) -> Array:
    columns = [piece.plan.positions[name] for name in _columns(piece.plan, "times")]
    positions = read_numbers(piece, batch, columns)
    if (unplaced := ~np.isfinite(positions) & (times > 0)).any():
        row, index = np.argwhere(unplaced)[0]
        raise InputError(f"{piece.place(row, columns[index])}: this time has no position.")
    return positions


def read_rows(piece: Piece) -> Rows:
    plan, batch, missing = piece.plan, piece.load(), piece.missing.copy()
    outside, left_out = np.zeros(len(batch), bool), set[str]()
    if plan.item is not None and (plan.options.items or plan.options.exclude):
        outside, left_out = _unselected(piece, batch)
        batch = _emptied(plan, batch, outside, missing)
    labels = _labels(piece, batch)
    if labels and (kept := _rows_to_keep(piece, batch, labels[0][0])) is not None:
        for kind in plan.measures:  # These cells are no longer there to be counted.
            missing[f"empty {kind}"] += int(outside.sum() - outside[kept].sum())
        batch, piece, outside = batch.take(kept), _Renumbered(plan, piece, kept=kept), outside[kept]
        labels = _labels(piece, batch)
    if labels:
        _refuse_totals(piece, labels[0][1])
    if plan.item is not None and (nameless := (labels[1][0] == BLANK_KEY) & ~outside).any():
        _check_nameless(piece, batch, nameless)
        batch = _emptied(plan, batch, nameless, missing)
        missing["rows without an item"] += int(np.count_nonzero(nameless))
    rows = Rows(plan, labels, {}, missing, left_out, read_described(piece, batch))
    for kind in plan.measures:
        rows.numbers[kind] = _measure(piece, batch, kind, rows)
    if plan.positions and "times" in plan.measures:
        rows.numbers["positions"] = _positions(piece, batch, rows.numbers["times"])
    elif plan.positions and plan.item is not None:
        rows.numbers["positions"] = read_numbers(piece, batch, [plan.positions[""]])
    for what, column in (("weights", plan.weight), ("counts", plan.counts)):
        if column is not None:
            found, place = read_numbers(piece, batch, [column]), partial(piece.place, column=column)
            if not labels and (blank := np.isnan(found[:, 0])).any():
                # An empty row stands for nobody. It stays, so that row numbers still match.
                found[blank & ~_filled(piece, batch, list(plan.measures))] = 0
            rows.numbers[what] = values.as_weights(found[:, 0], len(found), what, place)
    return rows


@dataclass
class _Renumbered(Piece):
    """Some rows of the piece in `content`, which errors still name by their old places."""

    kept: Any = None

    def row_name(self, row: int) -> str:
        return str(self.content.row_name(int(self.kept[row])))
