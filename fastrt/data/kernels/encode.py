"""Responses from any real type to int8, checked in the same pass."""

import numpy as np

from fastrt.choices import MAX_CODE
from fastrt.data.cells import Layout
from fastrt.runtime.arrays import Array, Ints
from fastrt.runtime.compile import Kernel, parts_for
from fastrt.runtime.numerics import share
from fastrt.runtime.simd import (
    LANES,
    count_lanes,
    load,
    load_strided,
    maximum,
    minimum,
    nearest_integer,
    store,
    where,
)


@Kernel
def _encode(
    part: int, parts: int, values: Array, shape: tuple[int, int, int], codes: Ints, wrong: Ints
) -> None:
    """Each of `rows` runs has `width` values, `step` apart."""
    rows, width, step = shape
    first, stop = share(part, parts, rows if step > 1 else width)
    found = 0
    for row in range(first, stop) if step > 1 else range(1):
        for k in range(0, width, LANES) if step > 1 else range(first, stop, LANES):
            if step == 1 and k + LANES <= width:
                value = load(values, k)
            else:
                value = load_strided(values, row + k * step, step, width - 1 - k)
            whole = minimum(maximum(nearest_integer(value), 0.0), MAX_CODE)
            found += count_lanes(value != whole)
            at = row * width + k
            if k + LANES > width and step > 1:  # The next row may belong to another thread.
                for lane in range(width - k):
                    single = values[row + (k + lane) * step]
                    codes[at + lane] = single if 0 <= single <= MAX_CODE else -1
            else:
                store(where(value == whole, value, -1.0), codes, at)
    wrong[part] = found


def encode_responses(cells: Layout) -> tuple[Ints, bool]:
    """Codes in row order, and whether every value was NaN or a whole code."""
    values, rows, width, step = cells.values, cells.rows, cells.longest, cells.cell_step
    parts = parts_for(len(values), 1 << 18)
    codes, wrong = np.empty(len(values) + LANES, np.int8), np.empty(parts, np.int64)
    _encode(parts, values, (rows, width, step) if step > 1 else (1, len(values), 1), codes, wrong)
    return codes[: len(values)], not wrong.any()
