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


def label_rows(plan: Plan, below: TextRows) -> int:
    """How many of the two rows below the column names belong to the header."""
    count = _import_row(below)
    if not count and _has_labels(below):
        cells = [cell.strip() for column in plan.numbers for cell in below[0][column : column + 1]]
        count = int(all(_WORD.search(cell) and cell not in BLANKS for cell in cells))
    if count:
        log.info(f"Skipped {counted(count, 'row')} of Qualtrics' labels in {plan.source}.")
    return count


def _names(row: Sequence[str], below: TextRows, options: ReadOptions) -> Sequence[str]:
    """Qualtrics' legacy form has the name of its IDs only among the labels."""
    legacy = row[0] == "V1" and any(labels[:1] == ["ResponseID"] for labels in below[:1])
    return ["ResponseId", *row[1:]] if legacy and options.person != "V1" else row


def _is_data(plan: Plan) -> bool:
    """Whether the names are measurements, which a bare * matches as well as any header."""
    names = [plan.header[column] for column in plan.numbers]
    numbers = [name for name in names if re.fullmatch(r"[-\d.,:]+", name)]
    return bool(numbers) and numbers != [str(item + 1) for item in range(len(names))]


def find_header(rows: TextRows, options: ReadOptions, source: str) -> tuple[Plan, int]:
    """The plan for the first full row with the wanted columns, and the header's last row."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:HEADER_ROWS]]
    if not any(filled):
        raise InputError(f"{source} is empty.")
    refusals: list[InputError] = []
    for index in (index for index, count in enumerate(filled) if 2 * count > max(filled)):
        below = rows[index + 1 : index + 3]
        try:
            survey = bool(_import_row(below)) or _has_labels(below)
            plan = plan_columns(_names(rows[index], below, options), options, source, survey=survey)
        except InputError as error:
            refusals.append(error)
            continue
        if not (refusals and _is_data(plan)):
            return plan, index + label_rows(plan, below)
    raise refusals[0]
