"""Effort-moderated scoring (Wise and DeMars, 2006): ability from the answers that took time."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from fastrt.data.core import Data
from fastrt.data.rapid import Dropped, Effortful, check_timed, without_rapid
from fastrt.errors import InputError, listing
from fastrt.model.bank import ItemBank
from fastrt.model.rapid import thresholds
from fastrt.runtime.arrays import Bools, Ints


def _timed_rows(block: Data, bank: ItemBank) -> Ints:
    """Where the items of the times stand in the bank, or −1."""
    times = block.cells("times")
    if "times" not in bank.kinds and times.named:
        return bank.numbers(times.names)
    return np.arange(len(bank))[bank.match(times, bank.kinds[0])]


def _answered_rows(block: Data, bank: ItemBank) -> tuple[Ints, Bools]:
    """Where the items of the responses stand in the bank, and whether they count."""
    rows = np.arange(len(bank))[bank.match(block.cells("responses"), "responses")]
    return rows, ~bank.without_unscored().unused("responses")[rows]


def effortful(block: Data, bank: ItemBank) -> Effortful:
    """Only answers that count towards ability are left out, and counted."""
    check_timed(block)
    if np.isnan(thresholds(bank)).all():
        raise InputError(
            "The bank has neither rapid thresholds nor alpha and beta, from which they follow. "
            "Give them with --rapid-threshold SECONDS (rapid_threshold in Python)."
        )
    timed, (answered, counting) = _timed_rows(block, bank), _answered_rows(block, bank)
    items = np.full(len(bank) + 1, -1)
    items[answered[counting]] = np.flatnonzero(counting)
    return without_rapid(block, np.append(thresholds(bank), np.nan)[timed], items[timed])


def count_dropped(found: Effortful, bank: ItemBank) -> Dropped:
    cells, counting = found.data.cells("responses"), _answered_rows(found.data, bank)[1]
    kept = cells.row_counts(cells.observed() & counting[cells.items])
    return Dropped.of(found.data, found.n_responses, kept)


def rapid_notes(block: Data, bank: ItemBank, rapid: str) -> Iterator[str]:
    """What a summary says of the rapid answers that still count."""
    if block.times is None:
        return
    if rapid == "drop":
        answered, counting = _answered_rows(block, bank)
        judged = np.isin(answered, _timed_rows(block, bank)) & ~np.isnan(thresholds(bank))[answered]
        if names := list(compress(block.cells("responses").names, counting & ~judged)):
            yield f"Without times or a threshold, so that no answer is rapid: {listing(names)}."
    elif bank.rapid == "drop":
        yield (
            "Rapid answers were left out of the bank's calibration, but count in these abilities. "
            "To leave them out here too, pass --rapid drop."
        )
