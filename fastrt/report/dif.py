"""The report's section on DIF."""

from typing import Any, NamedTuple

import numpy as np

from fastrt.data.core import Data
from fastrt.errors import InputError
from fastrt.item_checks.dif.table import dif_table
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array
from fastrt.runtime.blocks import Blocks

_HEADINGS = {
    "dif_responses": {
        "dif_class": "Class",
        "favours": "Favours",
        "group": "Group",
        "logit_gap": "Gap in logits",
        "logit_gap_se": "SE",
        "score_gap": "Gap in score",
        "slope_gap": "Gap in slope",
        "dif_p": "p",
    },
    "dif_times": {
        "time_dif_class": "Class",
        "time_favours": "Favours",
        "time_group": "Group",
        "log_time_gap": "Gap in log seconds",
        "log_time_gap_se": "SE",
        "log_spread_gap": "Gap in log spread",
        "time_dif_p": "p",
    },
}
_CONCERNS = {"dif_class": "answers differ by group", "time_dif_class": "times differ by group"}


class DifSection(NamedTuple):
    notes: list[str]
    tables: dict[str, dict[str, Array]]  # columns by their headings
    concerns: dict[str, list[str]]  # items by reason


def dif_section(blocks: Blocks[Data], sample: Data, bank: ItemBank, reference: Any) -> DifSection:
    """Empty where the data have no group. Groups that cannot be compared stop no report."""
    if sample.group is None:
        return DifSection([], {}, {})
    try:
        found = dif_table(blocks, bank, reference)
    except InputError as error:
        return DifSection([str(error)], {}, {})
    tables = {
        name: {heading: found[column] for column, heading in headings.items()}
        for name, headings in _HEADINGS.items()
        if headings.keys() <= found.columns().keys()
    }
    flagged = {
        reason: found["item"][np.isin(found[column], ("B", "C"))].tolist()
        for column, reason in _CONCERNS.items()
        if column in found
    }
    return DifSection(found.notes, tables, {why: own for why, own in flagged.items() if own})
