"""Time limits, as piles of times at the top of an item's range.

A glance at a few rows says whether there may be one. If so, times are counted in narrow bins, which
add up over blocks, and each item's highest pile is tested against the times that lead up to it.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Cells
from fastrt.data.checks.codes import is_code
from fastrt.data.checks.sketch import LOTS, Sketch, lots
from fastrt.data.checks.survey import survey
from fastrt.data.core import Data
from fastrt.runtime.arrays import Floats, Ints, frozen
from fastrt.runtime.blocks import Blocks

# A bin holds the times that agree in their highest bits, and is 0.05% wide at most.
_BIN_BITS = 22
_TIMES_COUNTED = 4000  # of the average item, in a large sample
_SHORT_ROWS = 8  # With fewer times many rows are equal, and lots would take all of them or none.
_FEWEST_IN_PILE, _NEIGHBOURS, _NEAR, _HEIGHT, _LEVEL = 4, 12, 0.7, 3.0, 1e-6
# Times above a pile may be this share of it, and of all; or any number up to the last share.
_STRAYS_OF_PILE, _STRAYS_OF_ALL, _FEW_STRAYS = 0.5, 0.1, 0.02
_GLANCED_STRAYS = np.array([0, 1, 2, 4, 8, 16])


def overshoot(limit: Floats | float) -> Floats:
    """The latest that a clock may stop for this limit: 0.1 s on, but from 0.4 to 2%."""
    return limit + np.minimum(np.maximum(0.1, 0.004 * limit), 0.02 * limit)


def finite_limits(limits: Floats) -> Floats | None:
    """With inf for the items that have none; or None if none has one."""
    return frozen(np.fmin(limits, np.inf)) if np.isfinite(limits).any() else None


def may_pile(table: Floats) -> bool:
    """Whether the highest times of an item, or the rows' longest, crowd together. `table` is
    persons by items, with NaN for missing."""
    longest = np.fmax.reduce(table, axis=1, initial=0.0)
    falling = -np.sort(np.vstack([-table.T, -longest]), axis=1)
    strays = _GLANCED_STRAYS[len(table) > 3 * _GLANCED_STRAYS + 2]
    crowded = falling[:, strays] < overshoot(falling[:, 3 * strays + 2])
    for item, at in zip(*crowded.nonzero(), strict=True):
        times = falling[item, strays[at] :]
        below = times[overshoot(times) < times[0]]
        piled = np.count_nonzero(times > 0) - np.count_nonzero(below)
        # Rounded times tie everywhere.
        if piled > 2 * np.count_nonzero(overshoot(below) >= below[:1]):
            return True
    return False


def _pile_in_rows(top: Counter[float]) -> bool:
    """For a limit that too few reach for the probe to show it."""
    counts = sorted(top.values())
    return len(counts) > 1 and counts[-1] >= max(_FEWEST_IN_PILE, _HEIGHT * counts[-2])


@dataclass
class Tally:
    """The bins that hold times, by item and then rising."""

    keys: Ints
    counts: Floats
    lowest: Floats

    @classmethod
    def merged(cls, keys: Ints, counts: Floats, times: Floats) -> "Tally":
        order = np.argsort(keys)
        keys = keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        lowest = np.minimum.reduceat(times[order], starts)
        return cls(keys[starts], np.add.reduceat(counts[order], starts), lowest)

    @classmethod
    def of(cls, cells: Cells) -> "Tally":
        cells = cells.as_sparse()
        times = cells.values.astype(float)
        keys = cells.items.astype(np.int64) << _BIN_BITS | times.view(np.int64) >> 63 - _BIN_BITS
        return cls.merged(keys, np.ones(len(keys)), times)

    def __add__(self, other: "Tally") -> "Tally":
        return self.merged(*map(np.append, vars(self).values(), vars(other).values()))


class _Bins(NamedTuple):
    """Of one item, or of all together."""

    times: Floats  # the lowest in each, rising
    counts: Floats

    def at_and_above(self, limit: float) -> tuple[float, float]:
        start, stop = self.times.searchsorted(np.array([limit, overshoot(limit)]))
        return self.counts[start:stop].sum(), self.counts[stop:].sum()


def _stands_out(bins: _Bins, start: int, stops: Ints, below: Floats) -> bool:
    """Whether the times from bin `start` to its overshoot are too many for those under them.

    `stops` has the end of each bin's overshoot, and `below` the number of times before each bin.
    """
    from scipy.special import betainc

    times, limit = bins.times, bins.times[start]
    # Real times lead up to a limit, and spread further than those of a fixed screen.
    if start < 2 or times[start - 1] < 0.5 * limit or times[0] > 0.9 * limit:
        return False
    first = max(min(int(np.searchsorted(times, _NEAR * limit)), start - _NEIGHBOURS), 0)
    piled, near = below[stops[start]] - below[start], below[start] - below[first]
    rivals = below[np.minimum(stops[first:start], start)] - below[first:start]
    if piled < _HEIGHT * rivals.max():
        return False
    # A rounded time stands for a whole step, and repeated rows are no further evidence.
    width = max(times[stops[start] - 1] - limit, np.diff(times[first : start + 1]).min())
    repeats = np.gcd.reduce(bins.counts[first:].astype(int))
    share = width / (width + limit - times[first])
    return bool(betainc(piled / repeats, near / repeats + 1, share) < _LEVEL)


def _rounded_down(earliest: float) -> float:
    """The setting of a clock that stopped no earlier than this."""
    settings = (math.floor(earliest * steps) / steps for steps in (1, 10))
    return next((own for own in settings if earliest < overshoot(own)), earliest)


def _pile(bins: _Bins) -> float:
    """The limit that these times show, or NaN."""
    times, counts = bins
    stops, below = np.searchsorted(times, overshoot(times)), np.append(0, counts.cumsum())
    piled, above = below[stops] - below[:-1], below[-1] - below[stops]
    piled *= above <= np.minimum(_STRAYS_OF_PILE * piled, _STRAYS_OF_ALL * below[-1])
    if piled.max(initial=0) < _FEWEST_IN_PILE:
        return math.nan
    start = int(piled.argmax())
    window = counts[start : stops[start]]
    exact = window.max() > 0.5 * window.sum()
    start += int(np.argmax(window > (0.5 if exact else 0.2) * window.max()))
    if not _stands_out(bins, start, stops, below):
        return math.nan
    return float(times[start]) if exact else _rounded_down(times[start])


def _shared(limits: Floats, by_item: list[_Bins], limit: float, common: bool) -> Floats:
    """With `limit` for the items that reach it, and if it is `common` for those that stay under."""
    limits = np.where((limits < overshoot(limit)) & (limit < overshoot(limits)), limit, limits)
    reaching, under = limits == limit, np.zeros(len(limits), bool)
    for item in np.flatnonzero(np.isnan(limits)):
        piled, above = by_item[item].at_and_above(limit)
        under[item] = above <= max(piled, _FEW_STRAYS * by_item[item].counts.sum())
        reaching[item] = under[item] and piled > 0
    return np.where(reaching | (under & (common and reaching.sum() > 1)), limit, limits)


def limits_in(tally: Tally, items: int, unit: str) -> Floats:
    """By item, and NaN where none shows."""
    edges = np.searchsorted(tally.keys >> _BIN_BITS, np.arange(1, items))
    by_item = list(map(_Bins, np.split(tally.lowest, edges), np.split(tally.counts, edges)))
    pooled = Tally.merged(tally.keys & (1 << _BIN_BITS) - 1, tally.counts, tally.lowest)
    piles = np.array([_pile(bins) for bins in (*by_item, _Bins(pooled.lowest, pooled.counts))])
    for pile in np.unique(piles[piles > 0]):
        if is_code(pile, unit, pooled.lowest[-1] < overshoot(pile)):
            piles[piles == pile] = np.nan
    limits, common = piles[:-1], piles[-1]
    values, holders = np.unique(limits[limits > 0], return_counts=True)
    for limit in values[(holders > 1) & (values != common)]:
        limits = _shared(limits, by_item, limit, False)
    return limits if np.isnan(common) else _shared(limits, by_item, common, True)


def _times(block: Data) -> tuple[int]:
    return (int(survey(block, with_products=False).lengths.sum()),)


def _tally(block: Data, share: float) -> tuple[Tally]:
    """Rows with one value throughout have no speed, and do not count."""
    speeds = survey(block, with_products=False).speeds
    rows = np.flatnonzero((lots(speeds) < share * LOTS) & ~np.isnan(speeds))
    return (Tally.of(block.cells("times").take(rows)),)


def find_limits(blocks: Blocks[Data], rows: int, items: int, unit: str) -> Floats:
    """The blocks must number their items alike."""
    times = blocks.total(_times)[0] if rows > _TIMES_COUNTED else 0
    share = _TIMES_COUNTED * items / times if times > _SHORT_ROWS * rows else 1.0
    return limits_in(blocks.total(_tally, share)[0], items, unit)


def sample_limits(blocks: Blocks[Data], found: Sketch, stated: Floats) -> Floats:
    """The `stated` limits, and where those are NaN any that the times show."""
    unknown = np.isnan(stated)
    if not unknown.any() or not (_pile_in_rows(found.top) or may_pile(found.table[1])):
        return stated
    return np.where(unknown, find_limits(blocks, found.rows, len(stated), found.unit), stated)
