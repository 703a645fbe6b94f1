"""Data frames of any library that narwhals knows."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import pyarrow as pa

from fastrt.data.core import Data, Kind
from fastrt.errors import InputError
from fastrt.io.columns import Plan, plan_columns
from fastrt.io.header import label_rows
from fastrt.io.indexes import UNNAMED, pandas_index, range_column
from fastrt.io.labels import as_text
from fastrt.io.objects import column_of
from fastrt.io.options import ReadOptions
from fastrt.io.pieces import Piece, batch_of
from fastrt.io.reader import blocks_of, with_key
from fastrt.io.selection import check_selection
from fastrt.io.wide import refuse_row_numbers, wide_block
from fastrt.runtime.blocks import Blocks

_SOURCE = "the frame"


def _with_index(native: Any) -> tuple[Any, list[Any]]:
    """The frame with the named levels of a pandas index as columns, and their names."""
    if isinstance(native, pa.Table):
        index = pandas_index(native.schema.metadata, len(native))
        for name, numbers in index.items():
            if numbers and name not in (UNNAMED, *native.column_names):
                native = native.append_column(name, range_column(numbers))
        return native, [name for name in index if name != UNNAMED]
    names = native.index.names if nw.dependencies.is_pandas_dataframe(native) else []
    levels = [name for name in names if name is not None and name not in native.columns]
    return native.reset_index(levels) if levels else native, levels


def _planned(native: Any, options: ReadOptions) -> tuple[Any, Plan]:
    native, index = _with_index(native)
    try:
        frame = nw.from_native(native)
    except (TypeError, nw.exceptions.DuplicateError) as error:
        raise InputError(f"Cannot read this as a frame: {error}") from None
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    return frame, plan_columns(frame.columns, options, _SOURCE, index)


def _arrow(column: Any, label: bool) -> Any:
    try:
        return column.to_arrow()
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # Python objects of mixed types
        cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
        return column_of([None if null else cell for cell, null in cells], label)


def _piece(frame: Any, plan: Plan) -> Piece:
    names, texts = frame.columns, plan.texts
    columns = [_arrow(frame.get_column(names[c]), c in texts) for c in plan.wanted]
    return Piece(plan, batch_of(plan, columns))


def frame_piece(native: Any, options: ReadOptions) -> Piece:
    frame, plan = _planned(native, options)
    if plan.offered:
        check_selection(plan.offered, options, _SOURCE)
    if not plan.survey:
        return _piece(frame, plan)
    labels = label_rows(plan, [list(map(str, row)) for row in frame.head(2).rows()])
    return replace(_piece(frame[labels:], plan), first_row=labels + 1)


def partition_blocks(frame: Any, options: ReadOptions, client: Any) -> Blocks[Data]:
    """The blocks of a Dask dataframe, each partition of which is a piece."""
    from fastrt.runtime.cluster import computed_partitions

    options = with_key(options)
    index = [name for name in [frame.index.name] if name not in (None, *frame.columns)]
    plan = plan_columns([*index, *frame.columns], options, _SOURCE, index)
    pieces = computed_partitions(frame, client).map(frame_piece, options)
    return blocks_of(pieces, plan)


def read_item_columns(native: Any, kind: Kind) -> Data:
    """A frame in which every column but the IDs is an item."""
    frame, plan = _planned(native, ReadOptions.of({kind: "*"}))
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
