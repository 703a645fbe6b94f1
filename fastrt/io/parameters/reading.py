"""Whose table it is, and which parameter each of its columns holds."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastrt.choices import TABLE_LAYOUTS
from fastrt.errors import check_choice, check_whole, listing
from fastrt.io.parameters.layouts import (
    FAMILY_WORDS,
    LAYOUTS,
    UNCLEAR_STEPS,
    UNREAD,
    WORDS,
    Layout,
    role_of,
)
from fastrt.io.parameters.responses import Stated, response_model
from fastrt.io.parameters.scale import check_scaling
from fastrt.io.parameters.scores import lists_codes
from fastrt.io.parameters.table import NUMBER, ROUNDING, Column, Table, load_table
from fastrt.runtime.arrays import Floats

_FASTRTS = ("rapid_threshold", "steadiness")
_CLEARLY_TIMES = 2.0  # as a median beta: 7 seconds, or a test that nearly everyone fails


def _alpha_beta_layout(table: Table) -> Layout:
    """alpha and beta alone are fastrt's time parameters, or TAM's slopes and difficulties."""
    beta = table.find("beta").numbers
    row_names = table.find("")
    from_r = row_names is not None and row_names.words[:1] == ["1"]
    long_times = not (beta < 0).any() and np.mean(beta >= _CLEARLY_TIMES) >= 0.5
    if from_r and (beta < 0).any():
        return LAYOUTS["tam"]
    if long_times and not from_r:
        return LAYOUTS["fastrt"]
    raise table.refuse(
        "alpha and beta may be TAM's slopes and difficulties (--layout tam), or fastrt's time "
        "parameters as they are (--layout fastrt). Name one; in Python, layout=."
    )


def _layout(table: Table) -> Layout:
    keys = {column.key for column in table.columns}
    roles = {role_of(key, LAYOUTS["fastrt"]) for key in keys}
    if keys >= set(LAYOUTS["catr"].marks):
        upper = table.find("d").numbers
        if not ((upper < 0.5) | (upper > 1)).any():
            return LAYOUTS["catr"]
    marked_as_times = "time_unit" in keys or roles & {"slope", "alpha_se", "beta_se", *_FASTRTS}
    if keys >= {"alpha", "beta"} and not marked_as_times:
        return LAYOUTS["tam"] if "other_step" in roles else _alpha_beta_layout(table)
    return LAYOUTS["fastrt"]


def _check_unknown(table: Table, column: Column) -> None:
    remedy = f"If it leaves the model as it is, pass --ignore-columns {column.heading!r}."
    for pattern, fitting in WORDS.items():
        other = [word for word in column.words if not re.fullmatch(fitting, word, re.I)]
        if other and re.fullmatch(pattern, column.key):
            raise table.refuse(
                f"column {column.heading!r} says {listing(other, 1)}, but fastrt reads logistic "
                f"models ({', '.join(FAMILY_WORDS)}), and times in seconds. {remedy}"
            )
    if column.key == "" and column is table.columns[0]:  # row numbers
        return
    numeric = [word for word in column.words if NUMBER.fullmatch(word)]
    if numeric and 4 * len(numeric) >= len(column.words):
        raise table.refuse(
            f"column {column.heading!r} holds numbers that fastrt does not know, and that may "
            f"change the model. {remedy}"
        )


def _check_unread(table: Table, column: Column, role: str) -> None:
    assert column.numbers is not None
    held, start = ~np.isnan(column.numbers), f"column {column.heading!r} holds"
    if role in UNREAD:
        neutral, meaning = UNREAD[role]
        table.check(held & ~np.isclose(column.numbers, neutral), f"{start} {meaning}")
    elif column.key.startswith("step") and table.find("slope") is None:  # not fastrt's own
        table.check(held, f"{start} {UNCLEAR_STEPS}")


def _by_role(table: Table, layout: Layout) -> dict[str, Floats]:
    found: dict[str, Floats] = {}
    headings: dict[str, str] = {}
    for column in table.columns:
        role, values = role_of(column.key, layout), column.numbers
        if role is None or values is None:
            if not lists_codes(column):
                _check_unknown(table, column)
            continue
        _check_unread(table, column, role)
        # TAM's xsi is the mean of an item's steps, which it gives too.
        if role in UNREAD or (role == "minus_intercept" and table.find("axsi_cat2")):
            continue
        if role.startswith("minus_"):
            role, values = role.removeprefix("minus_"), -values
        if role in found:
            which = f"columns {headings[role]!r} and {column.heading!r}"
            values = table.merged(found[role], values, 2 * ROUNDING, which)
        found[role], headings[role] = values, column.heading
    return found


def _time_keywords(table: Table, found: dict[str, Floats]) -> dict[str, Any]:
    """Takes their columns out of `found`."""
    times: dict[str, Any] = {n: found.pop(n) for n in LAYOUTS["fastrt"].roles if n in found}
    if "steadiness" in times:
        stated = np.unique(times["steadiness"][~np.isnan(times["steadiness"])])
        if len(stated) > 1:
            raise table.refuse("steadiness is one number for the bank, but its column has several.")
        times["steadiness"] = stated[0] if len(stated) else None
    return times


def read_table(
    source: Any,
    scaling: float,
    layout: str | None,
    ability_sd: float | None,
    lowest_code: int | None,
    ignore_columns: str | Sequence[str],
    **reading: str | None,
) -> dict[str, Any]:
    """The keywords of an `ItemBank`."""
    check_scaling(scaling)
    if lowest_code is not None:
        check_whole(lowest_code=(lowest_code, 0))
    if layout is not None:
        check_choice("layout", layout, TABLE_LAYOUTS)
    table = load_table(source, ignore_columns, **reading)
    if table.find("trait_sd") is not None:
        raise table.refuse(
            "its items are on several traits, whose correlations a table does not hold. Use the "
            ".json bank. For one trait's rows alone, rename trait_sd to ability_sd."
        )
    chosen = LAYOUTS.get(layout or "") or _layout(table)
    found = _by_role(table, chosen)
    times = _time_keywords(table, found)
    if not any(re.fullmatch(r"slope|intercept|difficulty|(step|threshold)_\d+", r) for r in found):
        return {"names": table.names, **times}
    family = None if layout in LAYOUTS else layout
    model = response_model(table, found, Stated(scaling, ability_sd, family, lowest_code))
    if chosen is LAYOUTS["tam"]:
        model["notes"].append("alpha and beta are read as TAM's slopes and difficulties.")
    return {"names": table.names, **times, **model}
