"""The index of a pandas frame, as Arrow tables and Parquet files describe it."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

UNNAMED = "__index_level_0__"


def pandas_index(metadata: dict[bytes, bytes] | None, rows: int) -> dict[str, range | None]:
    """The index's levels. Consecutive numbers are not stored as a column, but as a range."""
    described = json.loads((metadata or {}).get(b"pandas", b"{}"))
    levels: dict[str, range | None] = {}
    for level in described.get("index_columns", []):
        if isinstance(level, str):
            levels[level] = None
            continue
        numbers = range(level["start"], level["stop"], level["step"])
        plain = level["name"] is None and numbers == range(len(numbers))
        if len(numbers) == rows and not plain:
            levels[UNNAMED if level["name"] is None else str(level["name"])] = numbers
    return levels


def range_column(numbers: range) -> Any:
    return pa.array(np.arange(numbers.start, numbers.stop, numbers.step))
