"""Data frames of any library that narwhals knows."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import pyarrow as pa

from fastrt.data import Data, Kind
from fastrt.errors import InputError
from fastrt.io.columns import Plan, plan_columns
from fastrt.io.labels import as_text
from fastrt.io.options import ReadOptions
from fastrt.io.pieces import Piece, batch_of
from fastrt.io.wide import refuse_row_numbers, wide_block

_SOURCE = "the frame"


def _eager(native: Any) -> Any:
    if nw.dependencies.is_pandas_dataframe(native) and any(native.index.names):
        native = native.reset_index(
            [n for n in native.index.names if n not in (None, *native.columns)]
        )
    try:
        frame = nw.from_native(native)
    except (TypeError, nw.exceptions.DuplicateError) as error:
        raise InputError(f"Cannot read this as a frame: {error}") from None
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def _arrow(column: Any) -> Any:
    try:
        return column.to_arrow()
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Python objects of mixed types
        cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
        return pa.array([None if null else str(cell) for cell, null in cells], pa.string())


def _piece(frame: Any, plan: Plan) -> Piece:
    names = frame.columns
    return Piece(plan, batch_of(plan, [_arrow(frame.get_column(names[c])) for c in plan.wanted]))


def frame_piece(native: Any, options: ReadOptions) -> Piece:
    frame = _eager(native)
    return _piece(frame, plan_columns(frame.columns, options, _SOURCE))


def read_item_columns(native: Any, kind: Kind) -> Data:
    """A frame in which every column but the IDs is an item."""
    frame = _eager(native)
    plan = plan_columns(frame.columns, ReadOptions.of({kind: "*"}), _SOURCE)
    names, items = frame.columns, plan.measures[kind]
    numbers = frame[:, list(items.values())]
    if not all(kind.is_float() or kind.is_integer() for kind in numbers.schema.values()):
        return replace(wide_block(_piece(frame, plan)), source="")
    ids = None if plan.person is None else _arrow(frame.get_column(names[plan.person]))
    if isinstance(ids, pa.ChunkedArray):
        ids = ids.combine_chunks()
    data = Data.from_arrays(**{kind: numbers.to_numpy()}, items=list(items))
    if data.times is not None:
        refuse_row_numbers(data.times)
    return replace(data, ids=None if ids is None else as_text(ids), id_column=plan.id_column)
