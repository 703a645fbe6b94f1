"""The groups to compare, and sums by group and item."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.core import Data, Kind
from fastrt.errors import InputError, counted, listing
from fastrt.estimation.background import MISSING, Background, group_numbers, membership
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Floats
from fastrt.runtime.blocks import Blocks

MAX_CELLS = 2_000_000  # groups times items


class Groups(NamedTuple):
    names: list[str]
    reference: int | None
    ungrouped: float  # persons

    def numbers(self, block: Data) -> Any:
        """Persons without a group are numbered after the last."""
        return group_numbers(block, [*self.names, MISSING])

    def sums(self, block: Data, kind: Kind, bank: ItemBank, terms: list[Any]) -> Floats:
        """By term, group and the bank's item. Each term has a value for each cell."""
        cells, size = block.cells(kind), len(self.names)
        members = membership(self.numbers(block), size + 1).T
        sums = np.zeros((len(terms), size, len(bank)))
        for own, term in zip(sums, terms, strict=True):
            found = members @ cells.matrix(term)
            found = found if isinstance(found, np.ndarray) else found.toarray()
            own[:, bank.match(cells, kind)] = found[:size]
        return sums


def _groups_alone(block: Data) -> Data:
    if block.group is None:
        raise InputError(
            "DIF compares groups, and the data have none. Name their column with --group "
            "(group= in read, item_dif or Data.from_arrays)."
        )
    return replace(block, covariates={})


def find_groups(blocks: Blocks[Data], kind: Kind, bank: ItemBank, reference: Any) -> Groups:
    background = Background(blocks.map(_groups_alone), kind, reference)
    names = [name for name in background.groups if name != MISSING]
    if len(names) < 2:
        raise InputError(f"DIF needs two groups or more, but there is {listing(names) or 'none'}.")
    if background.reference == len(names):
        raise InputError(f"The reference must be among {listing(names)}.")
    if len(names) * len(bank) > MAX_CELLS:
        raise InputError(
            f"{counted(len(names), 'group')} times {counted(len(bank), 'item')} exceed DIF's limit "
            f"of {MAX_CELLS:,}. Merge some groups, or use a bank with fewer items."
        )
    named = reference is not None or len(names) == 2
    ungrouped = float(background.persons[len(names) :].sum())
    return Groups(names, background.reference if named else None, ungrouped)
