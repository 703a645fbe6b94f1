"""Lists with an entry on each line, as typed or as a spreadsheet or R saves one column."""

import re
from pathlib import Path

from fastrt.errors import InputError
from fastrt.io.columns import PERSON
from fastrt.io.options import WORKBOOKS
from fastrt.io.text import read_lines

_ITEMS = re.compile(r"items?|(item|question)[ _.]?(id|name)|compromised([ _.]?items)?", re.I)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def _entry(line: str) -> str:
    cell = line.strip().rstrip(",;")  # Empty columns leave their separators.
    return quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(cell)) else cell


def read_list(path: Path, encoding: str | None) -> list[str]:
    if path.suffix.lower() in WORKBOOKS:
        raise InputError(f"{path} is a workbook. Save the list as text, one entry on each line.")
    return [entry for entry in map(_entry, read_lines(path, encoding)) if entry.strip()]


def without_heading(entries: list[str], of_persons: bool) -> list[str]:
    heading = PERSON if of_persons else _ITEMS
    return entries[1:] if entries and heading.fullmatch(entries[0]) else entries
