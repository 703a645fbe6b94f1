"""A sitting under a bank's rules: those given for this run, and new pretest items."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data, united
from fastrt.errors import listing
from fastrt.io.inputs import as_blocks, as_paths, is_frame
from fastrt.io.marking import with_marking
from fastrt.io.options import ReadOptions, as_list
from fastrt.io.selection import select_items, selected
from fastrt.model.bank import ItemBank
from fastrt.runtime.blocks import Blocks


class Overrides(NamedTuple):
    """The rules given for one run. None leaves the bank's."""

    unscored: Any = None
    scale: Any = None
    cuts: Any = None


def _matched(entries: Sequence[Any], names: Sequence[str]) -> set[str]:
    return selected(names, ReadOptions(items=entries)) if entries else set()


def revised_unscored(bank: ItemBank, unscored: Any) -> tuple[list[str], list[str]]:
    """The bank's items that are unscored under this option, and what the summary says of that.

    The option replaces the bank's list, unless it names only items that the bank lacks.
    """
    entries = as_list(unscored)
    named = _matched(entries, bank.names)
    if unscored is None or (entries and not named):
        return bank.unscored, []
    promoted = [name for name in bank.unscored if name not in named]
    note = f"--unscored replaces the bank's list, so these now count: {listing(promoted)}."
    return [name for name in bank.names if name in named], [note] if promoted else []


def under_rules(bank: ItemBank, given: Overrides) -> tuple[ItemBank, list[str]]:
    """The bank with these rules in place of its own, and what the summary says of that."""
    unscored, scale, cuts = given
    if unscored is None and scale is None and cuts is None:
        return bank, []
    names, notes = revised_unscored(bank, unscored)
    rules = bank.rules.overridden(scale, cuts)
    if cuts is None and rules.cuts != bank.cuts:
        notes.append("The bank's cuts were moved to the new scale, at the same abilities.")
    return bank.replace(unscored=names, scale=rules.scale, cuts=rules.cuts), notes


def checked_rules(bank: ItemBank, given: Overrides) -> tuple[ItemBank, list[str]]:
    """`under_rules` where there are no data, so that each unscored item must be the bank's."""
    select_items(map(str, as_list(given.unscored)), bank.names, "--unscored")
    return under_rules(bank, given)


def _without(cells: Cells, dropped: set[str]) -> Cells:
    stays = np.array([name not in dropped for name in cells.names])
    kept, starts = stays[cells.items], cells.starts
    if cells.sparse:
        starts = np.append(0, kept.cumsum())[starts]
    return replace(
        cells,
        values=np.ascontiguousarray(cells.values[..., kept]),
        names=[name for name in cells.names if name not in dropped],
        items=(stays.cumsum() - 1).astype(np.int32)[cells.items[kept]],
        starts=starts,
    )


def _without_new_items(block: Data, bank: ItemBank, entries: list[Any]) -> Data:
    names = block.items
    lacking = {name for name, at in zip(names, bank.numbers(names), strict=True) if at < 0}
    if not (dropped := lacking & _matched(entries, names)):
        return block
    measures: dict[str, Any] = {kind: _without(block.cells(kind), dropped) for kind in block.kinds}
    if block.choices is not None:
        measures["choices"] = replace(block.choices, cells=_without(block.choices.cells, dropped))
    return replace(block, **measures)


def codes_checked(blocks: Blocks[Data], bank: ItemBank | None) -> Blocks[Data]:
    if bank is None or bank.declared is None:
        return blocks
    from fastrt.io.forgotten import with_codes_checked

    return blocks.map(with_codes_checked, bank.declared)


def sitting_blocks(
    source: Any, options: dict[str, Any], bank: ItemBank, unscored: Any = None
) -> tuple[Blocks[Data], list[str]]:
    """Blocks for one pass, without the `unscored` items that the bank lacks; and remarks."""
    entries = as_list(unscored)
    new = [str(entry) for entry in entries if not _matched([entry], bank.names)]
    if excluded := bool(
        new and (as_paths(source) or (is_frame(source) and options.get("responses")))
    ):
        # Left to the reader, these need no key.
        options = {**options, "exclude": [*as_list(options.get("exclude")), *new]}
    source, options, notes = with_marking(source, options, bank)
    blocks = as_blocks(source, options, bank)
    blocks = codes_checked(blocks, bank)
    if new and not excluded:
        blocks = blocks.keep()
        select_items(new, united(blocks.map(attrgetter("items"))), "--unscored")
    if new:
        notes.append(f"Left out as unscored, and not in the bank: {listing(new)}.")
    return (blocks.map(_without_new_items, bank, entries) if entries else blocks), notes
