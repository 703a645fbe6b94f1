"""From files and frames to blocks of `Data`."""

import csv
import os
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from fastrt.blocks import Blocks
from fastrt.data import Data
from fastrt.errors import InputError
from fastrt.io import long, statistical
from fastrt.io.columns import natural_order
from fastrt.io.ledger import Ledger, receipt
from fastrt.io.options import ReadOptions
from fastrt.io.pieces import Piece
from fastrt.io.rows import read_rows
from fastrt.io.wide import wide_block
from fastrt.values import is_frame

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_FORMATS = {
    **dict.fromkeys(WORKBOOKS, "excel"),
    **dict.fromkeys(_PARQUET, "parquet"),
    **dict.fromkeys(statistical.READERS, "statistical"),
}


def as_paths(source: Any) -> list[Path]:
    """The paths that `source` names, or none if it is something else."""
    given = source if isinstance(source, list | tuple) else [source]
    return list(map(Path, given)) if all(isinstance(p, str | os.PathLike) for p in given) else []


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"There is no file {path}.")
    found = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _PARQUET
        and file.is_file()
        and not any(part[0] in "._" for part in file.relative_to(path).parts)
    ]
    if not found:
        raise InputError(f"The folder {path} holds no Parquet files. Name other files one by one.")
    return sorted(found, key=lambda file: natural_order(str(file)))


def _file_pieces(file: Path, given: Path, options: ReadOptions) -> Iterator[Piece]:
    reader = import_module(f"fastrt.io.{_FORMATS.get(file.suffix.lower(), 'delimited')}")
    try:
        yield from reader.pieces(file, options, *([given] if given != file else []))
    except (OSError, pa.ArrowException, UnicodeError, csv.Error) as error:
        raise InputError(f"Cannot read {file}. It is damaged, cut off or locked: {error}") from None


def _pieces(paths: list[Path], options: ReadOptions) -> Iterator[Piece]:
    files = [(file, path) for path in paths for file in _files(path)]
    first = None
    for piece in chain.from_iterable(_file_pieces(*file, options) for file in files):
        first = first or piece.plan
        if piece.plan is not first and piece.plan.form != first.form:
            raise InputError(
                f"{first.source} and {piece.plan.source} do not hold the same kinds of columns. "
                "Name the columns with options, or read the files separately."
            )
        yield piece
    if first is None:
        raise InputError(f"{paths[0]} has a header but no rows.")


def blocks_of(pieces: Blocks[Piece], is_long: bool) -> Blocks[Data]:
    if is_long:
        return pieces.like(long.buckets(pieces.map(read_rows))).map(long.long_block)
    return pieces.map(wide_block)


def open_pieces(source: Any, options: ReadOptions) -> Iterator[Piece]:
    if paths := as_paths(source):
        return _pieces(paths, options)
    if not is_frame(source):
        raise InputError(
            f"Expected a path, a list of paths or a frame, not {type(source).__name__}."
        )
    from fastrt.io.frames import frame_piece

    return iter([frame_piece(source, options)])


def open_blocks(
    source: Any, options: ReadOptions, place: Blocks[Any] | None = None
) -> Blocks[Data]:
    """The blocks of files or a frame, for one pass. They are worked on where `place` is."""
    pieces = open_pieces(source, options)
    first = next(pieces)
    return blocks_of(
        (place or Blocks([])).like(chain([first], pieces)), first.plan.item is not None
    )


def read(
    source: Any,
    *,
    person: str | None = None,
    item: str | None = None,
    times: str | Sequence[str] | None = None,
    responses: str | Sequence[str] | None = None,
    position: str | None = None,
    weight: str | None = None,
    counts: str | None = None,
    items: Sequence[Any] | None = None,
    unit: str = "s",
    missing_times: Sequence[Any] = (),
    missing_responses: Sequence[Any] = (),
    repeats: str = "error",
    pair: str | Mapping[str, str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    as_is: str | Sequence[str] = (),
) -> Data:
    """Read a file, several files, a Parquet folder or a frame into memory.

    With `item`, the data are long and `times`, `responses` and `position` name one column each.
    Otherwise they are patterns in which one * stands for the item's name. `weight` and `counts`
    name columns of sampling weights and row frequencies. `items` keeps a subset. `unit` is "s",
    "ms", "min" or "log" (of seconds). `repeats="sum"` adds up the times of repeated visits.
    `pair` renames the times' items after the responses': by a mapping, or by "order".
    `as_is` names the checks on a sample that are to take the data as they are.
    """
    options = {name: value for name, value in locals().items() if name != "source"}
    blocks, ledger = list(open_blocks(source, ReadOptions(**options))), Ledger()
    for block in blocks:
        ledger.add(receipt(block))
    ledger.close()
    if not ledger.persons:
        raise InputError("The source has no rows.")
    return Data.stack(blocks)
