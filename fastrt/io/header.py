"""Where a sheet's or a text file's header is, and where its data begin."""

import logging
import re
from collections.abc import Sequence

from fastrt.errors import InputError, counted
from fastrt.io.columns import Plan, plan_columns
from fastrt.io.numbers import BLANKS
from fastrt.io.options import ReadOptions

HEADER_ROWS = 50
# Below its column names, Qualtrics writes a row of labels, and in text files one of import IDs.
_LABEL = re.compile(r"Response ?ID|Start ?Date|.*Page Submit", re.I | re.S)
_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")
_WORD = re.compile(r"[^\W\d]{2}|^[^\W\d]")

log = logging.getLogger("fastrt")
TextRows = Sequence[Sequence[str]]


def _has_labels(below: TextRows) -> bool:
    return any(_LABEL.fullmatch(cell.strip()) for row in below[:1] for cell in row)


def _import_row(below: TextRows) -> int:
    """Which of the next two rows holds import IDs, or 0."""
    return next((at for at, row in enumerate(below, 1) if any(map(_IMPORT_ID.match, row))), 0)


def _extra_rows(plan: Plan, below: TextRows) -> int:
    if _import_row(below) or not _has_labels(below):
        return _import_row(below)
    cells = [cell.strip() for column in plan.numbers for cell in below[0][column : column + 1]]
    return int(all(_WORD.search(cell) and cell not in BLANKS for cell in cells))


def find_header(rows: TextRows, options: ReadOptions, source: str) -> tuple[Plan, int]:
    """The plan for the first full row with the wanted columns, and the header's last row."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:HEADER_ROWS]]
    if not any(filled):
        raise InputError(f"{source} is empty.")
    refusals = []
    for index in (index for index, count in enumerate(filled) if 2 * count > max(filled)):
        below = rows[index + 1 : index + 3]
        try:
            survey = bool(_import_row(below)) or _has_labels(below)
            plan = plan_columns(rows[index], options, source, survey=survey)
        except InputError as error:
            refusals.append(error)
            continue
        if extra := _extra_rows(plan, below):
            log.info(f"Skipped {counted(extra, 'row')} of Qualtrics' labels in {source}.")
        return plan, index + extra
    raise refusals[0]
