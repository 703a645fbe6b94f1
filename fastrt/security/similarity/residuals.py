"""Some persons' residuals as matrices, whose products compare them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fastrt.runtime.arrays import Floats, Ints
from fastrt.runtime.simd import LANES
from fastrt.security.similarity.chances import Model
from fastrt.security.similarity.kernels.sheets import Sheets, expected_squares, residual_rows

# Nanoseconds: of a column in a dense product, and of a pair and a term in a sparse one.
_DENSE_COLUMN, _SPARSE_PAIR, _SPARSE_TERM = 0.02, 30, 3


class Matrices(NamedTuple):
    """Arrays, or compressed rows. Rows of zeros pad them to whole vectors."""

    residuals: Any
    seen: Any  # by item: 1 or 0


def scales_of(model: Model) -> Floats:
    """What brings each person's residuals to a mean square near 1, or less if nearly all are 0."""
    squares = np.ones(len(model.nodes))
    expected_squares(model.sheets, model.chances, model.nodes, squares)
    return np.sqrt(np.diff(model.sheets.starts) / squares)


def is_dense(model: Model) -> bool:
    """Whether arrays are the quicker."""
    shares = np.bincount(model.sheets.items, minlength=len(model.widths)) / len(model.nodes)
    sparse = _SPARSE_PAIR + _SPARSE_TERM * shares**2 @ model.widths
    return bool(_DENSE_COLUMN * model.widths.sum() < sparse)


def run_of(model: Model, rows: slice) -> Model:
    """These consecutive persons alone."""
    starts = model.sheets.starts[rows.start : rows.stop + 1]
    cells = slice(starts[0], starts[-1])
    sheets = Sheets(starts - starts[0], model.sheets.items[cells], model.sheets.options[cells])
    return model._replace(sheets=sheets, nodes=model.nodes[rows])


def padded(column: Any, persons: int) -> Any:
    return np.pad(column, (0, -persons % LANES), "edge")


def matrices(model: Model, scales: Floats, dense: bool) -> Matrices:
    sheets, offsets = model.sheets, np.append(0, np.cumsum(model.widths - 1))
    room, starts = len(sheets.items) * (model.widths.max() - 1), np.zeros_like(sheets.starts)
    values, columns = np.empty(room, np.float32), np.empty(room, np.int32)
    residual_rows(sheets, model.chances, model.nodes, scales, offsets, values, columns, starts)

    def matrix(values: Floats, columns: Ints, starts: Ints, width: int) -> Any:
        starts = padded(starts, len(scales)).astype(np.int32)
        parts = values[: starts[-1]], columns[: starts[-1]], starts
        rows = csr_array(parts, (len(starts) - 1, width))
        return rows.toarray() if dense else rows

    ones = np.ones(len(sheets.items), np.float32)
    return Matrices(
        matrix(values, columns, starts, offsets[-1]),
        matrix(ones, sheets.items, sheets.starts, len(model.widths)),
    )


def product(rows: Any, columns: Any) -> Floats:
    found = rows @ columns
    return found if isinstance(found, np.ndarray) else found.toarray()
