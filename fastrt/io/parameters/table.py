"""A parameter table's cells, before anything is made of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from fastrt.errors import InputError, listing
from fastrt.io.columns import Plan
from fastrt.io.inputs import is_frame
from fastrt.io.labels import as_text
from fastrt.io.numbers import BLANKS, read_numbers
from fastrt.io.objects import MIXED
from fastrt.io.options import ReadOptions
from fastrt.io.parameters.layouts import LAYOUTS, is_harmless, key_of, role_of
from fastrt.io.reader import open_pieces
from fastrt.io.rows import is_summary
from fastrt.runtime.arrays import Bools, Floats

_ROW_NAMES = ("", "x", "unnamed_0")  # as R and pandas head them
# Headings of the item names, the surest first.
_NAMES = (r"items?|name|item_?(id|name)|id", r"(item|question)_?(id|no|nr|number|code|label)?")
_ESSENTIAL = {"alpha", "beta", "slope", "intercept", "difficulty", "minus_intercept"}
NUMBER = re.compile(r"[+-]?\d*[.,]?\d+(e[+-]?\d+|\s?%|/\d+)?", re.I)
_SUMMARY_ROWS = 3
ROUNDING = 0.006  # Tables are often printed to two decimals.


@dataclass
class Column:
    heading: str
    key: str
    cells: list[str]  # by item, and empty where blank
    numbers: Floats | None  # None where the heading is no parameter's

    @property
    def words(self) -> list[str]:
        return list(filter(None, self.cells))


@dataclass
class Table:
    source: str
    names: list[str]
    columns: list[Column]

    def find(self, key: str) -> Any:
        return next((column for column in self.columns if column.key == key), None)

    def refuse(self, reason: str, wrong: Bools | None = None) -> InputError:
        if wrong is None:
            return InputError(f"{self.source}: {reason}")
        return InputError(f"{self.source}, item {self.names[np.argmax(wrong)]!r}: {reason}")

    def check(self, wrong: Bools, reason: str) -> None:
        """`wrong` is by item, or by item and step."""
        if wrong.any():
            raise self.refuse(reason, np.asarray(wrong.reshape(len(wrong), -1).any(axis=1)))

    def merged(self, first: Floats, second: Floats, slack: Any, which: str) -> Floats:
        """Two statements of one parameter, which must agree where both are made."""
        reason = f"{which} disagree. Drop the wrong one with --ignore-columns."
        self.check(np.abs(first - second) > slack, reason)
        return np.where(np.isnan(first), second, first)


def _plan(ignored: set[str], plan: Plan) -> Plan:
    """The item names take the place of the persons, and other columns that of the positions."""
    keys = {at: key_of(name) for at, name in enumerate(plan.header) if key_of(name) not in ignored}
    roles = {at: role_of(key, LAYOUTS["fastrt"]) for at, key in keys.items()}
    is_data = any(map(NUMBER.fullmatch, plan.header))  # such as mod2values' row for a1
    if len(_ESSENTIAL & set(roles.values())) < (2 if is_data else 1):
        raise InputError(
            f"{plan.source} needs a row for each item, with the columns alpha and beta, slope and "
            f"intercept, a1 and d, or a and b. It has {listing(plan.header)}. From mirt, write "
            "coef(fit, simplify = TRUE)."
        )
    named = [at for pattern in _NAMES for at, key in keys.items() if re.fullmatch(pattern, key)]
    plan.person = next(iter(named), 0 if keys.get(0) in _ROW_NAMES else None)
    plan.positions = {
        str(at): at
        for at, key in keys.items()
        if at != plan.person and (roles[at] or not is_harmless(key))
    }
    plan.large = [at for at, role in roles.items() if role == "time_limit"]
    return plan


def _words(column: Any) -> list[str]:
    if column.type == MIXED:  # A cell is in one of the parts.
        return list(map("".join, zip(*map(_words, column.flatten()), strict=True)))
    return [word.strip() for word in as_text(column).to_pylist()]


def load_table(source: Any, ignore_columns: str | Sequence[str], **reading: str | None) -> Table:
    ignored = ignore_columns.split(",") if isinstance(ignore_columns, str) else ignore_columns
    planner = partial(_plan, {key_of(heading.strip()) for heading in ignored})
    options = ReadOptions.of({**reading, "planner": planner})
    names: list[str] = []
    words: dict[int, list[str]] = {}
    numbers: dict[int, list[Floats]] = {}
    plan = None
    for piece in open_pieces(source, options):
        if plan is not None and piece.plan.header != plan.header:
            raise InputError(f"{plan.source} and {piece.plan.source} have different columns.")
        plan, batch = piece.plan, piece.load()
        if plan.person is not None:
            names += _words(batch.column(str(plan.person)))
        for at in plan.positions.values():
            words.setdefault(at, []).extend(_words(batch.column(str(at))))
            if role_of(key_of(plan.header[at]), LAYOUTS["fastrt"]):
                numbers.setdefault(at, []).append(read_numbers(piece, batch, [at])[:, 0])
    assert plan is not None
    whole = {at: np.concatenate(parts).astype(float) for at, parts in numbers.items()}
    valued = np.asarray(~np.isnan(list(whole.values())).all(axis=0))
    if plan.person is None:
        names = _index_names(source) or _row_numbers(valued, plan.source)
    named = np.array(names) != ""
    if (valued & ~named).any():
        raise InputError(f"{plan.source}: a row has values but no item name.")
    for name in filter(is_summary, list(filter(None, names))[-_SUMMARY_ROWS:]):
        raise InputError(f"{plan.source}: {name!r} is a summary and not an item. Remove the row.")
    columns = [
        Column(
            plan.header[at],
            key_of(plan.header[at]),
            ["" if word in BLANKS else word for word in compress(own, named)],
            whole[at][named] if at in whole else None,
        )
        for at, own in words.items()
    ]
    return Table(plan.source, list(filter(None, names)), columns)


def _row_numbers(valued: Bools, source: str) -> list[str]:
    """Names for a table that has none. Empty rows below the last item get none."""
    count = int(np.flatnonzero(valued).max(initial=-1)) + 1 or len(valued)
    if valued.any() and not valued[:count].all():
        raise InputError(
            f"{source} numbers its items by their rows, but that of item {np.argmin(valued) + 1} "
            "is empty. Remove it. If it is an item without parameters, add a column 'item'."
        )
    return [str(row + 1) if row < count else "" for row in range(len(valued))]


def _index_names(source: Any) -> list[str]:
    """A pandas frame's row labels, unless they are the default ones."""
    index = getattr(source, "index", None) if is_frame(source) else None
    labels = [] if index is None else list(index)
    return [] if labels == list(range(len(labels))) else list(map(str, labels))
