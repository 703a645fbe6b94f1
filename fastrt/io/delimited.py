"""CSV and its relatives, cut at line ends so that the pieces can be parsed side by side."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from fastrt.choices import MAX_ROW_BYTES
from fastrt.errors import InputError
from fastrt.io.columns import Plan
from fastrt.io.header import HEADER_ROWS, find_header
from fastrt.io.numbers import BLANKS
from fastrt.io.options import ReadOptions
from fastrt.io.pieces import Piece
from fastrt.io.points import MAY_GROUP, Amounts, amounts_of
from fastrt.io.text import check_decoded, decoded, is_decoded, open_text
from fastrt.io.writers import defused

PIECE_BYTES = 4 << 20
_PARSE_BYTES = 1 << 19  # Columns are converted one by one, so a block should fit the cache.
_TAIL_BYTES = 1 << 13
# Commas come last, since they may be decimal marks.
_DELIMITERS = "\t;|,"

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


def _count(raw: bytes, byte: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(raw, np.uint8) == ord(byte)))


def _is_blank(record: list[str]) -> bool:
    return not "".join(record).strip()


def _restored(name: str) -> str:
    """A name without the apostrophe that our writer puts before what looks like a formula."""
    return name[1:] if name[:1] == "'" and defused(name[1:]) == name else name


def _restored_column(column: Any) -> Any:
    import pyarrow.compute as pc

    if not pc.starts_with(column, "'").true_count:
        return column
    return pa.array(map(_restored, column.to_pylist()), pa.string())


@dataclass
class TextPiece(Piece):
    """`content` is whole lines of UTF-8, of which the first is line `first_row`."""

    decimal: str = "."
    may_group: Sequence[Amounts] = ()

    def load(self) -> Any:
        plan, raw = self.plan, self.content
        try:
            table = self._parse(pa.float64())
        except pa.ArrowInvalid:  # Something needs a closer look: clock times, a ragged row.
            table = self._as_text()
        # A quote that never closes, in the last column, swallows the rows below without an error.
        if b'"' in raw and (table.num_rows < _count(raw, b"\n") or _count(raw, b'"') % 2):
            self._check_rows()
        columns = [column.combine_chunks() for column in table]
        for amounts in self.may_group if b"." in raw else ():
            self._check_points(table, amounts)
        # Persons' IDs stay as typed. Items' names, here or in a parameter table, must match a bank.
        first_name = 1 if plan.options.planner is None else 0
        for label in range(first_name, len(plan.labels)) if b"'" in raw else ():
            columns[label] = _restored_column(columns[label])
        return pa.RecordBatch.from_arrays(columns, table.column_names)

    def _as_text(self) -> Any:
        try:
            return self._parse(pa.string())
        except pa.ArrowInvalid:
            self._check_rows()
            return self._parse(pa.string(), lambda _blank_row: "skip")

    def _check_points(self, table: Any, amounts: Amounts) -> None:
        names = list(map(str, amounts.columns))
        if table[names[0]].type != pa.string():
            if not any((table[name].to_numpy() % 1 > 0).any() for name in names):
                return
            table = self._as_text()
        cells = [cell for name in names for cell in table[name].unique().to_pylist()]
        if doubtful := amounts.doubtful(cells, self.decimal == ","):
            for name in names:
                if doubtful in (own := [cell.strip() for cell in table[name].to_pylist()]):
                    place = self.place(own.index(doubtful), int(name))
                    raise InputError(f"{place}: {doubtful!r} {MAY_GROUP}")

    def _parse(self, number: Any, on_ragged: Any = None) -> Any:
        plan, raw = self.plan, self.content
        texts = plan.texts
        types = {str(column): pa.string() if column in texts else number for column in plan.wanted}
        return arrow_csv.read_csv(
            pa.BufferReader(raw),
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=max(_PARSE_BYTES, 4 * raw.find(b"\n"))
                if number != pa.string()
                else len(raw) + 1,
                column_names=list(map(str, range(len(plan.header)))),
            ),
            arrow_csv.ParseOptions(
                delimiter=plan.delimiter,
                newlines_in_values=b'"' in raw,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=BLANKS,
                decimal_point=self.decimal,
            ),
        )

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record and its line. A last record of "\\x00" shows that every quote closed."""
        lines = io.StringIO(decoded(self.content) + "\n\0", newline="")
        reader, line = csv.reader(lines, delimiter=self.plan.delimiter), self.first_row
        for record in reader:
            if record == ["\0"]:
                return
            if record and record[-1].endswith("\n\0"):
                raise InputError(
                    f"{self.plan.source}, line {line}: a quote opens and never closes."
                )
            yield line, record
            line = self.first_row + reader.line_num

    def _check_rows(self) -> None:
        header, wanted = self.plan.header, [] if self.content.isascii() else self.plan.wanted
        width = len(header)
        for line, record in self._records():
            if len(record) != width and not _is_blank(record):
                raise InputError(
                    f"{self.plan.source}, line {line}: {len(record)} fields, but the header has "
                    f"{width}. The file is cut off, or this row is ragged; repair or remove it."
                )
            if len(record) == width and not is_decoded("".join([record[c] for c in wanted])):
                for column in wanted:
                    place = f"{self.plan.source}, line {line}, column {header[column]!r}"
                    check_decoded(record[column], place)

    def row_name(self, row: int) -> str:
        lines = (line for line, record in self._records() if len(record) == len(self.plan.header))
        return f"line {next(islice(lines, row, None))}"


def _cut(raw: bytes, newline: bytes, delimiter: str) -> int:
    """The end of the last line that is outside quotes. Only a cell's first character opens one."""
    if b'"' not in raw:
        return raw.rfind(newline) + 1
    edges = re.escape(delimiter).encode() + rb"\r\n"
    quoted = re.compile(rb'"(?<![^%b]")[^"]*+(?:""[^"]*+)*+"?' % edges)
    # An odd run of quotes within a cell closes it or is plain text, as in 15". Either way what
    # follows is outside quotes, which saves a search from the top.
    closing = re.compile(rb'[^%b"]"(?:"")*+(?!")' % edges)
    outside = closing.search(raw, max(len(raw) - _TAIL_BYTES, 0))
    for start in (outside.end(), 0) if outside else (0,):
        last = raw.rfind(newline, start)
        for cell in reversed(list(quoted.finditer(raw, start))):
            if cell.start() < last < cell.end():
                last = raw.rfind(newline, start, cell.start())
        if last >= 0:
            return last + 1
    return 0


def _row_too_long(source: Any) -> InputError:
    return InputError(
        f"{source} has a row of over {MAX_ROW_BYTES >> 20} MB, which is the limit, or a "
        "quote that never closes."
    )


def _runs(head: bytes, stream: Any, newline: bytes, plan: Plan) -> Iterator[Any]:
    """Runs of whole lines, from `head` and the rest of the stream. Only a cut line is copied."""
    raw: Any = bytearray(head)
    while True:
        cut = _cut(raw, newline, plan.delimiter)
        rest = raw[cut:]
        del raw[cut:]
        yield raw
        if len(rest) > MAX_ROW_BYTES:
            raise _row_too_long(plan.source)
        raw = bytearray(len(rest) + PIECE_BYTES)
        raw[: len(rest)] = rest
        if not (size := stream.readinto(memoryview(raw)[len(rest) :])):
            yield rest
            return
        del raw[len(rest) + size :]


def _head(stream: Any, path: Path) -> tuple[bytes, bytes]:
    """Enough of the file to find its header in, and the byte that ends its lines."""
    head, newline = b"", b"\n"
    while len(head) <= MAX_ROW_BYTES and (fresh := stream.read(PIECE_BYTES)):
        head += fresh
        newline = b"\n" if b"\n" in head else b"\r"
        if _count(head, newline) > HEADER_ROWS:
            break
    if len(head) > MAX_ROW_BYTES and newline not in head:
        raise _row_too_long(path)
    return head, newline


def _lines(raw: bytes) -> Iterator[bytes]:
    return (line[0] for line in re.finditer(rb"[^\r\n]*(\r*\n|\r|$)", raw))


def _head_rows(head: bytes) -> tuple[str, list[list[str]], list[int]]:
    """The delimiter that splits most lines alike, their records, and the lines that each ends."""
    best: tuple[int, str, list[list[str]], list[int]] = (-1, ",", [], [])
    for delimiter in _DELIMITERS:
        reader = csv.reader(map(decoded, _lines(head)), delimiter=delimiter)
        rows = [(record, reader.line_num) for record in islice(reader, HEADER_ROWS)]
        widths = Counter(len(record) for record, _ in rows if len(record) > 1)
        agreeing = max(widths.values(), default=0)
        if agreeing > best[0] or (delimiter == "," and not best[0]):
            best = agreeing, delimiter, [record for record, _ in rows], [end for _, end in rows]
    return best[1:]


def _marks(plan: Plan, rows: list[list[str]]) -> tuple[str, list[Amounts]]:
    """The likely decimal mark, and where the first rows leave open that points group digits."""
    if plan.options.decimal or plan.delimiter == ",":
        return plan.options.decimal or ".", []

    def cells(columns: list[int]) -> Iterator[str]:
        return (row[column] for row in rows for column in columns if column < len(row))

    commas = any("," in cell for cell in cells(plan.numbers))
    may_group = [own for own in amounts_of(plan) if not own.settled(cells(own.columns), commas)]
    return "," if commas and plan.delimiter == ";" else ".", may_group


def pieces(path: Path, options: ReadOptions) -> Iterator[Piece]:
    with open_text(path, options.encoding) as stream:
        head, newline = _head(stream, path)
        delimiter, rows, ends = _head_rows(head)
        plan, last = find_header([list(map(_restored, row)) for row in rows], options, str(path))
        plan.delimiter, line = delimiter, ends[last] + 1
        decimal, may_group = _marks(plan, rows[last + 1 :])
        below = head[sum(map(len, islice(_lines(head), ends[last]))) :]
        for raw in _runs(below, stream, newline, plan):
            if raw and not raw.isspace():
                yield TextPiece(plan, raw, line, decimal=decimal, may_group=may_group)
            line += _count(raw, newline)
