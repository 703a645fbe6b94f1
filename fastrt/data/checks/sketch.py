"""What the checks need to know of a sample's times: small, and added up over blocks.

Counts are exact. The probe holds the rows with the lowest lots, which are drawn from a row's own
times, so neither the order of rows nor their split into blocks changes it.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.checks.survey import Survey
from fastrt.data.core import Data
from fastrt.data.kernels.glance import BINS, glance_at_speeds
from fastrt.data.statuses import CONSTANT_TIMES
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.compile import parts_for

PROBE_ROWS, _TOP_VALUES, LOTS = 200, 24, 1 << 16
_NO_COUNTS = frozen(np.zeros(0))


class Row(NamedTuple):
    number: int  # from 0, over all blocks
    person: str | None


def lots(speeds: Floats) -> Ints:
    return speeds.view(np.int64) >> 20 & LOTS - 1


def _lowest(speeds: Floats) -> Ints:
    return np.lexsort((speeds, lots(speeds)))[:PROBE_ROWS]


def as_table(cells: Cells) -> tuple[Ints, Floats]:
    """The items that occur, and the times by persons and those items, with NaN for missing."""
    if not cells.sparse:
        times = np.where(cells.values > 0, cells.values, np.nan)
        return cells.items, times.astype(float, copy=False)
    items, places = np.unique(cells.items, return_inverse=True)
    return items, np.asarray(Cells(cells.values, [""] * len(items), places, cells.starts))


@dataclass
class Sketch:
    rows: int
    constant: float  # persons with the status `constant_times`
    paces: dict[str, Floats]  # by source, the persons in each bin of mean log time
    ends: dict[int, tuple[Row, Row]]  # by bin, its first and last row
    top: Counter[float]  # the highest of the rows' longest times, and how many rows have each
    probe: Cells
    speeds: Floats  # of the probe's rows
    unit: str
    as_is: frozenset[str]
    limits: frozenset[float]  # the time limits that the data state

    def __add__(self, other: "Sketch") -> "Sketch":
        paces, ends = dict(self.paces), dict(self.ends)
        for source, bins in other.paces.items():
            paces[source] = paces.get(source, 0) + bins
        for at, rows in other.ends.items():
            first, last = (Row(row.number + self.rows, row.person) for row in rows)
            ends[at] = ends[at][0] if at in ends else first, last
        top = _highest(self.top + other.top)
        speeds = np.append(self.speeds, other.speeds)
        kept = _lowest(speeds)
        return Sketch(
            self.rows + other.rows,
            self.constant + other.constant,
            paces,
            ends,
            top,
            Cells.stack([self.probe, other.probe]).take(kept),
            speeds[kept],
            self.unit,
            self.as_is | other.as_is,
            self.limits | other.limits,
        )

    @cached_property
    def table(self) -> tuple[list[str], Floats]:
        """The items in the probe, and its times by persons and those items, NaN for missing."""
        items, times = as_table(self.probe)
        return [self.probe.names[item] for item in items.tolist()], times


class _Glance(NamedTuple):
    bins: Floats
    ends: Ints
    top: Counter[float]
    picked: Ints


def _highest(top: Counter[float]) -> Counter[float]:
    return Counter(dict(sorted(top.items())[-_TOP_VALUES:]))


def _glance(found: Survey, counts: Floats, bound: int) -> _Glance:
    speeds = frozen(found.speeds)
    parts = parts_for(len(speeds), 1 << 15, 16)
    bins, ends = np.zeros((parts, BINS)), np.full((parts, BINS, 2), -1)
    tops, picks = np.zeros((parts, 2, _TOP_VALUES)), np.empty((parts, 2), np.int64)
    picked = np.empty(len(speeds), np.int64)
    by_row = speeds, speeds.view(np.int64), frozen(found.lengths), frozen(found.longest), counts
    glance_at_speeds(parts, by_row, bound, (bins, ends, tops, picked, picks))
    top = Counter[float]()
    for value, number in np.hstack(list(tops)).T.tolist():
        top[value] += number
    firsts = np.where(ends[..., 0] < 0, len(speeds), ends[..., 0]).min(axis=0)
    return _Glance(
        bins.sum(axis=0),
        np.column_stack([firsts, ends[..., 1].max(axis=0)]),
        _highest(+top),
        np.concatenate([picked[start:stop] for start, stop in picks.tolist()]),
    )


def sketch(block: Data, found: Survey) -> Sketch:
    speeds, rows = found.speeds, len(block)
    counts = _NO_COUNTS if block.counts is None else frozen(block.counts)
    for bound in (2 * PROBE_ROWS * LOTS // max(rows, 1) + 1, LOTS):
        bins, ends, top, picked = _glance(found, counts, bound)
        if len(picked) >= PROBE_ROWS or bound >= LOTS:
            break
    picked = picked[_lowest(speeds[picked])]
    constant = found.status == CONSTANT_TIMES

    def named(row: int) -> Row:
        return Row(row, None if block.ids is None else block.ids[row].as_py())

    filled = np.flatnonzero(bins)
    return Sketch(
        rows,
        float(np.count_nonzero(constant) if block.counts is None else counts[constant].sum()),
        {block.source: bins},
        {
            at: (named(first), named(last))
            for at, (first, last) in zip(filled.tolist(), ends[filled].tolist(), strict=True)
        },
        top,
        block.cells("times").take(picked),
        speeds[picked],
        block.unit,
        frozenset(block.as_is),
        frozenset(() if isinstance(block.time_limit, str) else block.stated_limits().tolist()),
    )
