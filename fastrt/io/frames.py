"""Data frames of any library that narwhals knows."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import pyarrow as pa

from fastrt.data import Data, Kind
from fastrt.errors import InputError
from fastrt.io.columns import Plan, plan_columns
from fastrt.io.labels import as_text
from fastrt.io.objects import column_of
from fastrt.io.options import ReadOptions
from fastrt.io.pieces import Piece, batch_of
from fastrt.io.selection import check_selection
from fastrt.io.wide import refuse_row_numbers, wide_block

_SOURCE = "the frame"


def _index(native: Any) -> list[Any]:
    """The named levels of a pandas index that are not also columns."""
    names = native.index.names if nw.dependencies.is_pandas_dataframe(native) else []
    return [name for name in names if name is not None and name not in native.columns]


def _eager(native: Any) -> Any:
    if levels := _index(native):
        native = native.reset_index(levels)
    try:
        frame = nw.from_native(native)
    except (TypeError, nw.exceptions.DuplicateError) as error:
        raise InputError(f"Cannot read this as a frame: {error}") from None
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def _arrow(column: Any, label: bool) -> Any:
    try:
        return column.to_arrow()
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # Python objects of mixed types
        cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
        return column_of([None if null else cell for cell, null in cells], label)


def _piece(frame: Any, plan: Plan) -> Piece:
    names = frame.columns
    columns = [_arrow(frame.get_column(names[c]), c in plan.labels) for c in plan.wanted]
    return Piece(plan, batch_of(plan, columns))


def frame_piece(native: Any, options: ReadOptions) -> Piece:
    frame = _eager(native)
    plan = plan_columns(frame.columns, options, _SOURCE, _index(native))
    if plan.offered:
        check_selection(plan.offered, options, _SOURCE)
    return _piece(frame, plan)


def read_item_columns(native: Any, kind: Kind) -> Data:
    """A frame in which every column but the IDs is an item."""
    frame = _eager(native)
    plan = plan_columns(frame.columns, ReadOptions.of({kind: "*"}), _SOURCE, _index(native))
    names, items = frame.columns, plan.measures[kind]
    numbers = frame[:, list(items.values())]
    if not all(kind.is_float() or kind.is_integer() for kind in numbers.schema.values()):
        return replace(wide_block(_piece(frame, plan)), source="")
    ids = None if plan.person is None else _arrow(frame.get_column(names[plan.person]), True)
    if isinstance(ids, pa.ChunkedArray):
        ids = ids.combine_chunks()
    data = Data.from_arrays(**{kind: numbers.to_numpy()}, items=list(items))
    if data.times is not None:
        refuse_row_numbers(data.times)
    return replace(data, ids=None if ids is None else as_text(ids), id_column=plan.id_column)
