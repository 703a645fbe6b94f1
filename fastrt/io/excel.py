"""Workbooks. Their cells go the way of a text file's."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from fastrt.errors import InputError, listing, require
from fastrt.io.columns import HEADER_ROWS, find_header
from fastrt.io.options import ReadOptions
from fastrt.io.pieces import Piece, batch_of, piece_rows


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _column(cells: list[Any], label: bool) -> Any:
    if not label and all(type(cell) is float or cell == "" for cell in cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    return pa.array(map(_text, cells), pa.string())


def sheets(path: Path, wanted: str | None) -> dict[str, Any]:
    calamine = require("python_calamine", "excel")
    try:
        book = calamine.CalamineWorkbook.from_path(path)
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"{path} has no sheet {wanted!r}, only {listing(book.sheet_names)}.")
        return {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([wanted] if wanted else book.sheet_names)
        }
    except calamine.CalamineError as error:
        raise InputError(f"{path} is damaged, locked or not a workbook: {error}") from None


def text_rows(sheet: Any, most: int | None = None) -> list[list[str]]:
    return [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, nrows=most)]


def pieces(path: Path, options: ReadOptions) -> Iterator[Piece]:
    found, refusals = {}, []
    for name, sheet in sheets(path, options.sheet).items():
        try:
            found[name] = sheet, *find_header(text_rows(sheet, HEADER_ROWS), options, str(path))
        except InputError as error:
            refusals.append((sheet.height, error))
    if not found:
        raise max(refusals, key=lambda refusal: refusal[0])[1]
    if len(found) > 1:
        raise InputError(
            f"Sheets {listing(found)} of {path} all have these columns. Pick one with --sheet."
        )
    [(sheet, plan, header)] = found.values()
    rows, first = islice(sheet.to_python(skip_empty_area=False), header + 1, None), header + 2
    while run := list(islice(rows, piece_rows(plan))):
        columns = [_column([row[c] for row in run], c in plan.labels) for c in plan.wanted]
        yield Piece(plan, batch_of(plan, columns), first)
        first += len(run)
