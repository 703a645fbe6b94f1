"""CSV and its relatives, cut at line ends so that the pieces can be parsed side by side."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import csv as arrow_csv

from fastrt.choices import MAX_ROW_BYTES
from fastrt.errors import InputError
from fastrt.io.columns import HEADER_ROWS, find_header
from fastrt.io.numbers import BLANKS
from fastrt.io.options import ReadOptions
from fastrt.io.pieces import Piece

PIECE_BYTES = 4 << 20
_PARSE_BYTES = 1 << 19  # Columns are converted one by one, so a block should fit the cache.
_SAMPLE_BYTES = 1 << 16
# Commas come last, since they may be decimal marks.
_DELIMITERS = "\t;|,"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


def _encoding(sample: bytes, source: str) -> str:
    match = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError(f"Cannot tell how {source} is encoded. If it is text, pass --encoding.")
    return match.encoding.replace("_", "-")


def _count(raw: bytes, byte: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(raw, np.uint8) == ord(byte)))


def _is_blank(record: list[str]) -> bool:
    return not "".join(record).strip()


@dataclass
class TextPiece(Piece):
    """`content` is whole lines of text, of which the first is line `first_row`."""

    encoding: str = "utf-8"
    decimal: str = "."

    def load(self) -> Any:
        plan, raw = self.plan, self.content
        if self.encoding != "utf-8" and not raw.isascii():
            raw = raw.decode(self.encoding, "replace").encode()
        try:
            table = self._parse(raw, pa.float64(), None)
        except pa.ArrowInvalid:
            # Something needs a closer look: clock times, a ragged row, an accent in ANSI.
            ragged: list[Any] = []

            def skip(row: Any) -> str:
                ragged.append(row.number)
                return "skip"

            try:
                table = self._parse(raw, pa.string(), skip)
            except pa.ArrowInvalid:
                self._check_rows()
                text = raw.decode(_encoding(raw, plan.source), "replace")
                table = self._parse(text.encode(), pa.string(), skip)
            if ragged:
                self._check_rows()
        # A quote that never closes, in the last column, swallows the rows below without an error.
        if b'"' in raw and (table.num_rows < _count(raw, b"\n") or _count(raw, b'"') % 2):
            self._check_rows()
        return pa.RecordBatch.from_arrays([c.combine_chunks() for c in table], table.column_names)

    def _parse(self, raw: bytes, number: Any, on_ragged: Any) -> Any:
        plan = self.plan
        types = {
            str(column): pa.string() if column in plan.labels else number for column in plan.wanted
        }
        return arrow_csv.read_csv(
            pa.BufferReader(raw),
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=max(_PARSE_BYTES, 4 * raw.find(b"\n"))
                if on_ragged is None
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
        lines = io.StringIO(self.content.decode("latin-1") + "\n\0", newline="")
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
        width = len(self.plan.header)
        for line, record in self._records():
            if len(record) != width and not _is_blank(record):
                raise InputError(
                    f"{self.plan.source}, line {line}: {len(record)} fields, but the header has "
                    f"{width}. The file is cut off, or this row is ragged; repair or remove it."
                )

    def row_name(self, row: int) -> str:
        lines = (line for line, record in self._records() if len(record) == len(self.plan.header))
        return f"line {next(islice(lines, row, None))}"


def _cut(raw: bytes, newline: bytes) -> int:
    """The end of the last line that is outside quotes."""
    last = raw.rfind(newline) + 1
    if b'"' not in raw or _count(raw[:last], b'"') % 2 == 0:
        return last
    codes = np.frombuffer(raw, np.uint8)
    ends, quotes = np.flatnonzero(codes == ord(newline)), np.flatnonzero(codes == ord('"'))
    outside = ends[np.searchsorted(quotes, ends) % 2 == 0]
    if len(outside):
        return int(outside[-1]) + 1
    # One odd quote: either it opens a long cell, or it is an ordinary character, as in 5".
    return 0 if quotes[0] == 0 or chr(codes[quotes[0] - 1]) in _DELIMITERS else last


def _runs(stream: Any, source: str) -> Iterator[tuple[bytes, bytes]]:
    """Runs of whole lines, and the byte that ends them."""
    rest = newline = b""
    while fresh := stream.read(PIECE_BYTES):
        newline = newline or (b"\n" if b"\n" in fresh else b"\r" if b"\r" in fresh[:-1] else b"")
        raw = rest + fresh
        cut = _cut(raw, newline) if newline else 0
        if cut:
            yield raw[:cut], newline
        rest = raw[cut:]
        if len(rest) > MAX_ROW_BYTES:
            raise InputError(
                f"{source} has a row of over {MAX_ROW_BYTES >> 20} MB, which is the limit, or a "
                "quote that never closes."
            )
    if rest:
        yield rest, newline or b"\n"


def head_rows(lines: list[str]) -> tuple[str, list[list[str]], list[int]]:
    """The delimiter that splits most lines alike, their records, and the lines that each ends."""
    best: tuple[int, str, list[list[str]], list[int]] = (-1, ",", [], [])
    for delimiter in _DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter)
        rows = [(record, reader.line_num) for record in reader]
        widths = Counter(len(record) for record, _ in rows if len(record) > 1)
        agreeing = max(widths.values(), default=0)
        if agreeing > best[0] or (delimiter == "," and not best[0]):
            best = agreeing, delimiter, [record for record, _ in rows], [end for _, end in rows]
    return best[1:]


def open_text(path: Path, options: ReadOptions) -> tuple[Any, str]:
    """A stream in which a line feed is one byte, and its encoding."""
    with pa.input_stream(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:  # An even cut at a line's end splits no character.
        sample = sample[: (max(sample.rfind(b"\n"), sample.rfind(b",")) + 1) & ~1] or sample
    encoding = options.encoding or _encoding(sample, str(path))
    if encoding.startswith(("utf-16", "utf-32", "utf-8-")):
        return pa.transcoding_input_stream(pa.input_stream(path), encoding, "utf-8"), "utf-8"
    return pa.input_stream(path), encoding


def pieces(path: Path, options: ReadOptions) -> Iterator[Piece]:
    stream, encoding = open_text(path, options)
    with stream:
        runs, head, newline = _runs(stream, str(path)), b"", b"\n"
        for raw, newline in runs:
            head += raw
            if _count(head, newline) > HEADER_ROWS:
                break
        head = head.removeprefix(b"\xef\xbb\xbf")
        lines = [m[0] for m in islice(re.finditer(rb"[^\r\n]*(\r*\n|\r|$)", head), HEADER_ROWS)]
        delimiter, rows, ends = head_rows([line.decode(encoding, "replace") for line in lines])
        plan, index = find_header(rows, options, str(path))
        plan.delimiter, line = delimiter, ends[index] + 1
        commas = any(
            "," in row[c] for row in rows[index + 1 :] for c in plan.numbers if c < len(row)
        )
        decimal = options.decimal or ("," if commas and delimiter == ";" else ".")
        for raw, _ in chain([(head[sum(map(len, lines[: ends[index]])) :], newline)], runs):
            if raw and not raw.isspace():
                yield TextPiece(plan, raw, line, encoding=encoding, decimal=decimal)
            line += _count(raw, newline)
