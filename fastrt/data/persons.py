"""Columns that describe persons: those to keep, their group, and covariates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastrt.errors import InputError
from fastrt.runtime.arrays import Floats


def without(text: Any, blanks: Sequence[str]) -> Any:
    """Arrow text without white space around it, and with nulls for these words."""
    import pyarrow as pa
    import pyarrow.compute as pc

    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, pa.array(blanks, pa.string())), None, text)


def as_numbers(text: Any) -> Floats | None:
    """Arrow text as numbers, with NaN for nulls, or None if any of it is no number."""
    import pyarrow as pa

    try:
        return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def checked_covariate(name: str, numbers: Floats) -> Floats:
    if np.isinf(numbers).any():
        raise InputError(f"The covariate {name!r} has an infinite value. Correct or empty it.")
    return numbers


def join_columns(columns: Sequence[Any]) -> Any:
    """Arrow text or numbers, end to end."""
    import pyarrow as pa

    numeric = {isinstance(column, np.ndarray) for column in columns}
    if len(numeric) > 1:
        raise InputError("A covariate is numeric in some of these data only. Read them together.")
    return np.concatenate(columns) if numeric.pop() else pa.concat_arrays(columns)


def _column(given: Any, rows: int, what: str) -> Any:
    """As Arrow, with one value for each row."""
    import pyarrow as pa

    if isinstance(given, str) or np.shape(given) != (rows,):
        raise InputError(f"{what} must have one value for each of the {rows:,} rows.")
    try:
        column = given if isinstance(given, pa.Array) else pa.array(given, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Python objects of mixed types
        cells = [None if cell is None or cell != cell else str(cell) for cell in given]
        column = pa.array(cells, pa.string())
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _text(column: Any) -> Any:
    return without(column.cast("string"), ["", "nan"])


def as_group(given: Any, rows: int) -> Any:
    return _text(_column(given, rows, "group"))


def _by_name(given: Any) -> Mapping[Any, Any]:
    if isinstance(given, Mapping):
        return given
    if hasattr(given, "columns"):
        return {name: given[name] for name in getattr(given, "column_names", given.columns)}
    matrix = np.asanyarray(given, None if isinstance(given, np.ndarray) else object)
    if matrix.ndim == 1:
        return {getattr(given, "name", None) or "x1": given}
    if matrix.ndim != 2:
        raise InputError("covariates must be an array of persons by columns, a mapping or a frame.")
    return {f"x{number}": column for number, column in enumerate(matrix.T, 1)}


def as_covariates(given: Any, rows: int) -> dict[str, Any]:
    """From an array, whose columns are named x1, x2 and so on, a mapping or a frame."""
    from pyarrow import types

    covariates = {}
    for name, values in _by_name(given).items():
        column = _column(values, rows, f"The covariate {name!r}")
        if not types.is_floating(column.type):
            numbers = None if types.is_dictionary(column.type) else as_numbers(_text(column))
        else:
            numbers = as_numbers(column)
        covariates[str(name)] = (
            _text(column) if numbers is None else checked_covariate(name, numbers)
        )
    return covariates
