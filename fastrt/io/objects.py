"""Python values of mixed types, from a workbook or a frame, as Arrow columns."""

from datetime import datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import pyarrow as pa

# Each cell fills one field, so that no typed value is ever parsed as text.
MIXED = pa.struct({"number": pa.float64(), "seconds": pa.float64(), "text": pa.string()})


def cell_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _mixed(cell: Any) -> dict[str, Any]:
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        return {"number": float(cell)}
    if isinstance(cell, time):
        cell = datetime.combine(datetime.min, cell.replace(tzinfo=None)) - datetime.min
    if isinstance(cell, timedelta):
        return {"seconds": cell.total_seconds()}
    return {} if cell is None else {"text": str(cell)}


def column_of(cells: list[Any], label: bool) -> Any:
    """A column of IDs or of numbers. Empty cells are None or ""."""
    if label:
        return pa.array([None if cell is None else cell_text(cell) for cell in cells], pa.string())
    if all(type(cell) is float or cell == "" for cell in cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    return pa.array(map(_mixed, cells), MIXED)
