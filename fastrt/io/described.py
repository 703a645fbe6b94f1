"""Reading the columns that describe persons: `keep`, `group` and `covariates`."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastrt.data.core import Data
from fastrt.data.persons import as_numbers, checked_covariate, without
from fastrt.errors import InputError
from fastrt.io.columns import Described
from fastrt.io.labels import as_text
from fastrt.io.numbers import BLANKS, plainly_spelt
from fastrt.io.pieces import Piece
from fastrt.runtime.arrays import Ints
from fastrt.runtime.blocks import Blocks

# In a text file, these are how programs write a missing label. "None" may well be a label.
_NO_LABEL = ["", ".", "NA", "#N/A", "NaN", "nan", "NULL", "<NA>"]


def _whole(text: Any) -> Any:
    """Labels without the .0 that pandas gives whole numbers in a column with empty cells."""
    import pyarrow.compute as pc

    if not pc.ends_with(text, ".0").true_count:
        return text
    return pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1")


def read_described(piece: Piece, batch: Any) -> dict[Described, Any]:
    """Each column as text, with nulls for missing."""
    found, plan = {}, piece.plan
    for column, number in plan.described.items():
        import pyarrow.compute as pc

        text = as_text(batch[str(number)])
        if column.role == "keep":
            found[column] = pc.if_else(pc.equal(text, ""), None, text)
            continue
        text = without(text, _NO_LABEL if plan.delimiter else ["", "nan"])
        if column.role == "covariates":
            text = plainly_spelt(piece, number, text)
        found[column] = _whole(text)
    return found


def described_fields(columns: dict[Described, Any]) -> dict[str, Any]:
    """As fields of `Data`. Covariates are text until `type_covariates`."""

    def of(role: str) -> dict[str, Any]:
        return {column.name: text for column, text in columns.items() if column.role == role}

    group = next(iter(of("group").values()), None)
    return {"kept": of("keep"), "group": group, "covariates": of("covariates")}


class OneEach:
    """The one value that each person of long data has in a column. Empty cells say nothing."""

    def __init__(self) -> None:
        self._values = pa.array([None], pa.string())
        self._places = np.zeros(0, np.int32)  # in `_values`, by person

    def add(self, persons: Ints, text: Any, ids: Any, place: str) -> None:
        import pyarrow.compute as pc

        if (more := int(persons.max(initial=-1)) + 1 - len(self._places)) > 0:
            self._places = np.append(self._places, np.zeros(more, np.int32))
        filled = text.is_valid().to_numpy(zero_copy_only=False)
        rows = np.flatnonzero(filled & (self._places[persons] == 0))
        if len(rows):
            fresh, firsts = np.unique(persons[rows], return_index=True)
            self._places[fresh] = len(self._values) + np.arange(len(fresh))
            self._values = pa.concat_arrays([self._values, text.take(rows[firsts])])
        known = self._values.take(self._places[persons])
        if (row := pc.index(pc.not_equal(known, text), True).as_py()) >= 0:
            raise InputError(
                f"{place} must have one value for each person, but {as_text(ids)[row].as_py()!r} "
                f"has {known[row].as_py()[:40]!r} and {text[row].as_py()[:40]!r}. Correct it, or "
                "leave the column out."
            )

    def of(self, first: int, count: int) -> Any:
        return self._values.take(self._places[first : first + count])


def _numbers(text: Any) -> Any:
    return as_numbers(without(text, BLANKS))


def _with_text(block: Data) -> tuple[Counter[str]]:
    return (Counter(name for name, text in block.covariates.items() if _numbers(text) is None),)


def _typed(block: Data, categorical: Counter[str]) -> Data:
    covariates = {
        name: text if name in categorical else checked_covariate(name, _numbers(text))
        for name, text in block.covariates.items()
    }
    return replace(block, covariates=covariates)


def type_covariates(blocks: Blocks[Data]) -> Blocks[Data]:
    """A covariate is numeric if all its values in these kept blocks are."""
    return blocks.map(_typed, blocks.total(_with_text)[0])
