"""Item banks as plain parameter tables, which are read in full or refused."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fastrt.choices import BANK_FIELDS
from fastrt.errors import InputError, check_choice, listing
from fastrt.io.columns import Plan
from fastrt.io.inputs import is_frame
from fastrt.io.labels import as_text
from fastrt.io.layouts import BEYOND_2PL, LAYOUTS, WORDS, Layout, is_harmless, key_of, role_of
from fastrt.io.numbers import BLANKS, read_numbers
from fastrt.io.options import ReadOptions
from fastrt.io.reader import open_pieces
from fastrt.io.writers import write_tables
from fastrt.runtime.arrays import Bools, Floats
from fastrt.runtime.atomic import PathLike

STYLES = {
    "fastrt": {},
    "mirt": {"slope": "a1", "intercept": "d"},
    "irt": {"slope": "a", "difficulty": "b"},
}
_ROW_NAMES = ("", "x", "unnamed_0")  # as R and pandas head them
# Headings of the item names, the surest first.
_NAMES = (r"items?|name|item_?(id|name)|id", r"(item|question)_?(id|no|nr|number|code|label)?")
_ESSENTIAL = {"alpha", "beta", "slope", "intercept", "difficulty", "minus_intercept"}
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+(e[+-]?\d+|\s?%|/\d+)?", re.I)
_ROUNDING = 0.006  # Tables are often printed to two decimals.
_CLEARLY_TIMES = 2.0  # as a median beta: 7 seconds, or a test that nearly everyone fails


@dataclass
class _Column:
    heading: str
    key: str
    words: list[str]
    numbers: Floats | None  # None where the heading is no parameter's


@dataclass
class _Table:
    source: str
    names: list[str]
    columns: list[_Column]

    def find(self, key: str) -> Any:
        return next((column for column in self.columns if column.key == key), None)

    def refuse(self, reason: str, wrong: Bools | None = None) -> InputError:
        if wrong is None:
            return InputError(f"{self.source}: {reason}")
        return InputError(f"{self.source}, item {self.names[np.argmax(wrong)]!r}: {reason}")


def _check_scaling(scaling: float) -> None:
    if not 0 < scaling < 10:
        raise InputError(f"The scaling constant is usually 1 or 1.7, not {scaling}.")


def _plan(ignored: set[str], plan: Plan) -> Plan:
    """The item names take the place of the persons, and other columns that of the positions."""
    keys = {at: key_of(name) for at, name in enumerate(plan.header) if key_of(name) not in ignored}
    roles = {at: role_of(key, LAYOUTS["fastrt"]) for at, key in keys.items()}
    is_data = any(map(_NUMBER.fullmatch, plan.header))  # such as mod2values' row for a1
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
    return plan


def _words(column: Any) -> list[str]:
    return [word.strip() for word in as_text(column).to_pylist()]


def _load(source: Any, options: ReadOptions) -> _Table:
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
        names = _index_names(source) or [str(row + 1) for row in range(len(valued))]
    named = np.array(names) != ""
    if (valued & ~named).any():
        raise InputError(f"{plan.source}: a row has values but no item name.")
    columns = [
        _Column(
            plan.header[at],
            key_of(plan.header[at]),
            [word for word in own if word not in BLANKS],
            whole[at][named] if at in whole else None,
        )
        for at, own in words.items()
    ]
    return _Table(plan.source, list(filter(None, names)), columns)


def _index_names(source: Any) -> list[str]:
    """A pandas frame's row labels, unless they are the default ones."""
    index = getattr(source, "index", None) if is_frame(source) else None
    labels = [] if index is None else list(index)
    return [] if labels == list(range(len(labels))) else list(map(str, labels))


def _alpha_beta_layout(table: _Table) -> Layout:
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


def _layout(table: _Table) -> Layout:
    keys = {column.key for column in table.columns}
    roles = {role_of(key, LAYOUTS["fastrt"]) for key in keys}
    if keys >= set(LAYOUTS["catr"].marks):
        upper = table.find("d").numbers
        if not ((upper < 0.5) | (upper > 1)).any():
            return LAYOUTS["catr"]
    marked_as_times = "time_unit" in keys or roles & {"slope", "alpha_se", "beta_se"}
    if keys >= {"alpha", "beta"} and not marked_as_times:
        return LAYOUTS["tam"] if "step" in roles else _alpha_beta_layout(table)
    return LAYOUTS["fastrt"]


def _check_unknown(table: _Table, column: _Column) -> None:
    remedy = f"If it leaves the model as it is, pass --ignore-columns {column.heading!r}."
    for pattern, fitting in WORDS.items():
        other = [word for word in column.words if not re.fullmatch(fitting, word, re.I)]
        if other and re.fullmatch(pattern, column.key):
            raise table.refuse(
                f"column {column.heading!r} says {listing(other, 1)}, but fastrt reads the "
                f"logistic 2PL, and times in seconds. {remedy}"
            )
    if column.key == "" and column is table.columns[0]:  # row numbers
        return
    numeric = [word for word in column.words if _NUMBER.fullmatch(word)]
    if numeric and 4 * len(numeric) >= len(column.words):
        raise table.refuse(
            f"column {column.heading!r} holds numbers that fastrt does not know, and that may "
            f"change the model. {remedy}"
        )


def _merged(table: _Table, first: Floats, second: Floats, slack: Any, which: str) -> Floats:
    """Two statements of one parameter, which must agree where both are made."""
    if (wrong := np.abs(first - second) > slack).any():
        raise table.refuse(f"{which} disagree. Drop the wrong one with --ignore-columns.", wrong)
    return np.where(np.isnan(first), second, first)


def _check_model(table: _Table, layout: Layout) -> None:
    for column in table.columns:
        role = role_of(column.key, layout)
        if role in BEYOND_2PL and column.numbers is not None:
            neutral, meaning = BEYOND_2PL[role]
            if (wrong := ~np.isnan(column.numbers) & ~np.isclose(column.numbers, neutral)).any():
                reason = f"column {column.heading!r} holds {meaning}, so this is no 2PL."
                raise table.refuse(f"{reason} fastrt cannot score it.", wrong)


def _by_role(table: _Table, layout: Layout) -> dict[str, Floats]:
    found: dict[str, Floats] = {}
    headings: dict[str, str] = {}
    for column in table.columns:
        role, values = role_of(column.key, layout), column.numbers
        if values is None:
            _check_unknown(table, column)
        elif role is not None and role not in BEYOND_2PL:
            if role == "minus_intercept":
                role, values = "intercept", -values
            if role in found:
                which = f"columns {headings[role]!r} and {column.heading!r}"
                values = _merged(table, found[role], values, 2 * _ROUNDING, which)
            found[role], headings[role] = values, column.heading
    return found


def _scaling(table: _Table, stated: Floats | None, given: float) -> Any:
    if stated is None:
        return given
    if (wrong := ~np.isnan(stated) & (stated != 1) & (np.abs(stated - 1.7) > 0.05)).any():
        raise table.refuse(
            "column D is the scaling constant, which is 1 or about 1.7. If it holds intercepts, "
            "rename it to d.",
            wrong,
        )
    if given != 1 and (wrong := np.abs(stated - given) > _ROUNDING).any():
        raise table.refuse(f"column D disagrees with --scaling {given:g}.", wrong)
    if np.isnan(stated).all():
        return given
    if np.nanmin(stated) != np.nanmax(stated):
        if (wrong := np.isnan(stated)).any():
            raise table.refuse("column D is blank, and differs among the other items.", wrong)
        return stated
    return np.nanmax(stated)  # It may be stated only once.


def _constant(table: _Table, found: dict[str, Floats], role: str) -> float | None:
    values = found.get(role, np.empty(0))
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) > 1:
        raise table.refuse(f"the {role.replace('_', ' ')} must be the same in every row.")
    return float(distinct[0]) if len(distinct) else None


def _ability_sd(table: _Table, found: dict[str, Floats], given: float | None) -> float:
    variance = _constant(table, found, "ability_variance")
    stated = [
        _constant(table, found, "ability_sd"),
        None if variance is None else max(variance, 0) ** 0.5,
        given,
    ]
    sds = [sd for sd in stated if sd is not None]
    if not all(0 < sd < np.inf and abs(sd - sds[0]) < _ROUNDING for sd in sds):
        raise table.refuse(f"the SD of ability must be one positive number, not {listing(sds)}.")
    slopes = found["slope"][~np.isnan(found["slope"])]
    if not sds and len(slopes) > 1 and (slopes == 1).all() and table.find("slope") is None:
        raise table.refuse(
            "every slope is 1, as in a Rasch fit, but the SD of ability is missing. Give the root "
            "of the fit's variance as --ability-sd, or --ability-sd 1 to take the table as it is. "
            "From mirt, write all of coef(fit, simplify = TRUE), not only its $items."
        )
    return sds[0] if sds else 1.0


def _response_model(
    table: _Table, found: dict[str, Floats], scaling: float, ability_sd: float | None
) -> dict[str, Any]:
    """Slopes and intercepts for an ability with mean 0 and SD 1, and what it took."""
    if "slope" not in found:
        raise table.refuse(
            "there are no slopes. From TAM, write $item in place of $xsi. For a Rasch model, add "
            "a column a of ones."
        )
    slope, intercept, notes = found["slope"], found.get("intercept"), []
    scaling = _scaling(table, found.get("scaling"), scaling)
    if "difficulty" in found:
        difficulty = np.where(np.isinf(found["difficulty"]), np.nan, found["difficulty"])
        if (wrong := np.isnan(slope) & ~np.isnan(difficulty)).any():
            raise table.refuse("there is a difficulty, but no slope.", wrong)
        implied, slack = -slope * difficulty, _ROUNDING * (1 + np.abs(slope) + np.abs(difficulty))
        which = "the intercept and −slope × difficulty"
        intercept = (
            implied if intercept is None else _merged(table, intercept, implied, slack, which)
        )
    if intercept is None:
        raise table.refuse("there are slopes, but no intercepts (d) or difficulties (b).")
    mean, sd = _constant(table, found, "ability_mean") or 0.0, _ability_sd(table, found, ability_sd)
    if "scaling" in found:
        notes.append("The table's logits are multiplied by its scaling constant.")
    if (mean, sd) != (0, 1):
        notes.append(
            f"Abilities are standardised: the table's scale is {mean:.4g} + {sd:.4g} × theta."
        )
    model = {"slope": scaling * sd * slope, "intercept": scaling * (intercept + mean * slope)}
    if "slope_se" in found:
        model["slope_se"] = scaling * sd * found["slope_se"]
    if "intercept_se" in found and mean == 0:  # Otherwise it needs their covariance.
        model["intercept_se"] = scaling * found["intercept_se"]
    return {**model, "notes": notes}


def read_table(
    source: Any,
    scaling: float,
    layout: str | None,
    ability_sd: float | None,
    ignore_columns: str | Sequence[str],
    **reading: str | None,
) -> dict[str, Any]:
    """The keywords of an `ItemBank`."""
    _check_scaling(scaling)
    if layout is not None:
        check_choice("layout", layout, LAYOUTS)
    ignored = ignore_columns.split(",") if isinstance(ignore_columns, str) else ignore_columns
    planner = partial(_plan, {key_of(heading.strip()) for heading in ignored})
    table = _load(source, ReadOptions.of({**reading, "planner": planner}))
    chosen = _layout(table) if layout is None else LAYOUTS[layout]
    _check_model(table, chosen)
    found = _by_role(table, chosen)
    bank: dict[str, Any] = {name: found[name] for name in BANK_FIELDS if name in found}
    if found.keys() & {"slope", "intercept", "difficulty"}:
        bank.pop("intercept_se", None)
        bank |= _response_model(table, found, scaling, ability_sd)
        if chosen is LAYOUTS["tam"]:
            bank["notes"].append("alpha and beta are read as TAM's slopes and difficulties.")
    return {"names": table.names, **bank}


def write_table(columns: dict[str, Any], path: PathLike | None, style: str, scaling: float) -> None:
    check_choice("style", style, STYLES)
    _check_scaling(scaling)
    renames, rows = STYLES[style], len(columns["item"])
    for name in [name for name in columns if name.startswith(("slope", "intercept"))]:
        columns[name] = columns[name] / scaling
    # Say what a reader could not tell otherwise.
    if columns.keys() == {"item", "alpha", "beta"}:
        columns["time_unit"] = ["s"] * rows
    if renames and "slope" in columns and not (np.abs(columns["slope"] - 1) > 0).any():
        columns["ability_sd"] = np.ones(rows)
    dropped = (
        {"intercept", "difficulty", "slope_se", "intercept_se"} - set(renames) if renames else set()
    )
    table = {
        renames.get(n, n): pa.array(c, from_pandas=True)
        for n, c in columns.items()
        if n not in dropped
    }
    write_tables([pa.table(table)], path)
