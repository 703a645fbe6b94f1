"""Whatever users pass as data, in the form that a model needs."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastrt import values
from fastrt.arrays import Floats
from fastrt.bank import PAIRS, ItemBank
from fastrt.blocks import Blocks
from fastrt.cells import Cells
from fastrt.data import Data, Kind, check_names
from fastrt.errors import InputError, listing


def check_bank(bank: Any) -> None:
    if not isinstance(bank, ItemBank):
        raise InputError(
            f"Expected an ItemBank, not {type(bank).__name__}. Pass a fit's .bank, or open a "
            "file with ItemBank.load."
        )


def scorable(data: Data, bank: ItemBank) -> list[Kind]:
    """The measures that both have. It is an error if there are none."""
    kinds = [kind for kind in data.kinds if kind in bank.kinds]
    if not kinds:
        raise InputError(f"The data hold {data.kinds[0]}, but the bank is for {bank.kinds[0]}.")
    return kinds


def as_data(data: Any, kind: Kind) -> Data:
    """`Data`, from itself or from an array or frame that holds `kind`."""
    if isinstance(data, Data):
        return data
    if type(data) is not np.ndarray and values.is_frame(data):
        from fastrt.io.frames import read_item_columns

        return read_item_columns(data, kind)
    return Data.from_arrays(data) if kind == "times" else Data.from_arrays(responses=data)


def as_either(data: Any, bank: ItemBank | None = None) -> Data:
    """`Data`, where an array or frame may hold either measure: zeros and ones are responses."""
    if isinstance(data, Data):
        return data
    if bank is not None and len(bank.kinds) == 1:
        return as_data(data, bank.kinds[0])
    try:
        return as_data(data, "responses")
    except InputError:
        times = as_data(data, "times")
        cells = times.cells("times").values
        if np.count_nonzero(cells > 2) * 2 < np.count_nonzero(np.isin(cells, (0, 1, 2))):
            raise  # responses with stray codes
        return times


def _names(block: Data, kind: Kind) -> tuple[list[str], bool]:
    return block.cells(kind).names, block.weights is not None


def _only(block: Data, kind: Kind, names: list[str]) -> Data:
    other: dict[str, Any] = {"times": None, "responses": None}
    return replace(block, **{**other, kind: block.cells(kind).renumbered(names)})


class Sample:
    """The blocks of a calibration, with one numbering of their items."""

    def __init__(self, data: Any, kind: Kind, weights: Any = None, counts: Any = None) -> None:
        self.kind = kind
        self.blocks: Blocks[Data]
        if isinstance(data, Blocks):
            found = list(data.map(_names, kind))
            self.names = list(dict.fromkeys(name for names, _ in found for name in names))
            check_names(self.names)
            self.named, self.weighted = True, found[0][1]
            self.blocks = data.map(_only, kind, self.names)
            return
        block = as_data(data, kind)
        for what, given in (("weights", weights), ("counts", counts)):
            if given is not None:
                checked: Any = values.as_weights(given, len(block), what, lambda r: f"Row {r + 1}")
                block = replace(block, **{what: checked})
        cells: Cells = block.cells(kind)
        self.names, self.named, self.weighted = cells.names, cells.named, block.weights is not None
        self.blocks = Blocks([block])

    def anchored(self, anchors: ItemBank, suffix: str = "") -> Floats:
        """The model's pair of parameters for each item, NaN where it is free.

        The suffix "_se" gives their standard errors, NaN where there are none.
        """
        check_bank(anchors)
        if self.kind not in anchors.kinds:
            raise InputError(f"The anchors have no {' and '.join(PAIRS[self.kind])}.")
        numbers = anchors.numbers(self.names)
        if not self.named and len(anchors) == len(self.names):
            numbers = np.arange(len(anchors))
        columns, blank = anchors.columns(), np.full(len(anchors), np.nan)
        pair = np.array([columns.get(field + suffix, blank)[numbers] for field in PAIRS[self.kind]])
        pair[:, numbers < 0] = np.nan
        if np.isnan(pair).all() and not suffix:
            raise InputError(
                f"None of the anchors ({listing(anchors.names, 3)}) is among the data's items "
                f"({listing(self.names, 3)}). The columns of an array are named 1, 2, 3, ..."
            )
        return pair
