"""SPSS, SAS and Stata files, with the missing codes that they declare."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fastrt.errors import InputError, require
from fastrt.io.columns import Plan, plan_columns
from fastrt.io.options import ReadOptions
from fastrt.io.pieces import Piece, batch_of, piece_rows

READERS = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
# pyreadstat skips to each run from the start of the file, so runs are long.
_PIECES_PER_RUN = 8
# Display formats say what a number counts: Stata's milliseconds, SPSS's and SAS's seconds, or days.
_TICK_SECONDS = {
    r"%-?tc.*": 0.001,
    r"([DM]?TIME|TIMEAMPM|TOD|HHMM|MMSS|HOUR|[BE]8601TM|DATETIME|YMDHMS)[\d.]*": 1.0,
}
_DATE = r"%-?(t[dwmqhy]|d).*|([AEJS]?DATE|DDMMYY|MMDDYY|YYMMDD)[\d.]*"
_YEAR_SECONDS = 365 * 86400


def _undeclared(cells: Any, ranges: list[dict[str, Any]], letters: bool) -> tuple[Any, int]:
    """The column without its declared codes, and their number. Stata's and SAS's are letters."""
    values, declared = np.array(cells, object), 0
    for row, cell in enumerate(cells) if ranges or letters else ():
        if (letters and isinstance(cell, str)) or (
            cell is not None and any(span["lo"] <= cell <= span["hi"] for span in ranges)
        ):
            values[row], declared = None, declared + 1
    return pa.array(values, from_pandas=True), declared


def _refuse_dates(plan: Plan, column: int) -> None:
    raise InputError(
        f"{plan.source}, column {plan.header[column]!r} holds dates. Subtract the start from them."
    )


def _declare_units(plan: Plan, formats: list[str]) -> None:
    for column in (plan.readings or plan.measures.get("times", {})).values():
        if re.fullmatch(_DATE, formats[column], re.I):
            _refuse_dates(plan, column)
        for pattern, seconds in _TICK_SECONDS.items():
            if re.fullmatch(pattern, formats[column], re.I):
                plan.tick_seconds[column] = seconds


def pieces(path: Path, options: ReadOptions) -> Iterator[Piece]:
    readstat, kind = require("pyreadstat", "stats"), READERS[path.suffix.lower()]
    settings = {} if kind == "xport" else {"user_missing": True}

    def load(**more: Any) -> Any:
        try:
            return getattr(readstat, f"read_{kind}")(
                str(path),
                output_format="dict",
                disable_datetime_conversion=True,
                encoding=options.encoding,
                **settings,
                **more,
            )
        except (readstat.ReadstatError, readstat.PyreadstatError) as error:
            raise InputError(
                f"{path} is damaged, or is not what its ending says: {error}"
            ) from None

    meta = load(metadataonly=True)[1]
    names = meta.column_names
    plan = plan_columns(names, options, str(path))
    _declare_units(plan, [meta.original_variable_types.get(name) or "" for name in names])
    size, wanted = _PIECES_PER_RUN * piece_rows(plan), [names[column] for column in plan.wanted]
    roles = {c: kind for kind, group in plan.measures.items() for c in group.values()}
    uses = {at: own.role for own, at in plan.described.items()}  # `keep` comes first
    as_typed = {*plan.labels, *(at for at, role in uses.items() if role == "keep")}
    for first in count(0, size):
        table, meta = load(usecols=wanted, row_offset=first, row_limit=size)
        columns, missing = [], Counter[str]()
        for column, name in zip(plan.wanted, wanted, strict=True):
            ranges = [] if column in as_typed else meta.missing_ranges.get(name, [])
            array, declared = _undeclared(
                table.get(name, []), ranges, name in meta.missing_user_values
            )
            if tick := plan.tick_seconds.get(column):
                array = array.cast(pa.float64())
                if (array.to_numpy(zero_copy_only=False) * tick > _YEAR_SECONDS).any():
                    _refuse_dates(plan, column)
            columns.append(array)
            if column in roles:
                missing[f"{roles[column]} declared missing"] += declared
                missing[f"empty {roles[column]}"] -= declared
        if len(columns[0]):
            yield Piece(plan, batch_of(plan, columns), first + 1, missing)
        if len(columns[0]) < size:
            return
