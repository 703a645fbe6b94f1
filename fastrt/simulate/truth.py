"""A simulated exam, and the truth behind it."""

from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

import numpy as np

from fastrt.data.answers import Choices
from fastrt.data.core import Data
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Array, Bools, Floats, Ints

_LABELS = ["", *ascii_uppercase]


@dataclass(eq=False)
class Exam:
    """Simulated data, and the truth behind them."""

    times: Floats
    responses: Floats
    bank: ItemBank
    tau: Floats
    theta: Floats
    # "ordinary", "warm_up", "speeded", "careless", "rapid_guesser", "preknowledge" or "copier"
    behaviour: Array
    source: Ints  # by person: the row that they copied from, or −1
    guessed: Bools  # by person and item
    leaked: list[str]
    chosen: Array | None = None  # by person and item: 1 for the option A, and 0 for none

    @property
    def choices(self) -> Array | None:
        """The chosen options as letters. Their key is `bank.key`."""
        return None if self.chosen is None else np.array(_LABELS)[self.chosen]

    @property
    def data(self) -> Data:
        measures: dict[str, Any] = {kind: getattr(self, kind) for kind in self.bank.kinds}
        data = Data.from_arrays(**measures, items=self.bank.names)
        if self.chosen is None:
            return data
        cells = data.cells("responses").holding(self.chosen)
        key = {item: tuple(own) for item, own in (self.bank.key or {}).items()}
        return replace(data, choices=Choices(cells, _LABELS[: self.chosen.max() + 1]), key=key)
