"""Counts and quantiles that honour row frequencies and sampling weights."""

from dataclasses import dataclass

import numpy as np

from fastrt.data.core import Data
from fastrt.data.statuses import WORDS
from fastrt.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Count:
    """Persons, with each row as often as its frequency, and the sum of their sampling weights."""

    persons: int = 0
    weight: float = 0.0

    @classmethod
    def of(cls, data: Data, rows: Bools | None = None) -> "Count":
        if data.counts is None and data.weights is None:
            persons = len(data) if rows is None else int(np.count_nonzero(rows))
            return cls(persons, persons)
        picked = slice(None) if rows is None else rows
        return cls(round(data.mass(0)[picked].sum()), float(data.mass()[picked].sum()))

    def __add__(self, other: "Count") -> "Count":
        return Count(self.persons + other.persons, self.weight + other.weight)

    def weighted_share(self, whole: "Count") -> str:
        return f"{self.weight / (whole.weight or 1):.1%} by weight"


def count_statuses(codes: Ints, data: Data) -> dict[str, Count]:
    present = np.flatnonzero(np.bincount(codes))
    return {WORDS[code]: Count.of(data, codes == code) for code in present}


def weighted_quantile(values: Floats, weights: Floats, share: float) -> Floats:
    """Along the first axis, without NaN. Whole weights give what repeated values would."""
    order = np.argsort(values, axis=0)
    ranked = np.take_along_axis(values, order, axis=0)
    below = np.where(np.isnan(ranked), 0, weights[order]).cumsum(axis=0)
    if not len(below):
        return np.full(values.shape[1:], np.nan)
    wanted = share * below[-1]
    sides = np.array([(below >= wanted).argmax(axis=0), (below > wanted).argmax(axis=0)])
    return np.where(below[-1] > 0, np.take_along_axis(ranked, sides, axis=0).mean(axis=0), np.nan)
