"""Quick passes for the examination of a sample."""

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, row_cells
from fastrt.runtime.arrays import Array, Floats, Ints
from fastrt.runtime.compile import Kernel, helper, serial
from fastrt.runtime.numerics import share

# Paces, which are mean log times, are counted in bins of this width, centred on 0.
BIN_WIDTH, BINS = 0.25, 256
FEWEST_TIMES = 2


@helper
def _bin_paces(
    rows: range, speeds: Floats, lengths: Ints, counts: Floats, bins: Floats, ends: Ints
) -> None:
    """For each bin, the persons in it and its first and last row. `counts` may be empty."""
    for row in rows:
        place = BINS // 2 - speeds[row] * (1 / BIN_WIDTH)
        if lengths[row] >= FEWEST_TIMES and 0 <= place < BINS:
            at = np.uint64(np.int64(place))
            bins[at] += counts[row] if len(counts) else 1.0
            if ends[at, 0] < 0:
                ends[at, 0] = row
            ends[at, 1] = row


@helper
def _select_rows(
    rows: range, speeds: Floats, bits: Array, longest: Floats, bound: int, top: Floats, picked: Ints
) -> int:
    """Pick the rows whose lot, 16 of their speed's `bits`, is under `bound`, and say how many.

    `top` gets the highest distinct values of `longest`, falling, and the rows that have each.
    """
    found, last = 0, top.shape[1] - 1
    for row in rows:
        if (bits[row] >> 20) & 0xFFFF < bound and speeds[row] == speeds[row]:
            picked[found] = row
            found += 1
        value = longest[row]
        if value >= top[0, last] and speeds[row] == speeds[row]:
            at = 0
            while top[0, at] > value:
                at += 1
            if top[0, at] < value:
                for k in range(last, at, -1):
                    top[0, k], top[1, k] = top[0, k - 1], top[1, k - 1]
                top[0, at], top[1, at] = value, 0.0
            top[1, at] += 1.0
    return found


@Kernel
def glance_at_speeds(
    part: int,
    parts: int,
    by_row: tuple[Floats, Array, Ints, Floats, Floats],
    bound: int,
    out: tuple[Floats, Ints, Floats, Ints, Ints],
) -> None:
    """A part's `ends` are -1 beforehand, and its picks are written from its first row on."""
    speeds, bits, lengths, longest, counts = by_row
    bins, ends, top, picked, picks = out
    start, stop = share(part, parts, len(speeds))
    rows = range(start, stop)
    _bin_paces(rows, speeds, lengths, counts, bins[part], ends[part])
    found = _select_rows(rows, speeds, bits, longest, bound, top[part], picked[start:])
    picks[part, 0], picks[part, 1] = start, start + found


@serial
def glance_at_responses(cells: Layout, step: int, marks: Ints) -> tuple[int, int]:
    """Of every `step`-th row: how many have no credit, and how many have it on one item.

    Items with the same responses get the same mark, and those with opposite ones its negative.
    """
    values, none, one, lot = cells.values, 0, 0, 1
    for row in range(0, cells.rows, step):
        lot = lot * 48271 % 2147483647
        start, count = row_cells(cells, row)
        answered = credited = 0
        for k in range(count):
            score = int(np.int64(values[np.uint64(start + k * cells.cell_step)]))
            marks[np.uint64(cell_item(cells, start, k))] += (score >= 0) * (2 * score - 1) * lot
            answered += score >= 0
            credited += score > 0
        none += answered > 1 and credited == 0
        one += credited == 1
    return none, one
