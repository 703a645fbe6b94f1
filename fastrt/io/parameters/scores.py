"""The codes that a table's items have for their scores."""

import re

import numpy as np

from fastrt.io.parameters.table import Column, Table
from fastrt.model.responses import Categories
from fastrt.runtime.arrays import Bools, Ints

_CODES = re.compile(r"\d{1,3}([ ,;|]+\d{1,3})+")


def lists_codes(column: Column) -> bool:
    """Other programs count an item's scores under the same heading."""
    return column.key == "categories" and any(map(_CODES.fullmatch, column.words))


def categories_of(
    table: Table, scores: Ints, ordinal: Bools, lowest_code: int | None, notes: list[str]
) -> list[Categories | None]:
    """Those that the table lists. Otherwise `ordinal` items count up from the lowest code.

    None where nothing says what that is.
    """
    column = next(filter(lists_codes, table.columns), None)
    cells = [""] * len(scores) if column is None else column.cells
    table.check(
        np.array([bool(cell) and not _CODES.fullmatch(cell) for cell in cells]),
        "categories must list the code of each score, as in 1 2 3 4 5.",
    )
    unlisted = ordinal & (np.array(cells) == "")
    if lowest_code is not None and not unlisted.any():
        raise table.refuse(
            "--lowest-code is for graded and partial-credit items whose categories are not "
            "listed, and there are none."
        )
    if lowest_code is None and unlisted.any():
        notes.append("Scores are coded from 0. For ratings from 1, pass --lowest-code 1.")
        return [tuple(map(int, re.findall(r"\d+", cell))) or None for cell in cells]
    return [
        tuple(map(int, re.findall(r"\d+", cell) or range(first, first + count)))
        for cell, first, count in zip(cells, unlisted * (lowest_code or 0), scores, strict=True)
    ]
