"""Responses as sums need them: equal rows once, and each row as its departures from a typical one.

Rows are sorted by their set of items and their share of the score, and cut into runs. A run's
typical row has each item's commonest outcome, which may be "no answer". So a complete row lists
about a quarter of its items, and an adaptive one just its answers.
"""

from typing import NamedTuple

import numpy as np

from fastrt.data.cells import Layout
from fastrt.data.kernels.rows import cell_item, is_sparse, row_cells
from fastrt.runtime.arrays import Array, Floats, Ints
from fastrt.runtime.compile import inlined, serial
from fastrt.runtime.simd import prefetch

# A key's bits, from the top: the set of items, the share of the score, a hash, the row's number.
_SET_BITS = _SHARE_BITS = 10
_SET_SHIFT = 64 - _SET_BITS
_SHARE_SHIFT = _SET_SHIFT - _SHARE_BITS
_COMMON_SET = 64  # rows


class Tilts(NamedTuple):
    """By row, linear·θ − quadratic·θ² adds to the log posterior."""

    nodes: Floats
    linear: Floats
    quadratic: Floats


class Packed(NamedTuple):
    departures: Ints  # outcomes, row after row
    first_departure: Ints  # by row, and one more
    typical: Ints  # outcomes other than "no answer", run after run
    first_typical: Ints  # by run, and one more
    first_row: Ints  # by run, and one more
    tilts: Tilts | None = None


class Outcomes(NamedTuple):
    """Outcomes are numbered item by item, "no answer" first. Each group of persons counts as one
    more item, whose only score its members have."""

    first: Ints  # by item, and one more
    items: Ints  # by outcome


@inlined
def _adaptive_share(cells: Layout, row: int) -> float:
    """An adaptive test brings everyone's share to a half. Its early answers tell the ability."""
    start, count = row_cells(cells, row)
    total = weights = 0.0
    for k in range(count):
        score, weight = cells.values[start + k], 1 / (k + 3)
        total, weights = total + weight * max(score, 0), weights + weight * (score >= 0)
    return total / (total + weights + 1e-9)


@serial
def sort_keys(cells: Layout, groups: Ints, item_keys: Array, row_bits: int, keys: Array) -> None:
    """`item_keys` has two random 32-bit numbers for each item."""
    sets, slots = np.zeros(1 << row_bits + 1, np.int32), np.zeros(cells.rows, np.int64)
    for row in range(cells.rows):
        start, count = row_cells(cells, row)
        chosen = mixed = np.uint32((groups[row] if len(groups) else 0) * 0x9E3779B9)
        answers = total = np.uint32(0)
        for k in range(np.uint64(count)):
            score = cells.values[np.uint64(start) + k]
            item = np.uint64(cells.items[np.uint64(start) + k]) if is_sparse(cells) else k
            chosen = np.uint32(chosen + (item_keys[0, item] if score >= 0 else np.uint32(0)))
            mixed = np.uint32(mixed + item_keys[1, item] * np.uint32(score + 1))
            answers, total = np.uint32(answers + (score >= 0)), np.uint32(total + max(score, 0))
        share = np.uint64(total / (total + answers + 1e-9) * (1 << _SHARE_BITS))
        key = share << np.uint64(64 - _SHARE_BITS) | np.uint64(mixed) << np.uint64(32 - _SHARE_BITS)
        keys[row] = key >> np.uint64(_SET_BITS + row_bits) << np.uint64(row_bits) | np.uint64(row)
        slots[row] = np.int64(chosen) >> 31 - row_bits
        sets[slots[row]] += 1
    for row in range(cells.rows):
        if sets[slots[row]] >= _COMMON_SET:
            keys[row] |= np.uint64(slots[row] | 1) << np.uint64(_SET_SHIFT)
        elif is_sparse(cells):  # Neighbours in ability use the same parts of a large table.
            share = np.uint64(_adaptive_share(cells, row) * (1 << _SHARE_BITS))
            keys[row] &= np.uint64((1 << _SHARE_SHIFT) - 1)
            keys[row] |= share << np.uint64(_SHARE_SHIFT)


@inlined
def _same_cells(cells: Layout, one: int, other: int) -> bool:
    (start, count), (again, other_count) = row_cells(cells, one), row_cells(cells, other)
    same, k = count == other_count, 0
    while same and k < count:
        same = cells.values[start + k] == cells.values[again + k]
        same, k = same and cell_item(cells, start, k) == cell_item(cells, again, k), k + 1
    return same


@serial
def merge_rows(
    cells: Layout, groups: Ints, keys: Array, row_bits: int, given: Floats, kept: Floats
) -> int:
    """Keep one of each run of equal rows at the front of the sorted `keys`. Returns how many.

    `given` and `kept` have the rows' counts, and then their weights.
    """
    shift, rows, last = np.uint64(row_bits), 0, 0
    for key in keys:
        row = np.int64(key & np.uint64((1 << row_bits) - 1))
        if given[0, row] * given[1, row] == 0:
            continue
        if (
            rows
            and key >> shift == keys[rows - 1] >> shift
            and given[1, row] == given[1, last]
            and (len(groups) == 0 or groups[row] == groups[last])
            and _same_cells(cells, row, last)  # type: ignore[arg-type]
        ):
            kept[0, rows - 1] += given[0, row]
        else:
            keys[rows], kept[0, rows], kept[1, rows] = key, given[0, row], given[1, row]
            rows, last = rows + 1, row  # type: ignore[assignment]
    return rows


@inlined
def list_outcomes(cells: Layout, row: int, score_zero: Ints, found: Ints, at: int) -> int:
    """Write the outcomes of a row's answers from `at` on. Returns where they end."""
    start, count = row_cells(cells, row)
    for k in range(count):
        score, zero = (
            cells.values[np.uint64(start + k)],
            score_zero[np.uint64(cell_item(cells, start, k))],
        )
        found[np.uint64(at)] = zero + score
        at += (score | zero) >= 0
    return at


@serial
def pack(
    cells: Layout,
    groups: Ints,
    keys: Array,
    row_bits: int,
    score_zero: Ints,
    first_group: int,
    outcomes: Outcomes,
    masses: Floats,
    packed: Packed,
    lengths: Ints,
    tallies: Floats,
) -> int:
    """Fill `packed` from the rows in `keys`, and return the number of runs.

    `score_zero` has the outcome of each item's score 0, or −1 to leave it out. `lengths` gets
    each row's number of answers, and `tallies` each outcome's mass.
    """
    longest, mask = cells.longest + 1, np.uint64((1 << row_bits) - 1)
    most = min(max(256, 4 * longest, min(len(keys) // 32, 1024)), 4096)
    found, ends = (
        np.empty(min(most, len(keys)) * longest + 1, np.int32),
        np.zeros(most + 1, np.int64),
    )
    seen, answered = np.zeros(len(tallies), np.int32), np.zeros(len(outcomes.first), np.int32)
    common, holder = np.zeros(len(tallies), np.bool_), np.full(len(outcomes.first), -1)
    row = runs = departed = typicals = 0
    while row < len(keys):
        size, kind = 0, keys[row] >> np.uint64(_SET_SHIFT)
        while size < most and row + size < len(keys):
            if size >= _COMMON_SET // 2 and keys[row + size] >> np.uint64(_SET_SHIFT) != kind:
                break
            source, ahead = (
                np.int64(keys[row + size] & mask),
                keys[min(row + size + 8, len(keys) - 1)],
            )
            prefetch(cells.values, row_cells(cells, np.int64(ahead & mask))[0])  # type: ignore[arg-type]
            end = list_outcomes(cells, source, score_zero, found, ends[size])  # type: ignore[arg-type]
            lengths[row + size] = end - ends[size]
            found[end] = first_group + 2 * (groups[source] if len(groups) else 0) + 1
            for at in range(np.uint64(ends[size]), np.uint64(end + 1)):
                seen[np.uint32(found[at])] += 1
            # `seen` stands in for a mass of 1, which most rows have.
            for at in range(ends[size], end + 1 if masses[row + size] != 1 else 0):
                tallies[found[at]] += masses[row + size] - 1
            size += 1
            ends[size] = end + 1

        # Going through the items is quicker, unless they outnumber the run's answers.
        by_item, before = len(answered) < ends[size], typicals
        for candidate in range(len(answered) - 1 if by_item else ends[size]):
            item = candidate if by_item else outcomes.items[found[candidate]]
            best, answers = outcomes.first[item], 0
            for outcome in range(best + 1, outcomes.first[item + 1]):
                answers += seen[outcome]
                best = outcome if seen[outcome] > seen[best] else best
            if seen[best] > size - answers:
                packed.typical[typicals], common[best], answered[item] = best, True, answers
                typicals += 1
            for outcome in range(outcomes.first[item], outcomes.first[item + 1]):
                tallies[outcome], seen[outcome] = tallies[outcome] + seen[outcome], 0
        gaps = False
        for at in range(before, typicals):
            gaps |= answered[outcomes.items[packed.typical[at]]] < size

        for member in range(size):
            for at in range(np.uint64(ends[member]), np.uint64(ends[member + 1])):
                packed.departures[np.uint64(departed)] = found[at]
                departed += not common[np.uint32(found[at])]
            if gaps:
                for at in range(np.uint64(ends[member]), np.uint64(ends[member + 1])):
                    holder[np.uint32(outcomes.items[np.uint32(found[at])])] = row + member
                for at in range(np.uint64(before), np.uint64(typicals)):
                    item = np.uint32(outcomes.items[np.uint32(packed.typical[at])])
                    packed.departures[np.uint64(departed)] = outcomes.first[item]
                    departed += holder[item] != row + member
            packed.first_departure[row + member + 1] = departed
        # A run whose typical row is the last one's continues it.
        earlier = packed.first_typical[max(runs - 1, 0)]
        continues = runs > 0 and before - earlier == typicals - before
        for at in range(earlier, before if continues else 0):
            continues &= common[packed.typical[at]]
        for at in range(before, typicals):
            common[packed.typical[at]] = False
        row, runs, typicals = row + size, runs + (not continues), before if continues else typicals
        packed.first_row[runs], packed.first_typical[runs] = row, typicals
    return runs
