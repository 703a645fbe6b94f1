"""Parquet files, alone or in a folder."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from fastrt.io.columns import plan_columns
from fastrt.io.options import ReadOptions
from fastrt.io.pieces import Piece, batch_of, piece_rows


def pieces(path: Path, options: ReadOptions, folder: Path | None = None) -> Iterator[Piece]:
    """Below `folder`, a subfolder named key=value is a column that its files leave out."""
    parts = path.parent.relative_to(folder).parts if folder else ()
    metadata = parquet.read_metadata(path)
    names = metadata.schema.to_arrow_schema().names
    pairs = (unquote(part).split("=", 1) for part in parts if "=" in part)
    constants = {key: value for key, value in pairs if key not in names}
    names += constants
    plan, first = plan_columns(names, options, str(path)), 1
    stored = [names[column] for column in plan.wanted if names[column] not in constants]
    repeating = [] if plan.item is None or names[plan.item] in constants else [names[plan.item]]
    with parquet.ParquetFile(
        path, metadata=metadata, read_dictionary=repeating, pre_buffer=False, buffer_size=1 << 16
    ) as file:
        for batch in file.iter_batches(piece_rows(plan), columns=stored):
            columns = [
                pa.repeat(constants[name], len(batch)) if name in constants else batch.column(name)
                for name in (names[column] for column in plan.wanted)
            ]
            yield Piece(plan, batch_of(plan, columns), first)
            first += len(batch)
