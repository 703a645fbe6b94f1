"""Zeros that were filled in for items that a person never saw, as their lack of times shows."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastrt.data.checks.stops import wanted
from fastrt.data.core import Data
from fastrt.errors import counted
from fastrt.runtime.arrays import Bools, Floats
from fastrt.runtime.blocks import Blocks

# With fewer answers, a row can be all wrong and lack its times by chance.
_FEWEST_ANSWERS = 4


class _Untimed(NamedTuple):
    """Masks shaped like the responses."""

    timed: Bools
    trailing: Bools  # answers after the last time of a person who has one
    alone: Bools  # answers of a person who has several, and no time


def _aligned(block: Data) -> bool:
    times, responses = block.cells("times"), block.cells("responses")
    return (
        times.names == responses.names
        and np.array_equal(times.items, responses.items)
        and np.array_equal(times.starts, responses.starts)
    )


def _timed(block: Data) -> Bools:
    times, responses = block.cells("times"), block.cells("responses")
    if _aligned(block):
        return times.observed()
    numbers = {name: number for number, name in enumerate(responses.names)}
    items = np.array([numbers.get(name, len(numbers)) for name in times.names])[times.items]
    firsts = np.arange(len(block)) * (len(numbers) + 1)
    known = (times.by_row(firsts) + items)[times.observed()]
    return np.isin(responses.by_row(firsts) + responses.items, known)


def _untimed(block: Data) -> _Untimed:
    cells, timed = block.cells("responses"), _timed(block)
    lacking, times = cells.observed() & ~timed, cells.row_counts(timed)
    alone = lacking & cells.by_row((times == 0) & (cells.row_counts(lacking) >= _FEWEST_ANSWERS))
    lacking &= cells.by_row(times > 0)
    # Where the responses are not in each person's own order, any of them may have come last.
    if not block.order_known or (block.cells("times").sparse and not cells.sparse):
        return _Untimed(timed, lacking, alone)
    after = timed.cumsum(axis=-1) == cells.by_row(times.cumsum() if cells.sparse else times)
    return _Untimed(timed, lacking & after, alone)


def _any_untimed_zero(block: Data) -> tuple[bool]:
    times, responses = block.cells("times"), block.cells("responses")
    if not responses.sparse and _aligned(block):  # Only rows whose last item has no time matter.
        block = block.take(np.flatnonzero(~(times.values[:, -1] > 0)))
    return (bool(((block.cells("responses").values == 0) & ~_timed(block)).any()),)


def _sums(block: Data) -> tuple[Floats, Floats]:
    cells, found, counts = block.cells("responses"), _untimed(block), block.mass(0)
    right, mass = cells.values > 0, cells.by_row(counts)
    masks = (
        found.timed & cells.observed(),
        found.timed & right,
        found.trailing,
        found.trailing & right,
        ~found.timed & right,
    )
    alone, credited = cells.row_counts(found.alone) > 0, cells.row_counts(right) > 0
    persons = np.array([counts[alone & ~credited].sum(), counts[alone & credited].sum()])
    return np.array([cells.item_sums(mass * mask) for mask in masks]), persons


def _left_out(block: Data, items: Bools, absent: bool) -> Data:
    """`items` marks those that can be left out as not reached."""
    cells, found = block.cells("responses"), _untimed(block)
    right, trailing = cells.values > 0, found.trailing & items[cells.items]
    blank = trailing & cells.by_row(cells.row_counts(trailing & right) == 0)
    if absent:
        blank |= found.alone & cells.by_row(cells.row_counts(right) == 0)
    return replace(block, responses=cells.holding(np.where(blank, np.int8(-1), cells.values)))


def _answers(block: Data, items: Bools) -> tuple[float]:
    before, after = block.cells("responses"), _left_out(block, items, False).cells("responses")
    return (float(block.mass(0) @ before.row_counts(before.values != after.values)),)


def leave_out_unseen(
    blocks: Blocks[Data], as_is: Collection[str]
) -> tuple[Blocks[Data], list[str]]:
    """The blocks without those zeros, and notes that say so."""
    if not blocks.total(_any_untimed_zero)[0]:
        return blocks, []
    (timed, timed_right, trailing, trailing_right, untimed_right), persons = blocks.total(_sums)
    items, notes = timed > 0, []
    # Where times were merely lost, the answers without them are right as often as the others.
    expected = (trailing * timed_right / np.maximum(timed, 1)).sum()
    right = trailing_right[items].sum()
    clear = expected >= 2 if not untimed_right[items].any() else expected >= 8 + 4 * right
    items &= clear and wanted("not-reached", as_is)
    if items.any() and (answers := blocks.total(_answers, items)[0]):
        notes.append(
            f"Left out of calibration as not reached: {counted(answers, 'wrong answer')} after a "
            "person's last time. Scoring counts them as given."
        )
    absent = bool(persons[0] > persons[1] and timed.any() and wanted("absent", as_is))
    if absent:
        notes.append(
            f"Left out of calibration as absent: {counted(persons[0], 'person')} with every "
            "answer wrong and no times."
        )
    return (blocks.map(_left_out, items, absent).keep() if notes else blocks), notes
