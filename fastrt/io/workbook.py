"""A workbook of one sheet, written without temporary files.

XlsxWriter either holds every cell in memory or spools them to named files, which a killed run
leaves behind. So it makes the workbook with the header alone, and the rows are streamed into that.
"""

import io
import math
import re
from collections.abc import Iterator
from html import escape
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

_SHEET = "xl/worksheets/sheet1.xml"
# Characters that XML cannot carry, and text that looks like Excel's escape for them.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")
_ZIP64_CELLS = 20_000_000  # A sheet with fewer stays under 2 GB.


def _cell(place: str, value: Any) -> str:
    if isinstance(value, bool):
        return f'<c r="{place}" t="b"><v>{value:d}</v></c>'
    if isinstance(value, int | float):
        if math.isfinite(value):
            return f'<c r="{place}"><v>{value!r}</v></c>'
        return f'<c r="{place}" t="e"><v>#NUM!</v></c>'
    text = _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(str(value), quote=False))
    return f'<c r="{place}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'


def _rows(tables: list[Any], letters: list[str]) -> Iterator[bytes]:
    row = 1
    for batch in (batch for table in tables for batch in table.to_batches(1024)):
        lines = []
        for record in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            row += 1
            cells = [
                _cell(f"{letter}{row}", value)
                for letter, value in zip(letters, record, strict=True)
                if value is not None
            ]
            lines.append(f'<row r="{row}">{"".join(cells)}</row>')
        yield "".join(lines).encode()


def _header_only(names: list[str]) -> ZipFile:
    import xlsxwriter

    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 1)
        for column, name in enumerate(names):
            sheet.write_string(0, column, name)
    return ZipFile(packed)


def write_workbook(tables: list[Any], file: IO[bytes]) -> None:
    from xlsxwriter.utility import xl_col_to_name

    names, rows = tables[0].column_names, 1 + sum(map(len, tables))
    letters = list(map(xl_col_to_name, range(len(names))))
    with _header_only(names) as parts, ZipFile(file, "w", ZIP_DEFLATED) as book:
        for part in parts.infolist():
            if part.filename != _SHEET:
                book.writestr(part, parts.read(part))
        head, end, tail = parts.read(_SHEET).partition(b"</sheetData>")
        size = f'<dimension ref="A1:{letters[-1]}{rows}"/>'.encode()
        with book.open(_SHEET, "w", force_zip64=rows * len(names) > _ZIP64_CELLS) as sheet:
            sheet.write(re.sub(rb"<dimension [^>]*>", size, head))
            sheet.writelines(_rows(tables, letters))
            sheet.write(end + tail)
