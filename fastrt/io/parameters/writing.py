"""A bank as a parameter table, in fastrt's columns or in mirt's."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from fastrt.choices import TABLE_STYLES
from fastrt.errors import check_choice
from fastrt.io.parameters.scale import check_scaling
from fastrt.io.writers import write_tables
from fastrt.model.bank import ItemBank
from fastrt.model.families import FAMILIES
from fastrt.runtime.arrays import Floats
from fastrt.runtime.atomic import PathLike

_IN_LOGITS = re.compile(r"(slope|intercept|step_\d+)(_se)?")
_OWN_NAMES = re.compile(rf"{_IN_LOGITS.pattern}|(difficulty|guessing)(_se)?")


def _in_mirts_names(bank: ItemBank, style: str, scaling: float) -> dict[str, Floats]:
    """Those of coef(), which with IRTpars = TRUE are the style "irt"."""
    models, slope, steps = np.array(bank.models), bank.slope / scaling, bank.steps / scaling
    binary = np.array([FAMILIES[model].binary for model in models])
    partial = models == "partial"
    if style == "irt":
        steps[partial] = np.diff(steps[partial], axis=1, prepend=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            steps /= -slope[:, None]
    columns, letter = ({"a": slope}, "b") if style == "irt" else ({"a1": slope}, "d")
    if binary.any():
        columns[letter] = np.where(binary, steps[:, 0], np.nan)
    if "3pl" in models:
        columns["g"] = np.where(binary, bank.guessing, np.nan)
    if style == "mirt" and partial.any():
        for score in range(bank.responses.scores[partial].max()):
            columns[f"ak{score}"] = np.where(
                partial & (score < bank.responses.scores), score, np.nan
            )
        columns["d0"] = np.where(partial, 0, np.nan)
    for step in range(0 if binary.all() else steps.shape[1]):
        columns[f"{letter}{step + 1}"] = np.where(binary, np.nan, steps[:, step])
    return columns


def _restyled(bank: ItemBank, style: str, scaling: float) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, column in bank.columns().items():
        if style == "fastrt":
            columns[name] = column / scaling if _IN_LOGITS.fullmatch(name) else column
        elif name == "slope":
            columns |= _in_mirts_names(bank, style, scaling)
        elif not _OWN_NAMES.fullmatch(name):
            columns[name] = column
    return columns


def write_table(bank: ItemBank, path: PathLike | None, style: str, scaling: float) -> None:
    check_choice("style", style, TABLE_STYLES)
    check_scaling(scaling)
    columns, rows = _restyled(bank, style, scaling), len(bank)
    # Say what a reader could not tell otherwise.
    if columns.keys() == {"item", "alpha", "beta"}:
        columns["time_unit"] = ["s"] * rows
    if bank.slope is not None and style != "fastrt":
        slopes = bank.slope[bank.responses.used]
        if np.allclose(slopes, 1) or np.allclose(slopes, scaling):  # as in a Rasch fit
            columns.setdefault("model", bank.models)
            columns.setdefault("ability_sd", np.ones(rows))
    table = {name: pa.array(column, from_pandas=True) for name, column in columns.items()}
    if str(path).lower().endswith(".xlsx"):  # A workbook has no infinite number.
        for name in table.keys() & {"time_limit", "steadiness"}:
            if np.isinf(columns[name]).any():
                table[name] = table[name].cast(pa.string())
    write_tables([pa.table(table)], path)
