"""Item banks as plain parameter tables."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from fastrt.atomic import PathLike
from fastrt.choices import BANK_FIELDS
from fastrt.errors import InputError, check_choice, listing
from fastrt.io.columns import Plan
from fastrt.io.labels import as_text
from fastrt.io.numbers import read_numbers
from fastrt.io.options import ReadOptions
from fastrt.io.reader import open_pieces
from fastrt.io.writers import write_tables
from fastrt.values import is_frame

STYLES = {
    "fastrt": {},
    "mirt": {"slope": "a1", "intercept": "d"},
    "irt": {"slope": "a", "difficulty": "b"},
}
_ALIASES = {short: name for style in STYLES.values() for name, short in style.items()}
_NAMES = re.compile(r"items?|name|item[ _.]?(id|name)|id")
_ROW_NAMES = ("", "x", "unnamed: 0")  # as R and pandas head them
# What mirt prints for the asymptotes of a 2PL, and the columns of models that fastrt lacks.
_CONSTANTS = {"g": 0, "c": 0, "u": 1, "a2": 0, "d1": 0, "b1": 0}
_KNOWN = {*BANK_FIELDS, "difficulty", *_ALIASES, *_CONSTANTS}


def _check_scaling(scaling: float) -> None:
    if not 0 < scaling < 10:
        raise InputError(f"The scaling constant is usually 1 or 1.7, not {scaling}.")


def _plan(plan: Plan) -> Plan:
    """The item names take the place of the persons, and the parameters that of the positions."""
    header = [name.lower() for name in plan.header]
    plan.positions = {name: column for column, name in enumerate(header) if name in _KNOWN}
    named = [column for column, name in enumerate(header) if _NAMES.fullmatch(name)]
    plan.person = next(iter(named), 0 if header[0] in _ROW_NAMES else None)
    if not plan.positions.keys() - _CONSTANTS.keys():
        wanted = listing([*BANK_FIELDS[:4], *_ALIASES])
        raise InputError(f"{plan.source} has none of the parameter columns {wanted}.")
    return plan


def _columns(source: Any) -> tuple[list[str] | None, dict[str, Any]]:
    """The item names, and the known columns under fastrt's names."""
    names: list[str] = []
    parts: dict[str, list[Any]] = {}
    for piece in open_pieces(source, ReadOptions(planner=_plan)):
        plan, batch = piece.plan, piece.load()
        if plan.person is not None:
            names += [name.strip() for name in as_text(batch.column(0)).to_pylist()]
        for name, column in plan.positions.items():
            parts.setdefault(name, []).append(read_numbers(piece, batch, [column])[:, 0])
    columns = {name: np.concatenate(found).astype(float) for name, found in parts.items()}
    if names:
        filled = np.array(names) != ""
        if (~filled & ~np.isnan(list(columns.values())).all(axis=0)).any():
            raise InputError("A row of the parameter table has values but no item name.")
        names, columns = list(filter(None, names)), {n: c[filled] for n, c in columns.items()}
    for name, value in _CONSTANTS.items():
        if name in columns and (np.abs(columns.pop(name) - value) > 1e-12).any():
            raise InputError(f"Column {name!r} is not {value} throughout, so this is no 2PL.")
    for short, name in _ALIASES.items():
        if short in columns:
            columns.setdefault(name, columns.pop(short))
    return names or None, columns


def read_table(source: Any, scaling: float) -> dict[str, Any]:
    """The keywords of an `ItemBank`."""
    _check_scaling(scaling)
    names, columns = _columns(source)
    if names is None and is_frame(source) and getattr(source, "index", None) is not None:
        labels = list(source.index)
        names = labels if all(isinstance(label, str) for label in labels) else None
    difficulty = columns.pop("difficulty", None)
    if "slope" in columns and "intercept" not in columns and difficulty is not None:
        columns["intercept"] = -columns["slope"] * difficulty
    scaled = {
        n: c * scaling if n.startswith(("slope", "intercept")) else c for n, c in columns.items()
    }
    return {"names": names, **scaled}


def write_table(columns: dict[str, Any], path: PathLike | None, style: str, scaling: float) -> None:
    check_choice("style", style, STYLES)
    _check_scaling(scaling)
    renames = STYLES[style]
    for name in [name for name in columns if name.startswith(("slope", "intercept"))]:
        columns[name] = columns[name] / scaling
    dropped = (
        {"intercept", "difficulty", "slope_se", "intercept_se"} - set(renames) if renames else set()
    )
    table = {
        renames.get(n, n): pa.array(c, from_pandas=True)
        for n, c in columns.items()
        if n not in dropped
    }
    write_tables([pa.table(table)], path)
