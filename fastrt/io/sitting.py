"""A sitting under a bank's rules: the rules for this run, its key, and new pretest items."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.core import Data, united
from fastrt.errors import InputError, listing
from fastrt.io.inputs import as_blocks, as_paths, is_frame
from fastrt.io.options import ReadOptions, as_list
from fastrt.io.selection import select_items, selected
from fastrt.model.bank import ItemBank
from fastrt.runtime.blocks import Blocks

BANKS_KEY, NO_KEY = "bank", "none"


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


def _is_read(source: Any) -> bool:
    return bool(as_paths(source)) or is_frame(source)


def _keyed_codes(source: Any, options: dict[str, Any], bank: ItemBank) -> set[int] | None:
    """Those in the first block, on the items that have a key. None if they are not numbers."""
    try:
        cells = next(iter(as_blocks(source, options, bank))).responses
    except (InputError, StopIteration):
        return None  # If the file is at fault, reading it with the key says so.
    if cells is None:
        return set()
    keyed = np.isin(bank.numbers(cells.names), bank.numbers(list(bank.key or ())))
    return set(np.unique(cells.values[cells.observed() & keyed[cells.items]]).tolist())


def _needs_key(source: Any, options: dict[str, Any], bank: ItemBank) -> tuple[bool, list[str]]:
    """Whether the responses are chosen options, and not scores already."""
    codes = _keyed_codes(source, options, bank)
    if codes is None or codes - {0, 1}:
        return True, ["Responses were marked with the bank's key."]
    answers = {answer for own in (bank.key or {}).values() for answer in own}
    if not codes or answers == {"1"}:
        return False, []
    if "0" in answers or (codes == {1} and "1" in answers):
        raise InputError(
            "The responses are all 0 or 1, and the bank's key has such options too, so they may "
            f"be either. For chosen options pass --key {BANKS_KEY}, and for responses that are "
            f"scored already, as they are, --key {NO_KEY}."
        )
    return False, ["The responses are scored 0 and 1 already, so the bank's key was not used."]


def with_marking(
    source: Any, options: dict[str, Any], bank: ItemBank | None
) -> tuple[dict[str, Any], list[str]]:
    """The options of reading, with the bank's key and omits unless they give their own."""
    options, notes = dict(options), list[str]()
    key, omits = options.pop("key", None), options.pop("omits", None)
    word = key if isinstance(key, str) and key in (BANKS_KEY, NO_KEY) else None
    if word == BANKS_KEY and (bank is None or bank.key is None):
        raise InputError(f"--key {BANKS_KEY} needs a bank that has a key.")
    stored = bank.rules if bank is not None and "responses" in bank.kinds else None
    if isinstance(source, Data) and stored is not None:
        _check_omits(source, stored.omits if omits is None else omits)
        omits = None
    elif omits is None and stored is not None and stored.omits == "wrong" and _is_read(source):
        omits = stored.omits
    if key is None and stored is not None and stored.key is not None and _is_read(source):
        assert bank is not None
        needed, notes = _needs_key(source, options, bank)
        word = BANKS_KEY if needed else NO_KEY
    if word is not None:
        key = bank.key if bank is not None and word == BANKS_KEY else None
    given = {"key": key, "omits": omits}
    return options | {name: value for name, value in given.items() if value is not None}, notes


def _check_omits(data: Data, omits: str) -> None:
    blanks = any("response" in reason for reason in +data.missing)
    if omits == "wrong" and data.omits != "wrong" and blanks:
        raise InputError(
            "Omitted answers are to count as wrong, but these data were read with them missing. "
            "Read them with omits='wrong', or pass omits='missing' to take them as they are."
        )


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
    return replace(block, **{kind: _without(block.cells(kind), dropped) for kind in block.kinds})


def sitting_blocks(
    source: Any, options: dict[str, Any], bank: ItemBank, unscored: Any = None
) -> tuple[Blocks[Data], list[str]]:
    """Blocks for one pass, without the `unscored` items that the bank lacks; and remarks."""
    entries = as_list(unscored)
    new = [str(entry) for entry in entries if not _matched([entry], bank.names)]
    if excluded := bool(new and (as_paths(source) or (is_frame(source) and options))):
        # Left to the reader, these need no key.
        options = {**options, "exclude": [*as_list(options.get("exclude")), *new]}
    options, notes = with_marking(source, options, bank)
    blocks = as_blocks(source, options, bank)
    if new and not excluded:
        blocks = blocks.keep()
        select_items(new, united(blocks.map(attrgetter("items"))), "--unscored")
    if new:
        notes.append(f"Left out as unscored, and not in the bank: {listing(new)}.")
    return (blocks.map(_without_new_items, bank, entries) if entries else blocks), notes
