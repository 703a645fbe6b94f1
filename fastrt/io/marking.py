"""A bank's key and omits, applied to a later sitting unless that gives its own."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastrt.choices import MAX_CODE
from fastrt.data.answers import SCORED, Choices, Key
from fastrt.data.cells import Cells
from fastrt.data.core import Data
from fastrt.errors import InputError
from fastrt.io.inputs import as_blocks, as_data, as_paths, has_standard_columns, is_frame
from fastrt.model.bank import ItemBank
from fastrt.runtime.blocks import Blocks

_MARKED = "Responses were marked with the bank's key."


class Marked(NamedTuple):
    """What to read, with which options, and what the summary says of that."""

    source: Any
    options: dict[str, Any]
    notes: list[str]


def _key(bank: ItemBank) -> Key:
    return {item: tuple(answers) for item, answers in (bank.key or {}).items()}


def _keyed_codes(cells: Cells | None, bank: ItemBank) -> set[int]:
    if cells is None:
        return set()
    keyed = bank.numbers([item for item, own in _key(bank).items() if own != SCORED])
    own = np.isin(bank.numbers(cells.names), keyed[keyed >= 0]) | (not cells.named)
    return set(np.flatnonzero(np.bincount(cells.values[cells.observed() & own[cells.items]])))


def _are_options(codes: set[int], bank: ItemBank) -> tuple[bool, list[str]]:
    """Whether responses with these codes are chosen options, and not scores already."""
    answers = {answer for own in _key(bank).values() if own != SCORED for answer in own}
    if codes - {0, 1}:
        return True, [_MARKED]
    if not codes or answers == {"1"}:
        return False, []
    if "0" in answers or (codes == {1} and "1" in answers):
        raise InputError(
            "The responses are all 0 or 1, and the bank's key has such options too. If they are "
            "chosen options, pass --chosen (scored=False). If they are scores already, to be "
            "taken as they are, pass --scored (scored=True)."
        )
    return False, ["The responses are scored 0 and 1 already, so the bank's key was not used."]


def _probe(source: Any, options: dict[str, Any], bank: ItemBank) -> tuple[bool, list[str]]:
    """Judge by the first block. Should a later one have options, the bank refuses their codes."""
    try:
        first = next(iter(as_blocks(source, options, bank)), None)
    except InputError:  # Letters. If the file is at fault instead, reading it again says so.
        return True, [_MARKED]
    return _are_options(_keyed_codes(None if first is None else first.responses, bank), bank)


def _mark(data: Data, bank: ItemBank, as_is: Any) -> Data:
    """For options that were read as numbers. Items that the bank lacks stay as they are."""
    from fastrt.io.key_checks import check_key
    from fastrt.io.keys import key_for

    cells = data.cells("responses")
    rows = bank.numbers(cells.names)
    if not cells.named and len(cells.names) in (len(bank), len(bank) - len(bank.unscored)):
        rows = np.arange(len(bank))[bank.match(cells, "responses")]
    names = {int(item): bank.names[rows[item]] for item in np.flatnonzero(rows >= 0)}
    key, codes = key_for(_key(bank), list(names.values()), {}), np.arange(-1, MAX_CODE + 1)
    slots = cells.values + (cells.items.astype(np.intp) * len(codes) + 1)
    seen = np.bincount(slots.ravel(), minlength=len(rows) * len(codes)).reshape(len(rows), -1)
    scores, chosen = np.tile(codes.astype(np.int8), (len(rows), 1)), Counter[tuple[str, str]]()
    for item, name in names.items():
        if key[name] != SCORED:
            scores[item, 1:] = np.isin(codes[1:].astype(str), key[name])
            counts = seen[item, 1:]
            chosen.update({(name, str(code)): int(counts[code]) for code in np.flatnonzero(counts)})
    check_key(key, chosen, data.taken_as_is(as_is).as_is)
    choices = Choices(cells.holding((cells.values + 1).view(np.uint8)), ["", *map(str, codes[1:])])
    return replace(data, responses=cells.holding(scores.take(slots)), key=key, choices=choices)


def _check_omits(data: Data) -> None:
    blanks = any("response" in reason for reason in +data.missing)
    if data.omits != "wrong" and (blanks or not data.cells("responses").observed().all()):
        raise InputError(
            "Omitted answers are to count as wrong, but these data have them missing. Read them "
            "with omits='wrong', or pass omits='missing' to take them as they are."
        )


def _holds_times(bare: Any, bank: ItemBank) -> bool:
    """Of an array, or a frame with a column for each item."""
    sample = bare.head(1000) if hasattr(bare, "npartitions") else bare
    for kind in reversed(bank.kinds):
        with suppress(InputError):
            as_data(sample, kind)
            return kind == "times"
    return False


def _in_memory(data: Data, options: dict[str, Any], bank: ItemBank, scored: bool | None) -> Marked:
    omits, notes = options.pop("omits", bank.omits), list[str]()
    if data.responses is None:
        return Marked(data, options, notes)
    if omits == "wrong":
        _check_omits(data)
    if bank.key and data.key is None and not scored:
        chosen, notes = True, [_MARKED]
        if scored is None:
            chosen, notes = _are_options(_keyed_codes(data.responses, bank), bank)
        data = _mark(data, bank, options.get("as_is")) if chosen else data
    return Marked(data, options, notes)


def with_marking(source: Any, options: dict[str, Any], bank: ItemBank | None) -> Marked:
    """`options` may have `scored`, which says whether the responses need the bank's key."""
    options = {
        name: value
        for name, value in options.items()
        if value is not None or name not in ("key", "omits")
    }
    scored, notes = options.pop("scored", None), list[str]()
    if scored and "key" in options:
        raise InputError("--scored says that the responses need no key, so leave out --key.")
    if scored is False and "key" not in options and (bank is None or not bank.key):
        raise InputError("Chosen options need --key, or a bank that has one.")
    if bank is None or "responses" not in bank.kinds or isinstance(source, Blocks):
        return Marked(source, options, notes)
    if not bank.key and bank.omits != "wrong":
        return Marked(source, options, notes)
    if isinstance(source, Data):
        return _in_memory(source, options, bank, scored)
    reading = options.keys() - {"key", "omits", "as_is", "client", "time_limit"}
    if not (as_paths(source) or (is_frame(source) and (reading or has_standard_columns(source)))):
        if _holds_times(source, bank):
            return Marked(source, options, notes)
        if not is_frame(source):
            return _in_memory(as_data(source, "responses"), options, bank, scored)
        options["responses"] = "*"
    if bank.key and "key" not in options and not scored:
        plain = {name: value for name, value in options.items() if name != "omits"}
        chosen, notes = _probe(source, plain, bank) if scored is None else (True, [_MARKED])
        options |= {"key": _key(bank)} if chosen else {}
    if options.setdefault("omits", bank.omits) == "wrong" and options.get("omit_score") is None:
        lowest = (own[0] for own in bank.responses.categories)
        options["omit_score"] = dict(zip(bank.names, lowest, strict=True))
    return Marked(source, options, notes)
