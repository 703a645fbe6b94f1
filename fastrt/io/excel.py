"""Workbooks."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from fastrt.errors import InputError, listing, require
from fastrt.io.header import HEADER_ROWS, find_header
from fastrt.io.objects import cell_text, column_of
from fastrt.io.options import ReadOptions
from fastrt.io.pieces import Piece, batch_of, piece_rows


def sheets(path: Path, wanted: str | None) -> dict[str, Any]:
    calamine = require("python_calamine", "excel")
    try:
        book = calamine.CalamineWorkbook.from_path(path)
        worksheet = calamine.SheetTypeEnum.WorkSheet
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == worksheet]
        if not names:
            raise InputError(f"{path} has no sheet of cells.")
        if wanted is not None and wanted not in names:
            raise InputError(f"{path} has no sheet {wanted!r}, only {listing(names)}.")
        return {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([wanted] if wanted else names)
        }
    except calamine.CalamineError as error:
        raise InputError(f"{path} is damaged, locked or not a workbook: {error}") from None


def _rows(sheet: Any, most: int | None = None) -> Iterator[list[Any]]:
    """From row 1, so that errors name the right one, and from the first column that is used."""
    margin = sheet.start[1] if sheet.start else 0
    rows = sheet.to_python(skip_empty_area=False, nrows=most)
    return (row[margin:] if margin else row for row in rows)


def text_rows(sheet: Any, most: int | None = None) -> list[list[str]]:
    return [list(map(cell_text, row)) for row in _rows(sheet, most)]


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
        remedy = "Pick one with --sheet."
        if options.planner is not None:
            remedy = "Save one in a file of its own, or give convert a table's --sheet."
        raise InputError(f"Sheets {listing(found)} of {path} all have these columns. {remedy}")
    [(sheet, plan, header)] = found.values()
    rows, first = islice(_rows(sheet), header + 1, None), header + 2
    texts = plan.texts
    while run := list(islice(rows, piece_rows(plan))):
        columns = [column_of([row[c] for row in run], c in texts) for c in plan.wanted]
        yield Piece(plan, batch_of(plan, columns), first)
        first += len(run)
