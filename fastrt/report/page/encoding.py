"""Columns as JSON text that is safe inside a script element."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastrt.runtime.arrays import Array, Floats

_MOST_DECIMALS = 300  # beyond which the scale overflows


def encoded(value: Any) -> str:
    """With no "<", nothing can end the element or open a comment in it."""
    text = json.dumps(
        value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=np.generic.item
    )
    return text.replace("<", "\\u003c")


def _rounded(values: Floats, digits: int) -> Floats:
    """To significant digits, but never past the units: counts and positions stay exact."""
    with np.errstate(divide="ignore"):
        decimals = digits - 1 - np.floor(np.log10(np.abs(values)))
    scale = 10.0 ** np.clip(decimals, 0, _MOST_DECIMALS)
    return np.rint(values * scale) / scale + 0.0  # no negative zero


def encoded_numbers(values: Array, digits: int) -> str:
    """NaN is null, and infinity a number too large to hold. Arrow is far faster than `json`."""
    if values.dtype.kind == "f":
        numbers = pa.array(_rounded(values.astype(np.float64), digits), from_pandas=True)
    else:
        numbers = pa.array(values.astype(np.int64))
    words = numbers.cast(pa.string()).fill_null("null")
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(words)], words), ",")[0].as_py()
    return f"[{joined.replace('inf', '1e999')}]"
