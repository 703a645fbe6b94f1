"""How many of a sitting's times stood at a limit, for its summary."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from fastrt.data.core import Data
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.timing.limits import count_censored, describe_limits


@dataclass(frozen=True)
class Censored:
    """By the bank's items, since blocks may differ in theirs."""

    limits: Floats
    counts: Floats  # as `count_censored` gives them

    @classmethod
    def of(cls, block: Data, bank: ItemBank, limits: Floats) -> "Censored":
        found = cls(np.full(len(bank), np.inf), np.zeros((2, len(bank))))
        rows = bank.match(block.cells("times"), "times")
        found.limits[rows], found.counts[:, rows] = limits, count_censored(block, limits)[0]
        return found

    def __add__(self, other: "Censored") -> "Censored":
        return Censored(np.minimum(self.limits, other.limits), self.counts + other.counts)

    def describe(self, bank: ItemBank) -> list[str]:
        timed = self.counts[1] > 0
        names = list(compress(bank.names, timed))
        return describe_limits(names, self.limits[timed], self.counts[:, timed])
