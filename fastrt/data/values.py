"""What counts as a time, a response or a weight, and the errors for anything else."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from fastrt.choices import MAX_CODE
from fastrt.data.cells import Cells
from fastrt.errors import InputError, counted
from fastrt.runtime.arrays import Array, Floats

# Words for where a cell is, from its row and item numbers.
Place: TypeAlias = Callable[[int, int], str]


def as_matrix(data: Any) -> Array:
    """Persons by items, as real numbers. A vector is one person."""
    if type(data) is not np.ndarray or data.dtype.kind not in "fiub":
        try:
            if np.iscomplexobj(data) or np.asarray(data).dtype.kind in "mM":
                raise TypeError("they are not real numbers")
            data = np.asarray(np.ma.filled(np.ma.asarray(data, dtype=float), np.nan))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Expected numbers, persons by items, with NaN for missing ({error}). "
                "Open files with fastrt.read."
            ) from None
    if data.ndim == 1:
        data = data[None]
    if data.ndim != 2 or not data.shape[1]:
        raise InputError(f"Expected persons by items, not an array of shape {data.shape}.")
    return data


def as_times(matrix: Array) -> Array:
    """Kernels check times as they read them, and call for `refuse_times`."""
    return matrix if matrix.dtype in (np.float64, np.float32) else matrix.astype(float)


def refuse_times(
    cells: Cells, place: Place, seconds: Array | None = None, count: Callable[[], str] | None = None
) -> NoReturn:
    """`seconds` are the values after a change of unit. `count` counts a whole input's negatives."""
    seconds = cells.values if seconds is None else seconds
    negative = seconds < 0
    row, item, value = cells.place(negative if negative.any() else seconds == np.inf)
    fault = f"{place(row, item)}: {value:g} is not a time."
    code = f"If it is a missing code, pass --missing-times={value:g} (missing_times in read)."
    if not negative.any():
        raise InputError(f"{fault} {code}")
    total = count() if count else counted(int(np.count_nonzero(negative)), "negative time")
    raise InputError(
        f"{fault} The data hold {total}. To treat every one as missing, pass --negative-times "
        f'missing (negative_times="missing" in read; NaN in an array). {code} If the times are '
        "already logged, pass --unit log."
    )


def as_responses(cells: Cells, place: Place) -> Cells:
    """Turn whole codes and NaN into the int8 codes that kernels read."""
    from fastrt.data.kernels.encode import encode_responses

    values = cells.values
    if values.dtype == bool:
        values = values.view(np.int8)
    elif values.dtype not in (np.float64, np.float32, np.int64, np.int8):
        values = values.astype(float)
    codes, valid = encode_responses(cells.holding(values).layout())
    if not valid:
        wrong = (codes.reshape(values.shape) != values) & ~np.isnan(values) | (values < 0)
        row, item, _ = cells.place(wrong)
        others = np.unique(values[wrong & (cells.items == item)])
        raise InputError(
            f"{place(row, item)}: responses must be whole numbers from 0 to {MAX_CODE}, but this "
            f"item also has {', '.join(f'{other:g}' for other in others[:6])}. If that marks "
            "omitted answers, pass it to --missing-responses (missing_responses in read). Recode "
            "half points and negative ratings as whole numbers from 0."
        )
    return cells.holding(codes.reshape(values.shape))


def as_weights(given: Any, rows: int, what: str, place: Callable[[int], str]) -> Floats:
    """One finite, non-negative number for each person; whole numbers if they are counts."""
    try:
        weights = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"The {what} must be numbers, one for each person.") from None
    if weights.shape != (rows,):
        raise InputError(f"Expected {rows:,} {what}, one for each row, not shape {weights.shape}.")
    wrong = ~np.isfinite(weights) | (weights < 0)
    if what == "counts":
        wrong |= weights != np.round(weights)
    if wrong.any():
        row = int(np.argmax(wrong))
        kind = "whole" if what == "counts" else "finite"
        raise InputError(
            f"{place(row)}: {what} must be {kind} numbers of 0 or more, not {weights[row]:g}."
        )
    return weights
