"""Tables out, block by block, as CSV, Parquet or a workbook."""

import gzip
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from fastrt.errors import InputError, listing, require
from fastrt.io.workbook import write_workbook
from fastrt.runtime.atomic import PathLike, copied_to, replacing
from fastrt.runtime.threads import pool_map

EXCEL_ROWS, EXCEL_COLUMNS = 1_048_575, 16_384  # rows below the header
_ROW_GROUP = 1 << 17
# What a spreadsheet would run as a formula. Signed numbers are not.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?$|-$)[=+\-@\t\r]")
_SPECIAL = tuple(bytes([byte]) for byte in b'=+-@\t\r\n",;')


def defused(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _defused_column(column: Any) -> tuple[Any, set[bytes]]:
    """Text that no spreadsheet runs, and the special characters that it may hold."""
    if pa.types.is_dictionary(column.type) or pa.types.is_large_string(column.type):
        column = column.cast(pa.string())
    if column.type != pa.string():
        return column, set()
    letters = b"".join(chunk.buffers()[2] or b"" for chunk in column.chunks)
    found = {special for special in _SPECIAL if special in letters}
    if found:
        import pyarrow.compute as pc

        if pc.match_substring_regex(column, "^[-=+@\t\r]").combine_chunks().true_count:
            column = pa.array([text and defused(text) for text in column.to_pylist()], pa.string())
    return column, found


def _csv_block(delimiter: str, numbered: tuple[int, Any]) -> Any:
    from pyarrow import csv

    number, table = numbered
    columns, specials = zip(*map(_defused_column, table.columns), strict=True)
    table = pa.table(list(columns), names=list(map(defused, table.column_names)))
    found = set[bytes]().union(*specials)
    quoting = "needed" if found & set(_SPECIAL[4:]) else "none"
    header = "".join(table.column_names).encode()
    sink = pa.BufferOutputStream()
    options = csv.WriteOptions(
        include_header=number == 0,
        batch_size=4096,
        delimiter=delimiter,
        quoting_style=quoting,
        quoting_header="needed" if any(special in header for special in _SPECIAL[4:]) else "none",
    )
    csv.write_csv(table, sink, options)
    return sink.getvalue()


def _write_csv(tables: Iterable[Any], file: IO[bytes], delimiter: str = ",") -> None:
    for text in pool_map(partial(_csv_block, delimiter), enumerate(tables)):
        file.write(text)


def _write_gzip(tables: Iterable[Any], file: Any, delimiter: str) -> None:
    with gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
        _write_csv(tables, packed, delimiter)  # type: ignore[arg-type]


def _row_groups(tables: Iterable[Any]) -> Iterator[Any]:
    held: list[Any] = []
    for table in tables:
        held.append(table)
        if sum(map(len, held)) >= _ROW_GROUP:
            yield pa.concat_tables(held)
            held = []
    if held:
        yield pa.concat_tables(held)


def _write_parquet(tables: Iterable[Any], file: IO[bytes]) -> None:
    from pyarrow import parquet

    groups = _row_groups(tables)
    first = next(groups)
    # Estimates never repeat and do not compress; trying costs most of the time.
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(
        file,
        first.schema,
        use_dictionary=repeating[1:],
        compression={
            name: "snappy" if name in repeating else "none" for name in first.column_names
        },
        write_statistics=False,
    ) as writer:
        writer.write_table(first)
        for group in groups:
            writer.write_table(group)


def _write_excel(tables: Iterable[Any], file: IO[bytes]) -> None:
    require("xlsxwriter", "excel")
    held, rows = [], 0
    for table in tables:  # Counting first makes the refusal quick.
        held.append(table)
        rows += len(table)
        if rows > EXCEL_ROWS or table.num_columns > EXCEL_COLUMNS:
            raise InputError(
                f"A sheet holds at most {EXCEL_ROWS:,} rows and {EXCEL_COLUMNS:,} columns. "
                "Write CSV or Parquet."
            )
    write_workbook(held, file)


_WRITERS: dict[str, Callable[[Iterable[Any], IO[bytes]], None]] = {
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, delimiter="\t"),
    ".csv.gz": partial(_write_gzip, delimiter=","),
    ".tsv.gz": partial(_write_gzip, delimiter="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
}


def writer_for(output: PathLike | None) -> Callable[[Iterable[Any], IO[bytes]], None]:
    if output is None or (Path(output).exists() and not Path(output).is_file()):
        return _write_csv
    for ending, writer in _WRITERS.items():
        if str(output).lower().endswith(ending):
            return writer
    raise InputError(f"The output's ending picks its format. Use one of {listing(_WRITERS)}.")


def write_tables(tables: Iterable[Any], output: PathLike | None) -> None:
    """Write Arrow tables as one, whole or not at all. Without `output`, CSV to standard output."""
    writer = writer_for(output)
    with copied_to(sys.stdout.buffer) if output is None else replacing(output) as file:
        writer(tables, file)
