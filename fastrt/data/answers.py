"""Chosen options, and the text by which options and keys are compared."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from fastrt.data.cells import Cells
from fastrt.runtime.arrays import Array, Ints

Key: TypeAlias = dict[str, tuple[str, ...]]
# The key of an item whose responses are scores already.
SCORED = ("SCORED",)
# The option of an omitted answer that counts as wrong. No normalised text is in lower case.
OMITTED = "omitted"
NUMBER = re.compile(r"[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})(E[+-]\d\d?)?")


def normalised(answer: Any) -> str:
    """In capitals and without spaces. Numbers are in their shortest form, so 1.0 is 1."""
    text = "".join(unicodedata.normalize("NFC", str(answer)).split()).upper()
    return f"{Decimal(text).normalize():zf}" if NUMBER.fullmatch(text) else text


@dataclass(frozen=True, eq=False)
class Choices:
    """`cells` holds indices of `labels`, whose first is "", for no answer.

    They lie in the same places as the responses that were scored from them.
    """

    cells: Cells
    labels: list[str]

    def take(self, rows: Ints) -> "Choices":
        return Choices(self.cells.take(rows), self.labels)

    def relabelled(self, labels: list[str]) -> Cells:
        if labels == self.labels:
            return self.cells
        numbers = {label: number for number, label in enumerate(labels)}
        mapping = np.array([numbers[label] for label in self.labels], code_type(labels))
        return self.cells.holding(mapping[self.cells.values])

    @staticmethod
    def stack(blocks: Sequence["Choices"], join: Callable[[list[Cells]], Cells]) -> "Choices":
        labels = list(dict.fromkeys(chain(*(block.labels for block in blocks))))
        return Choices(join([block.relabelled(labels) for block in blocks]), labels)

    def sums(self, amounts: Array | None = None) -> Array:
        """Items by labels: the sums of amounts that are shaped like the cells, or the counts."""
        cells, width = self.cells, len(self.labels)
        slots = cells.values + cells.items.astype(np.intp) * width
        order: Any = "K" if amounts is None else "C"
        weights = None if amounts is None else amounts.ravel()
        sums = np.bincount(slots.ravel(order), weights, len(cells.names) * width)
        return sums.reshape(-1, width)

    def counts(self) -> Counter[tuple[str, str]]:
        """How often each item's options were chosen."""
        counts, names = self.sums(), self.cells.names
        chosen = np.argwhere(counts).tolist()
        return Counter({(names[i], self.labels[o]): int(counts[i, o]) for i, o in chosen if o})


def code_type(labels: Sequence[str]) -> Any:
    """Unsigned, with room for `OMITTED`."""
    return np.min_scalar_type(len(labels))
