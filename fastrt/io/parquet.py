"""Parquet files, alone or in a folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from fastrt.errors import InputError
from fastrt.io.columns import plan_columns
from fastrt.io.indexes import UNNAMED, pandas_index, range_column
from fastrt.io.options import ReadOptions
from fastrt.io.pieces import Piece, batch_of, piece_rows
from fastrt.io.selection import natural_order

ENDINGS = (".parquet", ".pq")
# Such tables keep removed rows in their folders, and only their logs say which.
_TABLE_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}


def _refuse_logged_tables(folder: Path) -> None:
    for name, log in _TABLE_LOGS.items():
        above = (parent for parent in folder.resolve().parents[:2] if any(parent.glob(log)))
        if any(folder.rglob(log)) or any(above):
            raise InputError(
                f"{folder} is part of a {name} table, whose files include removed rows. Export "
                "the table to plain Parquet, or open it as a frame and pass that to fastrt."
            )


def _is_part(file: Path) -> bool:
    with file.open("rb") as stream:
        return file.suffix.lower() in ENDINGS or stream.read(4) == b"PAR1"


def folder_parts(folder: Path) -> dict[Path, dict[str, str | None]]:
    """Each Parquet file below `folder`, and the columns that its key=value subfolders hold."""
    from pyarrow import dataset

    _refuse_logged_tables(folder)
    root, parts = folder.absolute(), {}
    for name in sorted(dataset.dataset(root, pa.schema([])).files, key=natural_order):
        if _is_part(Path(name)):
            below = Path(name).relative_to(root)
            keys = [part.partition("=")[0] for part in below.parent.parts if "=" in part]
            # As text, since inferred types would turn the ID 007 into 7.
            hive = dataset.HivePartitioning(pa.schema(dict.fromkeys(keys, pa.string())))
            parts[folder / below] = dataset.get_partition_keys(hive.parse(below.as_posix()))
    if not parts:
        raise InputError(
            f"The folder {folder} holds no Parquet files. Name other files one by one."
        )
    return parts


def _repeats(path: Path, name: str) -> bool:
    with parquet.ParquetFile(path) as file:
        column = file.read([name]).column(0)
    return len(column.unique()) < len(column)


def pieces(
    path: Path, options: ReadOptions, constants: dict[str, str | None], alone: bool
) -> Iterator[Piece]:
    """`constants` are columns that the file leaves out. `alone` says that it is the whole input."""
    metadata = parquet.read_metadata(path)
    stored = metadata.schema.to_arrow_schema().names
    index = pandas_index(metadata.metadata, metadata.num_rows)
    ranges = {name: numbers for name, numbers in index.items() if numbers and name not in stored}
    names = stored + [name for name in {**ranges, **constants} if name not in stored]
    plan, first = plan_columns(names, options, str(path), index=list(index)), 0
    # An index without a name may be no more than the row numbers of the frames that were joined.
    unnamed = plan.person is not None and names[plan.person] == UNNAMED and not options.person
    if unnamed and plan.item is None and options.planner is None:
        plan.header[names.index(UNNAMED)] = ""
        if not alone or (UNNAMED in stored and _repeats(path, UNNAMED)):
            plan.person = None
    wanted = [names[column] for column in plan.wanted]
    repeating = [] if plan.item is None or plan.item >= len(stored) else [names[plan.item]]

    def column_of(batch: Any, name: str) -> Any:
        if name in stored:
            return batch.column(name)
        if name in ranges:
            return range_column(ranges[name][first : first + len(batch)])
        return pa.repeat(pa.scalar(constants[name], pa.string()), len(batch))

    with parquet.ParquetFile(
        path, metadata=metadata, read_dictionary=repeating, pre_buffer=False, buffer_size=1 << 16
    ) as file:
        read = [name for name in wanted if name in stored]
        for batch in file.iter_batches(piece_rows(plan), columns=read):
            columns = [column_of(batch, name) for name in wanted]
            yield Piece(plan, batch_of(plan, columns), first + 1)
            first += len(batch)
