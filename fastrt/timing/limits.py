"""Which time limits hold for a sitting. A time at or above its item's limit is censored.

Limits that the data state come first. Otherwise the bank's hold, unless the sitting's first
`HEAD_ROWS` persons show a lower one, or one where the bank's is unknown. Calibration leaves
NaN where it saw none. A bank's inf was declared, as by "none", and no limit is looked for there.

`limits_for` takes its data as the whole sitting. Pass blocks through `with_limits` first, and data
that are to be cut into chunks through `stating`: the parts then all state the limits of the whole.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.checks.piles import find_limits, finite_limits, may_pile, overshoot
from fastrt.data.checks.sketch import as_table
from fastrt.data.checks.survey import survey
from fastrt.data.core import Data
from fastrt.data.seconds import AUTO, NONE
from fastrt.data.statuses import CONSTANT_TIMES, ONE_TIME
from fastrt.errors import counted, listing
from fastrt.model.bank import ItemBank
from fastrt.runtime.arrays import Bools, Floats
from fastrt.runtime.blocks import Blocks, Steps, run_steps

HEAD_ROWS = 10_000
_FEWEST_ROWS, _GLANCED_ROWS, _MOST_DESCRIBED = 5, 200, 4


def censored_cells(cells: Cells, limits: Floats) -> Bools:
    """Shaped like the values. Limits are compared as precisely as the times are stored."""
    return cells.values >= limits.astype(cells.values.dtype)[cells.items]


def usable_rows(block: Data, limits: Floats) -> Bools:
    """A row with one value throughout holds a code, unless that value is a limit."""
    found = survey(block, with_products=False)
    usable, constant = found.status <= ONE_TIME, np.flatnonzero(found.status == CONSTANT_TIMES)
    cells = block.cells("times").take(constant)
    at_limit = censored_cells(cells, limits) & ~censored_cells(cells, overshoot(limits))
    usable[constant] = cells.row_counts(at_limit) > 0
    return usable


def _in_bank_order(cells: Cells, bank: ItemBank) -> Cells:
    numbers = np.arange(len(bank), dtype=np.int32)[bank.match(cells, "times")]
    return replace(cells, names=bank.names, items=numbers[cells.items], named=True)


def _of_sitting(cells: Cells, bank: ItemBank, unit: str) -> Floats:
    """By the bank's items. `cells` begin with the sitting's first rows."""
    known, rows = bank.time_limit, min(cells.rows, HEAD_ROWS)
    if rows < _FEWEST_ROWS or np.isinf(known).all():
        return known
    glanced = _in_bank_order(cells.take(np.arange(0, rows, -(-rows // _GLANCED_ROWS))), bank)
    items, table = as_table(glanced)
    # Spread out above the rest, the times at a known limit make no pile.
    piled = table >= known[items].astype(cells.values.dtype)
    persons, columns = piled.nonzero()
    table[piled] = known[items[columns]] * 2.0 ** (1 + persons)
    if not may_pile(table):
        return known
    head: Blocks[Data] = Blocks([Data(_in_bank_order(cells.take(np.arange(rows)), bank))])
    found = find_limits(head, rows, len(bank), unit)
    return np.where(np.isinf(known), known, np.fmin(known, found))


def _settled(data: Data, bank: ItemBank, of_sitting: Floats | None) -> Floats | None:
    cells, stated = data.cells("times"), data.stated_limits()
    if (unstated := np.isnan(stated)).any():
        if of_sitting is None:
            of_sitting = _of_sitting(cells, bank, data.unit)
        stated = np.where(unstated, of_sitting[bank.match(cells, "times")], stated)
    return finite_limits(stated)


def limits_for(data: Data, bank: ItemBank) -> Floats | None:
    """Seconds by item number of `data.times`, with inf for none; or None if no item has one."""
    if data.time_limit == NONE or "times" not in bank.kinds:
        return None
    cells = data.cells("times")
    if cells.rows >= _FEWEST_ROWS or data.time_limit != AUTO:
        return _settled(data, bank, None)
    [known] = bank.remember("limits", lambda: [finite_limits(bank.time_limit)])  # None is not kept.
    if known is None:
        return None
    matched = bank.match(cells, "times")
    return known if isinstance(matched, slice) else finite_limits(known[matched])


def stating(data: Data, limits: Floats | None) -> Data:
    """These data with these limits, as `limits_for` gives them, and no others."""
    names = data.cells("times").names
    stated = NONE if limits is None else dict(zip(names, limits.tolist(), strict=True))
    return replace(data, time_limit=stated).with_survey(data.survey)


class _Read(NamedTuple):
    """A block that has been through its steps."""

    block: Data


def _resumed(entry: Any, steps: Steps, bank: ItemBank, of_sitting: Floats | None) -> Data:
    block = entry.block if isinstance(entry, _Read) else run_steps(steps, entry)
    return block if of_sitting is None else stating(block, _settled(block, bank, of_sitting))


def with_limits(blocks: Blocks[Data], bank: ItemBank) -> Blocks[Data]:
    """The same blocks, each stating the limits of the whole sitting.

    Only the first are read now, and none twice, so this serves a stream. Use the result in place
    of `blocks`. Data or banks without times pass unchanged.
    """
    if "times" not in bank.kinds:
        return blocks
    rest, head, of_sitting = iter(blocks.inputs), list[Data](), None
    for entry in rest:
        head += replace(blocks, inputs=[entry])
        if sum(map(len, head)) >= HEAD_ROWS:
            break
    if head and head[0].times is not None:
        cells = Cells.stack([_in_bank_order(block.cells("times"), bank) for block in head])
        of_sitting = _of_sitting(cells, bank, head[0].unit)
    inputs = chain(map(_Read, head), rest)
    resumed = blocks.like(list(inputs) if isinstance(blocks.inputs, list) else inputs)
    return resumed.map(_resumed, blocks.steps, bank, of_sitting)


def count_censored(block: Data, limits: Floats) -> tuple[Floats]:
    """By item number, the persons who have a censored time, and those who have any time."""
    cells = block.cells("times")
    marks: Any = censored_cells(cells, limits), cells.observed()
    counts = block.counts
    if (beyond := censored_cells(cells, overshoot(limits))).any():  # Some rows may hold a code.
        rows, counts = np.flatnonzero(cells.row_counts(beyond)), block.mass(0).copy()
        counts[rows] *= usable_rows(block.take(rows), limits)
    if counts is not None:
        marks = tuple(marked * cells.by_row(counts) for marked in marks)
    return (np.array(list(map(cells.item_sums, marks))),)


def describe_limits(
    names: Sequence[str], limits: Floats | None, counts: Floats | None = None
) -> list[str]:
    """A note for a summary. `counts` are the sum of `count_censored`, and add the shares."""
    if limits is None or not (limited := np.isfinite(limits)).any():
        return []

    def described(limit: str, items: Bools) -> str:
        named = listing(np.array(names, object)[items], 4)
        text = f"{limit} s on {f'all {len(names):,} items' if items.all() else named}"
        if counts is None:
            return text
        censored, times = counts[:, items].sum(axis=1)
        return f"{text}, reached by {counted(censored, 'time')} ({censored / max(times, 1):.1%})"

    values = np.unique(limits[limited])
    if len(values) > _MOST_DESCRIBED:
        parts = [described(f"{values[0]:g} to {values[-1]:g}", limited)]
    else:
        parts = [described(f"{value:g}", limits == value) for value in values]
    return [
        f"Time limit: {'; '.join(parts)}. Times at a limit count as censored, unless you pass "
        "--time-limit none."
    ]


def limit_notes(blocks: Blocks[Data], names: Sequence[str], limits: Floats | None) -> list[str]:
    """For a calibration, whose blocks number their items alike."""
    if limits is None:
        return []
    return describe_limits(names, limits, blocks.total(count_censored, limits)[0])
